{-# LANGUAGE MagicHash #-}
-- Haskell calls C, which calls Haskell, which recurses and calls C again.
module Main (main, area, scale, mixed, halve, descend) where

import Control.Concurrent
import qualified Data.Map as Map
import Foreign
import Foreign.C
import GHC.Exts
import System.Environment
import System.Mem

data Shape = Circle Int | Square Int | Dot deriving Show

foreign import ccall "wrapper" wrap :: (CInt -> IO CInt) -> IO (FunPtr (CInt -> IO CInt))
foreign import ccall safe "each" each :: FunPtr (CInt -> IO CInt) -> CInt -> IO CInt
foreign import ccall unsafe "leaf" leaf :: StablePtr a -> Int -> Int -> Int -> Int -> Int -> Int -> Int -> IO CInt

area :: Shape -> Int
area (Circle r) = 3 * r * r
area (Square side) = side * side
area Dot = 0
{-# NOINLINE area #-}

scale :: Int -> Shape -> Int
scale factor shape = factor * area shape
{-# NOINLINE scale #-}

mixed :: Shape -> Double# -> Int# -> Maybe Int -> Int
mixed shape d n extra = area shape + truncate (D# d) + I# n + sum extra
{-# NOINLINE mixed #-}

halve :: Double# -> Int
halve d = truncate (D# d / 2)
{-# NOINLINE halve #-}

bottom :: Shape -> IO CInt
bottom shape = do
  pointer <- newStablePtr shape
  result <- leaf pointer 1 2 3 4 5 6 7
  performGC
  pure $! result + 1
{-# NOINLINE bottom #-}

descend :: Shape -> CInt -> IO CInt
descend shape 0 = bottom shape
descend shape n = do
  below <- descend shape (n - 1)
  pure $! below + fromIntegral (area shape)
{-# NOINLINE descend #-}

outer :: CInt -> IO ()
outer depth = do
  callback <- wrap (descend (Square 7))
  total <- each callback depth
  print total
{-# NOINLINE outer #-}

main :: IO ()
main = do
  depth <- maybe 3 read . lookup 0 . zip [0 :: Int ..] <$> getArgs
  print (map (scale 5) [Dot, Square 2, Circle 9, Square 4])
  print (mixed (Circle 1) 2.5## 77# (Just 6), halve 9.0##)
  print (Map.toList (Map.deleteMin (Map.fromList (zip "abc" [depth ..]))))
  done <- newEmptyMVar
  _ <- forkIO (outer depth >> putMVar done ())
  takeMVar done
