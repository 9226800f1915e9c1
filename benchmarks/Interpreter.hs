-- A lazy interpreter: nearly all its time goes to making and forcing thunks.
module Main (main) where

import qualified Data.Map as Map

data Term = Number Int | Name String | Lambda String Term | Apply Term Term | Fix String Term Term
          | Plus Term Term | IfBelow Term Term Term Term
  deriving (Eq, Ord, Show)

data Value = Whole Int | Function (Value -> Value)

whole :: Value -> Int
whole (Whole n) = n
whole _ = error "not a number"

eval :: Map.Map String Value -> Term -> Value
eval scope term = case term of
  Number n -> Whole n
  Name name -> scope Map.! name
  Lambda name body -> Function (\value -> eval (Map.insert name value scope) body)
  Apply function argument | Function f <- eval scope function -> f (eval scope argument)
                          | otherwise -> error ("not a function: " ++ show function)
  Fix name bound body -> let inner = Map.insert name (eval inner bound) scope in eval inner body
  Plus a b -> Whole (whole (eval scope a) + whole (eval scope b))
  IfBelow a b yes no -> eval scope (if whole (eval scope a) < whole (eval scope b) then yes else no)

main :: IO ()
main = print (whole (eval Map.empty (Fix "fib" fib (Apply (Name "fib") (Number 31)))))
  where
    fib = Lambda "n" (IfBelow (Name "n") (Number 2) (Name "n") (Plus (earlier 1) (earlier 2)))
    earlier k = Apply (Name "fib") (Plus (Name "n") (Number (negate k)))
