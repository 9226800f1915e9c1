-- Keeps as many sessions as its argument says. tests/values/test_find.py makes the same ones.
module Main (main, server) where

import Control.Concurrent.STM
import Control.Exception
import Control.Monad
import Data.IORef
import qualified Data.Map as Map
import qualified Data.Text as T
import Foreign.StablePtr
import System.Environment
import System.IO.Unsafe
import System.Mem

import Model

foreign import ccall unsafe "abort" abort :: IO ()

server :: Server
server = unsafePerformIO $ Server small <$> newIORef [] <*> newTVarIO Map.empty <*> evaluate open
  where
    small = Limits 4096 0.1
    open = Map.fromList [(80, Just small), (-1, Nothing)]
{-# NOINLINE server #-}

slowly :: Int -> Double
slowly n = fromIntegral n / 4
{-# NOINLINE slowly #-}

session :: Int -> IO Session
session n = do
  counter <- newIORef $! fromIntegral (n `mod` 50)
  let called = 'u' : show (n `mod` 100)
      points = slowly n
  _ <- evaluate (length called)
  when (n `mod` 10 /= 0) (void (evaluate points))
  mail <- if even n then pure Nothing else Just <$> evaluate (Email (T.pack (called ++ "@example.org")))
  now <- evaluate ([Active, Idle 5, Closed "gone"] !! (n `mod` 3))
  let title = T.pack (["guest", "staff", "café", "staffer"] !! (n `mod` 4))
      bounds = Limits (fromIntegral (-n)) (fromIntegral (n `mod` 5) / 10)
  evaluate (Session (UserId n) title (n `mod` 11) (fromIntegral n) mail called now bounds points counter)

main :: IO ()
main = do
  [count] <- map read <$> getArgs
  made <- foldM (\rest n -> (: rest) <$> session n) [] [count - 1, count - 2 .. 0]
  _ <- newStablePtr server
  writeIORef (sessions server) $! made
  atomically . writeTVar (cache server) $! Map.fromList (zip (map T.pack ["al", "bob", "c d"]) made)
  performMajorGC >> performMajorGC >> abort
