-- | A shop's front end, with a leak. It aborts after so many requests, to leave a core.
module Main (main) where

import Control.Concurrent
import Control.Monad
import Data.IORef
import qualified Data.Map.Strict as Map
import GHC.Conc
import System.Environment
import System.Mem

foreign import ccall unsafe "abort" abort :: IO ()

data Item = Item {sku :: !Int, price :: !Int}

data Request = Request {customer :: !Int, basket :: [Item]}

data Account = Account {orders :: !Int, spent :: Int}

parse :: Int -> Request
parse n = Request (n * 7919 `mod` 500) [Item k (100 + k * n `mod` 900) | k <- [1 .. 4 + n `mod` 9]]

total :: Request -> Int
total = sum . map price . basket

record :: Request -> Maybe Account -> Maybe Account
record request Nothing = Just (Account 1 (total request))
record request (Just (Account n before)) = Just (Account (n + 1) (before + total request))

accountant :: MVar Request -> IORef (Map.Map Int Account) -> IO ()
accountant queue accounts = forever $ do
  request <- takeMVar queue
  when (all ((> 0) . sku) (basket request)) $
    modifyIORef' accounts (Map.alter (record request) (customer request))

main :: IO ()
main = do
  [requests] <- map read <$> getArgs
  queue <- newEmptyMVar
  accounts <- newIORef Map.empty
  thread <- forkIO (accountant queue accounts)
  forM_ [1 .. requests] (putMVar queue . parse)
  waitUntilIdle thread
  performMajorGC
  abort
  killThread thread
  readIORef accounts >>= print . sum . fmap spent

waitUntilIdle :: ThreadId -> IO ()
waitUntilIdle thread = do
  status <- threadStatus thread
  unless (status == ThreadBlocked BlockedOnMVar) (yield >> waitUntilIdle thread)
