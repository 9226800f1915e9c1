-- A program to watch or attach to. Its first argument says how it behaves.
module Main (main) where

import Control.Concurrent
import Control.Exception (evaluate)
import Control.Monad
import Data.IORef
import Data.List (foldl')
import Foreign (Ptr, nullPtr, peek)
import GHC.Conc (labelThread)
import System.Environment
import System.IO
import System.Process (rawSystem)

foreign import ccall safe "descend" descend :: Int -> IO Int
foreign import ccall unsafe "survive_a_fault" surviveAFault :: IO ()
foreign import ccall unsafe "abort" abort :: IO ()

readNull :: String -> IO ()
readNull secret = peek (nullPtr :: Ptr Int) >>= \n -> print (n + length secret)
{-# NOINLINE readNull #-}

waitForever :: IO ()
waitForever = putStrLn "ready" >> forever (threadDelay 20000 >> putStrLn "tick")
{-# NOINLINE waitForever #-}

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
