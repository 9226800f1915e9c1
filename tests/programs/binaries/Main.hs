-- Parks a thread under each kind of runtime frame, then crashes under two thunks.
module Main (main) where

import Control.Concurrent
import Control.Exception
import Control.Monad
import Foreign.StablePtr (newStablePtr)
import GHC.Conc
import Prices (basket)
import System.IO.Unsafe (unsafePerformIO)

{-# NOINLINE stuck #-}
stuck :: MVar a -> a
stuck = unsafePerformIO . takeMVar

main :: IO ()
main = do
  empty <- newEmptyMVar :: IO (MVar ())
  full <- newMVar ()
  function <- newEmptyMVar :: IO (MVar (Int -> Int -> Int))
  pair <- newEmptyMVar :: IO (MVar (Int, Int))
  flag <- newTVarIO False
  mapM_ newStablePtr [1 .. 300 :: Int]
  let shared = stuck empty
  deaf <- forkIO (uninterruptibleMask_ (takeMVar empty))
  threads <-
    mapM
      forkIO
      [ putMVar full (),
        readMVar empty,
        mask_ (interruptible (takeMVar empty)),
        mask_ (uninterruptibleMask (\restore -> restore (takeMVar empty))),
        atomically (readTVar flag >>= \set -> unless set retry),
        void (evaluate (stuck function 1 2)),
        void (evaluate (let (left, _) = stuck pair in [left]) >>= mapM evaluate),
        evaluate shared,
        evaluate shared,
        killThread deaf
      ]
  let settle thread = threadStatus thread >>= \status -> when (status == ThreadRunning) (yield >> settle thread)
  mapM_ settle (deaf : threads)
  print (basket [1, 2, 3])
  mapM_ killThread threads
