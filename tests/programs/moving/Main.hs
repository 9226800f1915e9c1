{-# LANGUAGE MagicHash, UnboxedTuples #-}
-- Prints where a value is, has the collector move it, and crashes with CAFs in every state.
module Main (main, kept, dropped, fresh) where

import Control.Exception
import Control.Monad
import Foreign
import GHC.Exts
import GHC.IO (IO (..))
import System.IO
import System.Mem

kept, dropped, fresh :: [Int]
kept = reverse [1 .. 3]
dropped = reverse [4 .. 6]
fresh = reverse [7 .. 9]
{-# NOINLINE kept #-}
{-# NOINLINE dropped #-}
{-# NOINLINE fresh #-}

addressOf :: a -> IO (Ptr ())
addressOf value = IO $ \s -> case anyToAddr# value s of (# s', address #) -> (# s', Ptr address #)

main :: IO ()
main = do
  total <- evaluate (sum kept + sum dropped)
  let thunk = reverse (show total)
  _ <- newStablePtr thunk
  value <- evaluate (Just total)
  _ <- newStablePtr value
  _ <- evaluate (length (filter (> ' ') thunk))
  mapM_ print =<< sequence [addressOf value, addressOf thunk]
  hFlush stdout
  replicateM_ 3 performMajorGC
  _ <- evaluate (sum fresh)
  poke nullPtr total
  print kept
