{-# LANGUAGE BangPatterns #-}

-- | A service that handles so many requests, with the leaks that its other arguments name, and then aborts.
module Main where

import Control.Concurrent
import Control.Concurrent.STM
import Control.Exception
import Control.Monad
import qualified Data.ByteString.Char8 as B
import qualified Data.HashMap.Strict as HashMap
import Data.IORef
import qualified Data.Map.Strict as Map
import qualified Data.Sequence as Seq
import qualified Data.Text as T
import Foreign hiding (void)
import System.Environment
import System.Mem

foreign import ccall unsafe "abort" abort :: IO ()

data Session = Session {user :: !Int, expires :: !Int, cart :: ![Int]}
data Event = Event {serial :: !Int, weight :: !Int}
data Totals = Totals {requests :: !Int, billed :: Int}
data Header = Header {name :: !B.ByteString, seen :: !Int}
data Recent = Recent {elder :: IORef (Maybe Recent), newer :: IORef (Maybe Recent), page :: [Int]}
data Upload = Upload {owner :: !Int, chunks :: ![Int]}

data Server = Server
  { sessions :: !(IORef (Map.Map Int Session)),
    byToken :: !(IORef (HashMap.HashMap Int Session)),
    history :: !(TVar (Seq.Seq Event)),
    totals :: !(IORef Totals),
    headers :: !(IORef [Header]),
    titles :: !(IORef [T.Text]),
    keys :: !(IORef [B.ByteString]),
    logged :: !(IORef [String]),
    recent :: !(IORef (Maybe Recent)),
    jobs :: !(IORef [ThreadId]),
    hooks :: !(IORef (Int -> Int)),
    audit :: !(Chan Event),
    prices :: !(IORef (Map.Map Int Event)),
    shutdown :: !(MVar ())
  }

{-# NOINLINE numbers #-}
numbers :: Int -> Int -> [Int]
numbers n = foldl (\rest !x -> x : rest) [] . enumFromTo n . (+ n)

{-# NOINLINE schedule #-}
schedule :: [Event]
schedule = [Event slot (slot * 7) | slot <- [1 ..]]

{-# NOINLINE heartbeat #-}
heartbeat :: Server -> Int -> IO ()
heartbeat server n = readMVar (shutdown server) >> print n

{-# NOINLINE serve #-}
serve :: Server -> String -> Int -> IO ()
serve server leak n = case leak of
  "sessions" -> modifyIORef' (sessions server) (Map.insert n (Session n (n + 60) (numbers n 2)))
  "bounded" -> modifyIORef' (prices server) (Map.insert (n `mod` 1000) (Event n 0))
  "tokens" -> do
    let !session = Session n 0 (numbers n 1)
    modifyIORef' (byToken server) (HashMap.insert (n * 7919) session)
  "indexed" -> do
    let !shared = Session n 1 (numbers n 1)
    modifyIORef' (sessions server) (Map.insert n shared)
    modifyIORef' (byToken server) (HashMap.insert n shared)
  "history" -> replicateM_ 4 (readIORef (totals server) >>= \t -> atomically (modifyTVar' (history server) (\old -> let !event = Event n (requests t) in old Seq.|> event)))
  "audit" -> replicateM_ 2 (writeChan (audit server) $! Event n 1)
  "totals" -> replicateM_ 2 (modifyIORef' (totals server) (\t -> Totals (requests t + 1) (billed t + n)))
  "hooks" -> replicateM_ 3 (modifyIORef' (hooks server) (wrap n))
  "headers" -> every 40 (modifyIORef' (headers server) (let !h = Header (B.take 16 (B.replicate 8000 (letter n))) n in (h :)))
  "titles" -> every 40 (modifyIORef' (titles server) (let !t = shorten (T.replicate 8000 (T.singleton (letter n))) in (t :)))
  "lines" -> let text = show (1000000 + n) in length text `seq` modifyIORef' (logged server) (text :)
  "recent" -> do
    older <- readIORef (recent server)
    entry <- Recent <$> newIORef older <*> newIORef Nothing <*> evaluate (numbers n 1)
    forM_ older (\next -> writeIORef (newer next) (Just entry))
    writeIORef (recent server) (Just entry)
  "copies" -> every 40 (modifyIORef' (keys server) (let !k = B.replicate 8000 (letter n) in (k :)))
  "keys" -> evaluate (B.replicate 200 (letter n)) >>= \key -> every 20 (modifyIORef' (keys server) (key :))
  "heartbeats" -> every 10 (void (forkIO (heartbeat server n)))
  "jobs" -> every 10 (forkIO (pure ()) >>= \job -> modifyIORef' (jobs server) (job :))
  "timers" -> void (registerDelay 3600000000)
  "callbacks" -> void (newStablePtr $! Upload n (numbers n 1))
  "finalizers" -> evaluate (numbers n 2) >>= \held -> void (mkWeakIORef (totals server) (print held))
  "malloc" -> mallocBytes 2000 >>= \buffer -> fillBytes buffer 1 2000
  _ -> pure ()
  where
    every period = when (n `mod` period == 0)
    letter x = toEnum (97 + x `mod` 26)

{-# NOINLINE shorten #-}
shorten :: T.Text -> T.Text
shorten = T.take 16

{-# OPAQUE wrap #-}
wrap :: Int -> (Int -> Int) -> Int -> Int
wrap n next = let {-# NOINLINE hook #-}; hook x = next (x + n) in n `seq` hook

{-# NOINLINE retrying #-}
retrying :: IO () -> Int -> IO ()
retrying finish 0 = finish
retrying finish n = retrying finish (n - 1) `catch` \problem -> print (n, problem :: IOException)

{-# NOINLINE report #-}
report :: IO () -> Int -> IO ()
report finish count = do
  let events = [Event index (index * count) | index <- [1 .. count]]
  total <- evaluate (sum (map weight events))
  finish
  print (total `div` length events)

main :: IO ()
main = do
  count : leaks <- getArgs
  server <- Server <$> newIORef Map.empty <*> newIORef HashMap.empty <*> newTVarIO Seq.empty <*> newIORef (Totals 0 0) <*> newIORef [] <*> newIORef [] <*> newIORef [] <*> newIORef [] <*> newIORef Nothing <*> newIORef [] <*> newIORef id <*> newChan <*> newIORef Map.empty <*> newEmptyMVar
  let n = read count
      given leak = when (leak `elem` leaks)
      finish = replicateM_ 3 yield >> performMajorGC >> abort
  given "prices" (writeIORef (prices server) $! Map.fromList [(key, Event key 5) | key <- [1 .. 100000]])
  replicateM_ 20 (forkIO (readMVar (shutdown server)))
  forM_ [1 .. n] (\request -> forM_ leaks (\leak -> serve server leak request))
  given "schedule" (void (evaluate (sum (map weight (take (4 * n) schedule)))))
  given "retries" (retrying finish (4 * n))
  given "report" (report finish (4 * n))
  finish
  serve server count (serial (schedule !! n))
