-- | Holds threads and a heap. For each line of input, prints the longest time that it stood still.
module Main (main) where

import Control.Concurrent
import Control.Monad
import qualified Data.Map.Strict as Map
import Foreign.StablePtr
import GHC.Stats
import System.Environment
import System.IO
import System.Mem

foreign import ccall unsafe "start_watching" startWatching :: IO ()
foreign import ccall unsafe "longest_pause" longestPause :: IO Double
foreign import ccall safe "pause" pause :: IO ()

main :: IO ()
main = do
  hSetBuffering stdout LineBuffering
  [kind, threads, closures] <- getArgs
  _ <- newStablePtr $! Map.fromDistinctAscList [(key, 3 * key) | key <- [1000 .. 1000 + read closures `div` 3 :: Int]]
  boxes <- replicateM (read threads) newEmptyMVar
  _ <- newStablePtr boxes
  forM_ (zip boxes (drop 1 (cycle boxes))) $ \(from, to) -> forkIO . forever $ do
    when (kind == "foreign") pause
    n <- takeMVar from
    putMVar to $! sum (reverse [n `mod` 7 .. 500 :: Int])
  collections <- replicateM 3 (performMajorGC >> gcdetails_cpu_ns . gc <$> getRTSStats)
  when (kind == "busy") $ mapM_ (`putMVar` 0) (take 1 boxes)
  startWatching
  print (fromIntegral (minimum collections) / 1e9 :: Double)
  forever (getLine >> longestPause >>= print)
