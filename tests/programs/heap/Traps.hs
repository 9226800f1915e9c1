{-# LANGUAGE MagicHash, UnboxedTuples #-}

-- | A heap that is easy to describe wrongly. It prints a stable pointer, a dead address and a live one.
module Main (main) where

import Control.Concurrent
import Control.Exception
import Control.Monad
import Data.IORef
import Foreign hiding (void)
import GHC.Exts hiding (Item)
import GHC.IO
import System.IO
import System.Mem

foreign import ccall unsafe "abort" abort :: IO ()

data Item = Item !Int
data Hoard = Hoard [Item]
data Needle = Needle !Int
data Ghost = Ghost !Int
data Passenger = Passenger !Int
data Total = Total Int
data Few = Few ByteArray#
data Crowd = Crowd ByteArray#
data Box a = Box !a
data Layer a = L1 !a | L2 !a | L3 !a | L4 !a | L5 !a | L6 !a | L7 !a | L8 !a | L9 !a | L10 !a

keep :: a -> IO ()
keep value = evaluate value >>= void . newStablePtr

{-# OPAQUE add' #-}
add' :: Int -> Total -> Int
add' n (Total before) = n + before

{-# OPAQUE bytes #-}
bytes :: (ByteArray# -> a) -> Int -> IO a
bytes wrap (I# size) = IO $ \s -> case newByteArray# size s of
  (# s1, array #) -> case unsafeFreezeByteArray# array s1 of (# s2, frozen #) -> seq# (wrap frozen) s2

{-# OPAQUE haunt #-}
haunt :: Int -> IO (IORef Ghost)
haunt count = do
  cell <- newIORef undefined
  forM_ [1 .. count] (\n -> writeIORef cell $! Ghost n)
  ghost <- readIORef cell
  IO (\s -> case anyToAddr# ghost s of (# s1, at #) -> (# s1, I# (addr2Int# at) #)) >>= print
  pure cell

{-# OPAQUE capture #-}
capture :: IO (IO () -> IO ())
capture = do
  slot <- newIORef undefined
  let body tag = IO (control0# tag (unIO . writeIORef slot . unsafeCoerce#)) >> putStrLn "resumed"
  IO (\s -> case newPromptTag# s of (# s1, tag #) -> prompt# tag (unIO (body tag)) s1)
  readIORef slot

{-# OPAQUE apply #-}
apply :: (a -> b) -> a -> Box b
apply function argument = Box (function argument)

main :: IO ()
main = do
  n <- newIORef 1000 >>= readIORef
  needle <- evaluate (Needle n) >>= newStablePtr
  print (castStablePtrToPtr needle `minusPtr` nullPtr)
  keep (Item n)
  items <- mapM (evaluate . Item) [n .. 50 * n]
  keep (L1 (L2 (L3 (L4 (L5 (L6 (L7 (L8 (L9 (L10 (Hoard items)))))))))))
  total <- newIORef (Total n)
  forM_ [1 .. 2 * n] (\step -> modifyIORef' total (Total . add' step))
  keep total
  replicateM 3 (bytes Few (100 * n)) >>= keep
  replicateM n (bytes Crowd 8) >>= keep
  replicateM 200 (forkIO (pure ()) <* yield) >>= keep
  performMajorGC
  _ <- haunt (50 * n)
  performMajorGC
  haunt 1 >>= keep
  -- Only a collection takes the tag off a pointer to a continuation.
  passengers <- mapM (evaluate . Passenger) [n .. n + 99]
  continuation <- capture
  keep continuation >> keep (apply continuation (mapM_ evaluate passengers))
  hFlush stdout
  abort
