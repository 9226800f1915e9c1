-- Ordinary allocating work that never ends, to be stopped anywhere.
-- A function named levelN_... is only ever called from a lower or equal level, and never in tail position by main.
module Main (main) where

import Control.Concurrent
import Control.Exception
import Control.Monad
import Data.IORef
import qualified Data.Map.Strict as Map
import Foreign (FunPtr)
import Foreign.C
import GHC.Conc
import System.Environment

foreign import ccall unsafe "churn" churnUnsafe :: CLong -> IO CLong
foreign import ccall safe "churn" churnSafe :: CLong -> IO CLong
foreign import ccall safe "apply" apply :: FunPtr (CLong -> IO CLong) -> CLong -> IO CLong
foreign import ccall "wrapper" wrap :: (CLong -> IO CLong) -> IO (FunPtr (CLong -> IO CLong))

level4_text :: Int -> Int
level4_text n = length (show (toInteger n ^ (9 :: Int))) + 1
{-# NOINLINE level4_text #-}

level3_tree :: Int -> Int
level3_tree n = Map.size (Map.fromList [(k * 7919 `mod` 1009, level4_text k) | k <- [n .. n + 40]]) + 1
{-# NOINLINE level3_tree #-}

level2_deep :: Int -> Int -> Int
level2_deep 0 n = level3_tree n + 1
level2_deep depth n = level2_deep (depth - 1) n * 3 + level4_text depth
{-# NOINLINE level2_deep #-}

level2_lazy :: Int -> Int
level2_lazy n = last (scanl (\total k -> total + level4_text k) 0 (reverse [1 .. 300 + n `mod` 2000])) + 1
{-# NOINLINE level2_lazy #-}

level2_many :: Int -> Int -> Int -> Int -> Int -> Int -> Int -> Int -> Int
level2_many a b c d e f g h = level4_text a + level4_text (b + c) * d + level4_text (e + f) * g + h
{-# NOINLINE level2_many #-}

level1_pure :: Int -> IO ()
level1_pure n = do
  _ <- evaluate (level2_deep (n * 37 `mod` 3000) n)
  _ <- evaluate (level2_lazy n)
  forM_ [1 .. 200] $ \k -> evaluate (level2_many k n 3 4 5 6 7 k)
{-# NOINLINE level1_pure #-}

level1_shared :: MVar Int -> TVar Int -> Int -> IO ()
level1_shared lock counter n = do
  modifyMVar_ lock (\total -> yield >> evaluate (level2_deep 20 total))
  atomically ((readTVar counter >>= \k -> when (odd k) retry) `orElse` (writeTVar counter $! level3_tree n))
  _ <- try (evaluate (level2_deep 30 (throw Overflow))) :: IO (Either ArithException Int)
  victim <- forkIO (level1_pure n)
  yield >> killThread victim
{-# NOINLINE level1_shared #-}

level1_foreign :: FunPtr (CLong -> IO CLong) -> Int -> IO ()
level1_foreign callback n = do
  a <- churnUnsafe (fromIntegral n)
  b <- churnSafe a
  c <- apply callback b
  void (evaluate (level4_text (fromIntegral c)))
{-# NOINLINE level1_foreign #-}

level0_loop :: (Int -> IO ()) -> IO ()
level0_loop work = do
  count <- newIORef 0
  forever (modifyIORef' count (+ 1) >> readIORef count >>= work)
{-# NOINLINE level0_loop #-}

main :: IO ()
main = do
  [mode] <- getArgs
  case mode of
    "pure" -> level0_loop level1_pure
    "shared" -> do
      work <- level1_shared <$> newMVar 0 <*> newTVarIO 0
      replicateM_ 6 (forkIO (level0_loop work))
      level0_loop work
    _ -> do
      callback <- wrap (\n -> evaluate (fromIntegral (level2_deep 5 (fromIntegral n `mod` 100))))
      level0_loop (level1_foreign callback)
