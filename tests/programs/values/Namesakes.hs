-- A program's own constructors, with the names of libraries' ones.
module Namesakes where

data Own
  = Bin Char Char Own Own
  | Tip
  | Text Char
  | Chunk Char Own
  | Empty
  | Char :| Char
  | IS Char
  deriving Show
