{-# OPTIONS_GHC -fno-full-laziness -fno-worker-wrapper #-}

-- | A service that remembers every session, a dozen records below the thread that serves them.
module Main (main) where

import Control.Concurrent
import Control.Exception
import Control.Monad
import qualified Data.ByteString.Char8 as Bytes
import Data.IORef
import Data.List (foldl')
import qualified Data.Map.Strict as Map
import GHC.Conc
import System.Environment
import System.IO
import System.Mem

foreign import ccall unsafe "abort" abort :: IO ()

data Session = Session {user :: String, hits :: !Int, role :: String, trail :: [Visit]}
data Visit = Visit {page :: !Int, millis :: !Int}
data Store = Store {sessions :: IORef (Map.Map Int Session), capacity :: Int}
data Cache = Cache {store :: Store}
data Accounts = Accounts {cache :: Cache}
data Tenant = Tenant {accounts :: Accounts}
data Region = Region {tenant :: Tenant}
data Routes = Routes {region :: Region}
data Site = Site {routes :: Routes}
data App = App {site :: Site}
data Server = Server {app :: App, port :: Int}
data Tag = Int :</ Int

{-# NOINLINE open #-}
open :: Int -> Session
open n = length name `seq` length post `seq` visits `seq` Session name (n `mod` 10) post visits
  where
    name = 'u' : show n
    post = if n `mod` 100 == 0 then "staff" else "guest"
    visits = foldl' (\rest k -> (: rest) $! Visit k n) [] [1 .. n `mod` 4]

{-# NOINLINE assemble #-}
assemble :: IORef (Map.Map Int Session) -> Int -> Server
assemble table limit = (Server $! App $! Site $! Routes $! Region $! Tenant $! Accounts $! Cache $! Store table limit) limit

{-# NOINLINE remember #-}
remember :: Server -> Int -> IO ()
remember server n = modifyIORef' table (Map.insert n (open n))
  where
    table = sessions . store . cache . accounts . tenant . region . routes . site $ app server

{-# NOINLINE serve #-}
serve :: MVar Int -> MVar () -> Server -> IO ()
serve requests done server = forever $ do
  count <- takeMVar requests
  mapM_ (remember server) [1 .. count]
  putMVar done ()

{-# NOINLINE hold #-}
hold :: MVar () -> [a] -> IO ()
hold gate items = mapM_ evaluate items >> readMVar gate >> mapM_ evaluate items

main :: IO ()
main = do
  count : stay <- map read <$> getArgs
  requests <- newMVar count
  [done, gate] <- replicateM 2 newEmptyMVar
  table <- newIORef Map.empty
  worker <- forkIO (evaluate (assemble table count) >>= serve requests done)
  labelThread worker "server"
  client <- forkIO (hold gate [n :</ count | n <- [1 .. 300]])
  labelThread client "client 203.0.113.9:4711"
  replicateM_ 3 (forkIO (hold gate [Bytes.copy (Bytes.pack ("</script> a secret " ++ show (count + n `mod` 2))) | n <- [1 .. 20]]))
  takeMVar done
  replicateM_ 5 yield
  performMajorGC
  if null stay then abort else putStrLn "ready" >> hFlush stdout >> threadDelay maxBound
  putMVar requests 0 >> putMVar gate ()
