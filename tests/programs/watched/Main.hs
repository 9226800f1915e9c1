-- A program to watch or attach to. Its first argument says how it behaves.
module Main (main) where

import Control.Concurrent
import Control.Exception (evaluate)
import Control.Monad
import Data.IORef
import Data.List (foldl')
import Foreign (Ptr, newStablePtr, nullPtr, peek)
import GHC.Conc (labelThread)
import System.Environment
import System.IO
import System.Mem (performGC)
import System.Process (rawSystem)

foreign import ccall safe "descend" descend :: Int -> IO Int
foreign import ccall unsafe "survive_a_fault" surviveAFault :: IO ()
foreign import ccall unsafe "sleep_in_calls" sleepInCalls :: IO ()
foreign import ccall unsafe "wait_for_events" waitForEvents :: IO ()
foreign import ccall safe "fault_in_a_thread" faultInAThread :: IO ()
foreign import ccall unsafe "reserve" reserve :: IO ()
foreign import ccall unsafe "abort" abort :: IO ()

readNull :: String -> IO ()
readNull secret = peek (nullPtr :: Ptr Int) >>= \n -> print (n + length secret)
{-# NOINLINE readNull #-}

waitForever :: IO ()
waitForever = putStrLn "ready" >> forever (threadDelay 20000 >> putStrLn "tick")
{-# NOINLINE waitForever #-}

data Needle = Needle Int

stuckInC :: IO ()
stuckInC = putStrLn "ready" >> waitForEvents >> putStrLn "woke"
{-# NOINLINE stuckInC #-}

-- Threads that pass one token around, while a large old heap stays put.
passToken :: Int -> Int -> IO ()
passToken count size = do
  let kept = [1 .. size]
  _ <- evaluate (length kept) >> newStablePtr kept
  boxes <- replicateM count newEmptyMVar
  forM_ (zip boxes (drop 1 (cycle boxes))) $ \(from, to) -> forkIO $ do
    myThreadId >>= (`labelThread` "passer")
    forever (takeMVar from >>= \n -> putMVar to $! sum (reverse [n `mod` 7 .. 50 :: Int]))
  mapM_ (`putMVar` 0) (take 1 boxes)
  waitForever

main :: IO ()
main = do
  hSetBuffering stdout LineBuffering
  mode : rest <- getArgs
  me <- myThreadId
  mapM_ (labelThread me) rest
  secret <- maybe "" id <$> lookupEnv "SECRET"
  _ <- evaluate (length secret)
  case mode of
    "null" -> readNull secret
    "thread" -> forkOS (readNull secret) >> threadDelay 600000000
    "c" -> descend 3 >>= print
    "abort" -> abort
    "handled" -> surviveAFault >> putStrLn "survived"
    "calls" -> sleepInCalls >> waitForever
    "unsafe" -> stuckInC
    "reserve" -> reserve >> waitForever
    "token" -> case map read rest of
      count : size : _ -> passToken count size
      _ -> fail "token THREADS SIZE"
    "race" -> faultInAThread >> threadDelay 200000 >> putStrLn "passed"
    "needle" -> do
      _ <- newStablePtr $! Needle (length mode)
      putStrLn "ready"
      forever (getLine >> performGC >> putStrLn "collected")
    "wait" -> waitForever
    "spawn" -> do
      self <- getExecutablePath
      void (rawSystem "sh" ["-c", "echo $$; exec \"$0\" wait", self])
    "busy" -> do
      total <- newIORef 0
      forM_ [1 .. read (head rest) :: Int] $ \n ->
        modifyIORef' total (+ foldl' (+) 0 (reverse [1 .. 1000 + n `mod` 7]))
      readIORef total >>= print
    _ -> fail "unknown mode"
