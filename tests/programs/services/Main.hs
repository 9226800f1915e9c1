-- Services on real libraries. Each runs as `NAME healthy` or `NAME wedged`, and prints `ready` once it is so.
{-# LANGUAGE OverloadedStrings #-}
module Main (main) where

import Conduit (lengthCE, replicateC, runConduit, (.|))
import Control.Concurrent
import Control.Concurrent.Async
import Control.Concurrent.STM
import Control.Concurrent.STM.TSem
import Control.Exception
import Control.Monad
import qualified Data.ByteString.Char8 as B
import Data.Conduit.Process (Inherited (..), streamingProcess, waitForStreamingProcess)
import Data.IORef
import Data.Pool
import Foreign (FinalizerPtr, newForeignPtr, newStablePtr, nullPtr)
import Foreign.C
import GHC.Conc (BlockReason (..), ThreadStatus (..), labelThread, threadStatus)
import GHC.IO.Handle (hDuplicateTo)
import Network.HTTP.Types (status200)
import Network.Socket
import Network.Socket.ByteString (recv, sendAll)
import Network.Wai (responseLBS)
import Network.Wai.Handler.Warp (defaultSettings, openFreePort, runSettingsSocket)
import System.Environment (getArgs)
import System.IO
import System.Mem (performGC)
import System.Posix (forkProcess, getProcessStatus)
import System.Process

foreign import ccall safe "lock_store" lockStore :: CInt -> IO ()
foreign import ccall safe "lock_both" lockBoth :: CInt -> IO ()
foreign import ccall safe "await_event" awaitEvent :: IO ()
foreign import ccall unsafe "hash_password" hashPassword :: IO ()
foreign import ccall unsafe "announce_when_quiet" announceWhenQuiet :: IO ()
foreign import ccall "&close_store" closeStore :: FinalizerPtr ()
foreign import ccall unsafe "die_with_parent" dieWithParent :: IO ()

-- Keeps the call before it from being a tail call, which would leave no frame.
done :: IO ()
done = yield
{-# NOINLINE done #-}

ready :: IO ()
ready = hPutStrLn stderr "ready"

-- It ends, as far as the compiler knows, so what comes after it keeps its values alive.
rest :: IO ()
rest = threadDelay 1000000000
{-# NOINLINE rest #-}

spawn :: String -> IO () -> IO (Async ())
spawn name action = async action >>= \job -> job <$ labelThread (asyncThreadId job) name

-- Stays up for ever without looking at the jobs again.
supervise :: [Async ()] -> IO ()
supervise jobs = (announceWhenQuiet >> rest) `finally` mapM_ cancel jobs

-- Runs so many workers flat out, for at most two minutes.
load :: Int -> IO () -> IO ()
load count step = do
  steps <- newTVarIO (0 :: Int)
  _ <- replicateM count (forkIO (step >> atomically (modifyTVar' steps (+ 1)) >> forever step))
  atomically (readTVar steps >>= check . (>= count))
  ready >> threadDelay 120000000

barrier :: Int -> IO (IO ())
barrier count = do
  arrived <- newTVarIO 0
  pure (atomically (modifyTVar' arrived (+ 1)) >> atomically (readTVar arrived >>= check . (>= count)))

-- A warp server on loopback. The result opens a connection, and gives an action that makes a request on it.
serve :: IO () -> IO (IO (IO ()))
serve handler = do
  (port, listener) <- openFreePort
  _ <- forkIO . runSettingsSocket defaultSettings listener $ \_ respond ->
    handler >> respond (responseLBS status200 [("Content-Length", "2")] "ok")
  pure $ do
    client <- socket AF_INET Stream defaultProtocol
    connect client (SockAddrInet (fromIntegral port) (tupleToHostAddress (127, 0, 0, 1)))
    pure (sendAll client "GET / HTTP/1.1\r\nHost: test\r\n\r\n" >> void (recv client 4096))

-- Each client makes one request, and keeps its connection alive.
visit :: Int -> IO (IO ()) -> IO ()
visit count open = replicateM count (spawn "client" (open >>= \get -> get >> rest >> get)) >>= supervise

connections :: IO (Pool ())
connections = newPool (setNumStripes (Just 1) (defaultPoolConfig (pure ()) pure 1000 4))

transfer :: Pool () -> IO () -> IO ()
transfer pool meet = withResource pool (\_ -> meet >> audit pool >> done) >> done
{-# NOINLINE transfer #-}

audit :: Pool () -> IO ()
audit pool = withResource pool pure >> done
{-# NOINLINE audit #-}

poolService :: Bool -> IO ()
poolService wedged = do
  pool <- connections
  meet <- barrier 4
  serve (if wedged then transfer pool meet else audit pool) >>= visit 40

-- Far more requests than connections to a database that answers in a millisecond, or never.
databaseService :: Bool -> IO ()
databaseService wedged = do
  pool <- connections
  (silent, unused) <- socketPair AF_UNIX Stream defaultProtocol
  open <- serve (withResource pool (\_ -> query (if wedged then void (recv silent 1) else threadDelay 1000)) >> done)
  if wedged then visit 40 open else do
    clients <- replicateM 40 open >>= \gets -> newChan >>= \chan -> chan <$ writeList2Chan chan gets
    load 40 (readChan clients >>= \get -> get >> writeChan clients get)
  close unused

query :: IO () -> IO ()
query answer = answer >> done
{-# NOINLINE query #-}

enqueue :: TBQueue Int -> IO ()
enqueue queue = atomically (writeTBQueue queue 1) >> done
{-# NOINLINE enqueue #-}

queueService :: Bool -> IO ()
queueService wedged = do
  queue <- newTBQueueIO 8
  let consume = atomically (readTBQueue queue) >> when wedged (throwIO (userError "hunter2"))
  kept <- newIORef queue
  withAsync (forever consume) $ \_ -> serve (readIORef kept >>= enqueue) >>= visit 29

-- The consumer is alive, and takes an item each millisecond or waits for its own peer.
backlogService :: Int -> Bool -> IO ()
backlogService count wedged = do
  queue <- newTBQueueIO 8
  (silent, unused) <- createPipe
  consumer <- spawn "shipper" (ship queue (if wedged then void (hGetLine silent) else threadDelay 1000))
  if wedged then replicateM count (spawn "producer" (enqueue queue)) >>= supervise . (consumer :) else load 20 (enqueue queue)
  hClose unused

ship :: TBQueue Int -> IO () -> IO ()
ship queue send = forever (atomically (readTBQueue queue) >> send)
{-# NOINLINE ship #-}

signRequest :: MVar Int -> IO ()
signRequest token = withMVar token evaluate >> done -- the crowd's line
{-# NOINLINE signRequest #-}

refreshToken :: MVar Int -> IO () -> IO ()
refreshToken token fetch = modifyMVar_ token (\n -> fetch >> (pure $! n + 1)) >> done
{-# NOINLINE refreshToken #-}

-- A crowd behind one lock, whose holder fetches a new token.
lockService :: Int -> (Handle -> IO ()) -> Bool -> IO ()
lockService count fetch wedged = do
  token <- newMVar 0
  taken <- newEmptyMVar
  (silent, unused) <- createPipe
  if wedged
    then do
      refresher <- spawn "refresher" (refreshToken token (putMVar taken () >> fetch silent))
      takeMVar taken
      replicateM count (async (signRequest token)) >>= supervise . (refresher :)
    else load count (signRequest token >> refreshToken token (threadDelay 100))
  hClose unused

-- A lock that is taken and put back by hand, and is lost to an exception.
bareService :: Bool -> IO ()
bareService wedged = do
  counter <- newMVar (0 :: Int)
  when wedged (void (try (bump counter 0) :: IO (Either ArithException ())))
  replicateM 20 (spawn "counter" (bump counter 1 >> rest)) >>= supervise
  bump counter 1

bump :: MVar Int -> Int -> IO ()
bump counter step = do
  n <- takeMVar counter
  putMVar counter $! n + 1 `div` step
{-# NOINLINE bump #-}

-- Requests go to one thread, which answers each or has died.
actorService :: Bool -> IO ()
actorService wedged = do
  inbox <- newTQueueIO
  let answer reply = if wedged then throwIO Overflow else putMVar reply ()
  withAsync (forever (atomically (readTQueue inbox) >>= answer)) $ \_ -> serve (ask inbox) >>= visit 20

ask :: TQueue (MVar ()) -> IO ()
ask inbox = newEmptyMVar >>= \reply -> atomically (writeTQueue inbox reply) >> takeMVar reply >> done
{-# NOINLINE ask #-}

semaphoreService :: Int -> IO () -> IO () -> Bool -> IO ()
semaphoreService count acquire release wedged = do
  meet <- barrier 2
  let limited = bracket_ acquire release
  replicateM count (spawn "crawler" (limited (when wedged (meet >> limited done)) >> rest)) >>= supervise

data App = App {session :: TMVar (), handles :: Chan ()}

-- The handler that gives the session back holds only the application's record.
withSession :: App -> IO () -> IO ()
withSession app use = bracket (atomically (takeTMVar (session app))) (atomically . putTMVar (session app)) (const use) >> done
{-# NOINLINE withSession #-}

recordService :: Bool -> IO ()
recordService wedged = do
  app <- App <$> newTMVarIO () <*> newChan
  let use = when wedged (readChan (handles app) >> done)
  replicateM 20 (spawn "user" (withSession app use >> rest)) >>= supervise
  writeChan (handles app) ()

cancelService :: Bool -> IO ()
cancelService wedged = do
  jobs <- newTQueueIO :: IO (TQueue ())
  started <- newEmptyMVar
  let protect = if wedged then uninterruptibleMask_ else mask_
  worker <- spawn "worker" (protect (putMVar started () >> drain jobs))
  _ <- forkIO (rest >> atomically (writeTQueue jobs ()))
  takeMVar started >> announceWhenQuiet
  cancel worker >> done
  rest

drain :: TQueue () -> IO ()
drain jobs = forever (atomically (readTQueue jobs))
{-# NOINLINE drain #-}

childService :: Bool -> IO ()
childService wedged = do
  let command = if wedged then proc "seq" ["500000"] else proc "sleep" ["120"]
  (_, Just out, _, child) <- createProcess command {std_out = CreatePipe}
  announceWhenQuiet
  waitForProcess child >> done
  hGetContents out >>= print . length

conduitService :: Bool -> IO ()
conduitService wedged = do
  ((input, closeInput), output, Inherited, child) <- streamingProcess (proc "cat" [])
  let feed = runConduit (replicateC 1000 (B.replicate 1000 'x') .| input) >> closeInput
      collect = runConduit (output .| lengthCE) >>= \n -> print (n :: Int)
  announceWhenQuiet
  if wedged then feed >> collect else concurrently_ feed collect
  waitForStreamingProcess child >> rest

-- The child reads its input to the end, which comes only when the pipe is closed.
inputService :: Bool -> IO ()
inputService wedged = do
  (Just input, _, _, child) <- createProcess (proc "sort" []) {std_in = CreatePipe}
  announceWhenQuiet >> unless wedged (hClose input)
  waitForProcess child >> done
  rest >> hClose input

logLine :: Handle -> IO ()
logLine sink = B.hPut sink (B.replicate 10000 'x') >> done
{-# NOINLINE logLine #-}

handleService :: Bool -> IO ()
handleService wedged = do
  (source, sink) <- createPipe
  readers <- replicateM (if wedged then 0 else 3) (spawn "reader" (forever (B.hGetSome source 4096)))
  writers <- replicateM 20 (spawn "logger" (logLine sink >> rest))
  supervise (readers ++ writers) >> hClose source >> hClose sink

mutexService :: Bool -> IO ()
mutexService wedged = announceWhenQuiet >> if wedged then lockStore 0 >> lockStore 0 >> done else awaitEvent

mutexesService :: Bool -> IO ()
mutexesService wedged = mapM (spawn "caller" . (>> rest) . (if wedged then lockBoth else lockStore)) [0, 1] >>= supervise

-- The child of a fork has the lock's state, but not the thread that would put it back.
forkService :: Bool -> IO ()
forkService wedged = do
  token <- newMVar 0
  taken <- newEmptyMVar
  when wedged (forkIO (refreshToken token (putMVar taken () >> rest)) >> takeMVar taken)
  child <- forkProcess $ do
    dieWithParent >> announceWhenQuiet
    me <- myThreadId
    _ <- forkIO (rest >> killThread me >> signRequest token)
    signRequest token >> rest
  getProcessStatus True False child >> done

finalizerService :: Bool -> IO ()
finalizerService wedged = do
  closed <- newEmptyMVar
  replicateM_ 3 (newIORef () >>= \resource -> mkWeakIORef resource (putMVar closed () >> done))
  performGC >> unless wedged (replicateM_ 3 (takeMVar closed))
  supervise [] >> takeMVar closed

-- Main returns while another thread has stdout, which the runtime then flushes.
shutdownService :: Bool -> IO ()
shutdownService wedged = do
  (source, sink) <- createPipe
  redirect sink
  writer <- forkIO (B.hPut stdout (B.replicate (if wedged then 1000000 else 1) (toEnum 120)) >> rest >> hClose source)
  let blocked = threadStatus writer >>= \s -> when (s /= ThreadBlocked BlockedOnMVar && s /= ThreadBlocked BlockedOnForeignCall) (yield >> blocked)
  blocked >> announceWhenQuiet >> unless wedged rest
  where
    redirect sink = hDuplicateTo sink stdout

-- The runtime runs C finalizers as it shuts down, and this one wants a mutex.
exitService :: Bool -> IO ()
exitService wedged = do
  _ <- newForeignPtr closeStore nullPtr >>= newStablePtr
  if wedged then lockStore 0 else supervise []

-- A long or a short transaction, beside one that keeps changing what it reads.
livelockService :: Bool -> IO ()
livelockService wedged = do
  account <- newTVarIO 0
  _ <- spawn "auditor" (forever (totalUp (if wedged then 100000000 else 10) account))
  load 1 (atomically (modifyTVar' account (+ 1)) >> threadDelay 1000)

totalUp :: Int -> TVar Int -> IO ()
totalUp count account = atomically (readTVar account >>= \n -> pure $! length (show [n .. n + count])) >> done
{-# NOINLINE totalUp #-}

-- Threads that are always inside a long transaction, and change the TVar that they read. All of them commit.
counterService :: Int -> IO ()
counterService threads = do
  total <- newTVarIO (0 :: Int)
  load threads (atomically (readTVar total >>= \n -> writeTVar total $! length (show [n .. n + 5000])))

-- Work between sleeps.
napService :: IO ()
napService = ready >> forM_ [1 :: Int ..] (\n -> evaluate (length (show [n .. n + 30000])) >> threadDelay 5000)

-- Work on a large table, with or without a major collection after each step.
heapService :: Bool -> IO ()
heapService wedged = do
  let table = [1 .. 400000] :: [Int]
  kept <- evaluate (sum table) >> newIORef table
  load 1 (readIORef kept >>= evaluate . length . show . take 20000 >> when wedged performGC)

-- Every kind of idleness, in a program that has nothing to do.
idleService :: IO ()
idleService = do
  (chan, queue, bounded, broadcast) <- (,,,) <$> newChan <*> newTQueueIO <*> newTBQueueIO 5 <*> newTChanIO
  (mailbox, slot) <- (,) <$> newEmptyMVar <*> newEmptyTMVarIO
  let takers = [("chan", readChan chan), ("mailbox", takeMVar mailbox)] ++ map (fmap atomically)
        [("tqueue", readTQueue queue), ("tbqueue", readTBQueue bounded), ("tchan", readTChan broadcast), ("tmvar", takeTMVar slot)]
  workers <- forM (concat (replicate 3 takers)) (\(name, next) -> spawn name (forever (next >>= \() -> done)))
  scheduler <- spawn "scheduler" . forever $ do
    threadDelay 600000000 >> writeChan chan () >> putMVar mailbox ()
    atomically (writeTQueue queue () >> writeTBQueue bounded () >> writeTChan broadcast () >> putTMVar slot ())
  racer <- spawn "racer" (race_ rest rest)
  waiter <- spawn "waiter" (wait scheduler)
  announceWhenQuiet >> void (waitAny (racer : waiter : workers))

-- Main waits for an answer that nothing can give, while another thread holds millions of closures.
largeService :: Int -> Bool -> IO ()
largeService count wedged = do
  answer <- newEmptyMVar
  end <- evaluate [answer | not wedged]
  cells <- foldM (\others n -> (: others) <$> (newMVar $! n)) end [1 .. count]
  me <- myThreadId
  _ <- forkIO (threadDelay 1000000000 >> mapM_ (`tryPutMVar` 0) cells >> killThread me)
  announceWhenQuiet >> takeMVar answer >>= print

main :: IO ()
main = do
  name : form : numbers <- getArgs
  let wedged = form == "wedged"
      size = foldr (const . read) 300 numbers
  case name of
    "pool" -> poolService wedged
    "database" -> databaseService wedged
    "queue" -> queueService wedged
    "backlog" -> backlogService size wedged
    "lock" -> lockService size (void . hGetLine) wedged
    "retry" -> lockService size (\_ -> ready >> forever (threadDelay 20000)) wedged
    "bare" -> bareService wedged
    "actor" -> actorService wedged
    "qsem" -> newQSem 2 >>= \s -> semaphoreService size (waitQSem s) (signalQSem s) wedged
    "qsemn" -> newQSemN 4 >>= \s -> semaphoreService size (waitQSemN s 2) (signalQSemN s 2) wedged
    "tsem" -> atomically (newTSem 2) >>= \s -> semaphoreService size (atomically (waitTSem s)) (atomically (signalTSem s)) wedged
    "record" -> recordService wedged
    "cancel" -> cancelService wedged
    "child" -> childService wedged
    "conduit" -> conduitService wedged
    "input" -> inputService wedged
    "handle" -> handleService wedged
    "mutex" -> mutexService wedged
    "mutexes" -> mutexesService wedged
    "fork" -> forkService wedged
    "finalizer" -> finalizerService wedged
    "shutdown" -> shutdownService wedged
    "exit" -> exitService wedged
    "livelock" -> livelockService wedged
    "counter" -> counterService size
    "naps" -> napService
    "heap" -> heapService wedged
    "unsafe" -> if wedged then announceWhenQuiet >> forever hashPassword else load 2 (hashPassword >> yield)
    "large" -> largeService size wedged
    "idle" -> idleService
    _ -> fail "unknown service"
