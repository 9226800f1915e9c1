{-# LANGUAGE BangPatterns #-}

-- Two callers, `most` and `least`, share one function three to one. The first argument says which function.
module Main (main) where

import Control.Concurrent
import Control.Exception (evaluate)
import Control.Monad
import qualified Data.ByteString as Bytes
import Data.IORef
import Data.List (foldl')
import Foreign.StablePtr
import System.Environment
import System.IO

foreign import ccall safe "grind" safeGrind :: Int -> IO Int
foreign import ccall unsafe "grind" unsafeGrind :: Int -> IO Int
foreign import ccall safe "order" order :: Int -> IO Int

spin :: Int -> Int
spin = go 1
  where
    go !acc 0 = acc
    go !acc n = go (acc * 31 + n `rem` 7) (n - 1)
{-# NOINLINE spin #-}

churn :: Int -> Int
churn n = foldl' (+) 0 (reverse [n .. n + 200])
{-# NOINLINE churn #-}

deep :: Int -> Int
deep 0 = spin 200000
deep n = 1 + deep (n - 1)
{-# NOINLINE deep #-}

work :: String -> Int -> IO Int
work "spin" n = evaluate (spin (20000 + n))
work "churn" n = evaluate (churn n)
work "deep" n = evaluate (deep (40000 + n))
work "large" n = evaluate (Bytes.length (Bytes.replicate 20000 (fromIntegral n)))
work "safe" n = safeGrind (50000 + n)
work "unsafe" n = unsafeGrind (50000 + n)
work "sort" n = order n
work "sleep" n = n <$ threadDelay 3000
work name _ = fail name
{-# NOINLINE work #-}

most, least :: IORef Int -> (Int -> IO Int) -> IO ()
most total job = forM_ [1, 2, 3] $ \n -> job n >>= \result -> modifyIORef' total (+ result)
least total job = job 4 >>= \result -> modifyIORef' total (subtract result)
{-# NOINLINE most #-}
{-# NOINLINE least #-}

main :: IO ()
main = do
  name : rounds : rest <- getArgs
  let (workers, sleepers) = case map read rest of [a, b] -> (a, b); _ -> (1, 0)
  gate <- newEmptyMVar
  _ <- newStablePtr gate
  replicateM_ sleepers (forkIO (readMVar gate))
  putStrLn "ready" >> hFlush stdout
  done <- newEmptyMVar
  forM_ [1 .. workers] $ \number -> forkOn number $ do
    total <- newIORef 0
    replicateM_ (read rounds) (most total (work name) >> least total (work name))
    readIORef total >>= putMVar done
  replicateM_ workers (takeMVar done >>= print)
