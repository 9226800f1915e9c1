{-# LANGUAGE MagicHash, UnboxedTuples #-}
-- Prints the address of each of some closures, then crashes. With `ask`, it prints whereFrom's answers too.
module Main (main) where

import Control.Monad
import Foreign
import GHC.Exts
import GHC.InfoProv
import GHC.IO (IO (..))
import Library
import System.Environment
import System.IO

data Any' = forall a. Any' a

address :: Any' -> IO (Ptr ())
address (Any' x) = IO $ \s -> case anyToAddr# x s of (# s', a #) -> (# s', Ptr a #)

table :: [Int]
table = map (* 2) [1 .. 30]
{-# NOINLINE table #-}

adder :: Int -> Int -> Int
adder a b = a + b + length (show a)
{-# NOINLINE adder #-}

subjects :: Int -> [Any']
subjects n = case scaled n 3 of
  shape@(Square inner) ->
    [ Any' shape, Any' inner, Any' (Just n), Any' table, Any' adder
    , Any' (sum [ k * n
                | k <- [1 .. n] ])
    , Any' (\größe -> größe + n + length (show größe))
    ]
  _ -> []
{-# NOINLINE subjects #-}

main :: IO ()
main = do
  arguments <- getArgs
  forM_ (subjects (length arguments)) $ \subject@(Any' x) -> do
    place <- address subject
    found <- if arguments == ["ask"] then whereFrom x else pure Nothing
    let parts p = [ipName p, filter (/= '"') (show (ipDesc p)), ipTyDesc p, ipLabel p, ipMod p, ipSrcFile p, ipSrcSpan p]
    putStrLn (show place ++ concatMap ('\t' :) (maybe [] parts found))
  hFlush stdout
  poke nullPtr (sum table)
