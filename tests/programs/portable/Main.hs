-- Prints some values, parks two threads, and crashes under a deep stack: in C if its argument is "c".
module Main (main, values, sample, Sample (..), Shape (..)) where

import Control.Concurrent
import Control.Monad
import Data.IORef
import Foreign
import Foreign.C
import GHC.Conc
import System.Environment
import System.IO
import System.IO.Unsafe
import System.Mem

foreign import ccall unsafe "string.h strlen" strlen :: CString -> IO CSize

data Shape = Dot | Circle Int | Box Int Int | Named String Shape deriving (Show)

data Sample = Sample [Shape] (Maybe Char) Double Float Integer Int64 Word8 (Either Int Bool) deriving (Show)

sample :: Int -> Sample
sample n =
  Sample [Dot, Circle (-n), Named "lid" (Box n 70000)] (Just 'x') (fromIntegral n / 4) (fromIntegral n / 2)
    (-(toInteger n ^ (50 :: Int))) (fromIntegral n * 5000000000) (fromIntegral n) (Right True)
{-# NOINLINE sample #-}

values :: Sample
values = sample (unsafePerformIO (newIORef 7 >>= readIORef))
{-# NOINLINE values #-}

fetch :: Bool -> Ptr Int -> IO Int
fetch inC address = if inC then fromIntegral <$> strlen (castPtr address) else peek address >>= \n -> pure $! n + 1
{-# NOINLINE fetch #-}

descend :: Bool -> Ptr Int -> Int -> IO Int
descend inC address 0 = fetch inC address
descend inC address depth = do
  below <- descend inC address (depth - 1)
  pure $! below * 3 + depth
{-# NOINLINE descend #-}

park :: String -> IO () -> IO ()
park label action = do
  thread <- forkIO action
  labelThread thread label
  _ <- newStablePtr thread
  let wait = threadStatus thread >>= \status -> when (status == ThreadRunning) (yield >> wait)
  wait

main :: IO ()
main = do
  inC <- (== ["c"]) <$> getArgs
  print values
  hFlush stdout
  _ <- newStablePtr values
  box <- newEmptyMVar
  open <- newTVarIO False
  park "taker" (takeMVar box)
  park "waiter" (atomically (readTVar open >>= \isOpen -> unless isOpen retry))
  performMajorGC
  descend inC (nullPtr `plusPtr` 24) 5000 >>= print
