{-# LANGUAGE BangPatterns #-}

-- | Builds a heap of some shape and about so many closures, times major collections of it, and aborts.
module Main (main) where

import Control.Concurrent
import Control.Exception (evaluate)
import Control.Monad
import qualified Data.Map.Strict as Map
import Foreign.StablePtr
import GHC.IOArray
import GHC.Stats
import System.Environment
import System.IO
import System.Mem

foreign import ccall unsafe "abort" abort :: IO ()

numbers :: Int -> Int -> [Int]
numbers from count = go count []
  where
    go 0 rest = rest
    go n rest = let !value = from + n in go (n - 1) (value : rest)

keep :: a -> IO ()
keep value = evaluate value >>= void . newStablePtr

build :: String -> Int -> IO ()
build "tree" n = keep (Map.fromDistinctAscList [(key, 3 * key) | key <- [1000 .. 1000 + n `div` 3]])
build "list" n = keep (numbers 1000 (n `div` 2))
build "array" n = do
  array <- newIOArray (1, n) 0
  forM_ [1 .. n] $ \index -> writeIOArray array index $! index + 1000
  keep array
build "threads" n = do
  gate <- newEmptyMVar
  keep gate
  forM_ [1 .. n `div` 100] $ \index -> do
    started <- newEmptyMVar
    _ <- forkIO $ do
      own <- evaluate (numbers (1000 * index) 48)
      putMVar started ()
      () <- readMVar gate
      print own
    takeMVar started
build "mix" n = forM_ ["tree", "list", "array", "threads"] (`build` (n `div` 4))
build shape _ = fail ("no shape " ++ shape)

main :: IO ()
main = do
  [shape, closures] <- getArgs
  build shape (read closures)
  collections <- replicateM 5 (performMajorGC >> gc <$> getRTSStats)
  putStrLn (unwords [show (minimum (map gcdetails_cpu_ns collections)), show (gcdetails_live_bytes (last collections))])
  hFlush stdout
  abort
