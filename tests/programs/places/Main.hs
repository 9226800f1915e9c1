{-# LANGUAGE MagicHash, UnboxedTuples #-}
-- Prints addresses of many kinds, with what the runtime's own macros say of their blocks, and aborts.
module Main (main) where

import Foreign
import Foreign.C
import GHC.Exts
import GHC.IO (IO (..))
import System.Mem (performMajorGC)

foreign import ccall unsafe "describe" describe :: CString -> StablePtr a -> IO ()
foreign import ccall unsafe "finish" finish :: IO ()

data Bytes = Bytes (MutableByteArray# RealWorld)
data Holder a = Holder a

bytes, pinned :: Int -> IO Bytes
bytes (I# n) = IO $ \s -> case newByteArray# n s of (# s', b #) -> (# s', Bytes b #)
pinned (I# n) = IO $ \s -> case newPinnedByteArray# n s of (# s', b #) -> (# s', Bytes b #)

compacted :: a -> IO (Holder a)
compacted x = IO $ \s -> case compactNew# 4096## s of
  (# s1, region #) -> case compactAdd# region x s1 of (# s2, y #) -> (# s2, Holder y #)

main :: IO ()
main = do
  arrays <- mapM (>>= newStablePtr) [bytes 40, pinned 40, bytes 20000, bytes 3500000]
  compact <- compacted [1000 .. 1010 :: Int] >>= newStablePtr
  performMajorGC >> performMajorGC
  young <- bytes 40 >>= newStablePtr
  let named name pointer = withCString name (`describe` pointer)
  sequence_ (zipWith named ["old", "pinned", "large", "huge", "young"] (arrays ++ [young]))
  named "compact" compact
  finish
