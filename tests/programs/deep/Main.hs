-- Crashes at the bottom of a deep stack: prog SHAPE DEPTH [decode]
module Main (main) where

import Control.Exception (evaluate)
import Control.Monad
import Data.Bits
import Foreign
import GHC.Stack.CloneStack
import System.CPUTime
import System.Environment
import System.IO
import System.IO.Unsafe (unsafePerformIO)

bottom :: IO Int
bottom = do
  arguments <- getArgs
  when ("decode" `elem` arguments) $ do
    start <- getCPUTime
    frames <- cloneMyStack >>= decode >>= evaluate . length
    end <- getCPUTime
    putStrLn (show frames ++ " " ++ show (fromIntegral (end - start) / 1e12 :: Double))
    hFlush stdout
  peek nullPtr
{-# NOINLINE bottom #-}

straight :: Int -> IO Int
straight 0 = bottom
straight n = straight (n - 1) >>= \r -> pure $! r + n
{-# NOINLINE straight #-}

ping, pong :: Int -> IO Int
ping 0 = bottom
ping n = pong (n - 1) >>= \r -> pure $! r + n
pong 0 = bottom
pong n = ping (n - 1) >>= \r -> pure $! r * 3
{-# NOINLINE ping #-}
{-# NOINLINE pong #-}

-- The order of its three return points never repeats.
irregular :: Word -> Int -> IO Int
irregular _ 0 = bottom
irregular seed n = case (next `shiftR` 20) `rem` 3 of
  0 -> irregular next (n - 1) >>= \r -> pure $! r + n
  1 -> irregular next (n - 1) >>= \r -> pure $! r * 3
  _ -> irregular next (n - 1) >>= \r -> pure $! r `xor` n `xor` fromIntegral seed
  where next = seed * 1103515245 + 12345
{-# NOINLINE irregular #-}

data Box = Box Int

step :: Box -> Box
step (Box inner) = Box (inner + 1)
{-# NOINLINE step #-}

chain :: Int -> Box -> Box
chain 0 box = box
chain n box = chain (n - 1) $! step box

main :: IO ()
main = do
  shape : size : _ <- getArgs
  let depth = read size
  print =<< case shape of
    "straight" -> straight depth
    "mutual" -> ping depth
    "irregular" -> irregular 1 depth
    _ -> case chain depth (Box (unsafePerformIO bottom)) of Box value -> evaluate value
