-- Each scenario parks its threads, prints what the runtime says about them, and then prints `ready`.
-- A comment such as `-- @taker` marks the line at which the thread of that name waits.
{-# LANGUAGE MagicHash #-}
module Main (main) where

import Control.Concurrent
import Control.Exception
import Control.Monad
import Data.IORef
import Foreign (FunPtr, newStablePtr, (.|.))
import Foreign.C
import GHC.Base (IO (..), catch#, unIO)
import GHC.Conc hiding (threadWaitRead, threadWaitWrite, withMVar)
import System.Environment (getArgs)
import System.IO
import System.IO.Unsafe (unsafePerformIO)
import System.Posix.Signals
import System.Posix.Types (Fd (..))
import System.Timeout (timeout)
import Unsafe.Coerce (unsafeCoerce)

foreign import ccall safe "park" parkSafely :: IO ()
foreign import ccall unsafe "park" parkUnsafely :: IO ()
foreign import ccall safe "call_back" callBack :: FunPtr (IO ()) -> IO ()
foreign import ccall unsafe "call_back_on" callBackUnsafely :: CInt -> FunPtr (IO ()) -> IO ()
foreign import ccall safe "crunch" crunch :: IO ()
foreign import ccall "wrapper" wrap :: IO () -> IO (FunPtr (IO ()))
foreign import ccall unsafe "parked" parked :: IO CInt
foreign import ccall unsafe "announce_soon" announceSoon :: IO ()
foreign import ccall unsafe "await_stall" awaitStall :: IO ()
foreign import ccall unsafe "silent_pipe" silentPipe :: IO CInt
foreign import ccall unsafe "full_pipe" fullPipe :: IO CInt

spawned :: IORef [(String, ThreadId)]
spawned = unsafePerformIO (newIORef [])
{-# NOINLINE spawned #-}

register :: String -> ThreadId -> IO ThreadId
register name thread = do
  labelThread thread name
  _ <- newStablePtr thread -- The runtime sends an exception to a blocked thread that is unreachable.
  atomicModifyIORef' spawned (\others -> ((name, thread) : others, ()))
  pure thread

spawn :: String -> IO () -> IO ThreadId
spawn name action = forkIO action >>= register name
{-# NOINLINE spawn #-}

-- Keeps the call before it from being a tail call, which would leave no frame.
done :: IO ()
done = hPutStrLn stderr "woken"
{-# NOINLINE done #-}

report :: IO ()
report = do
  threads <- reverse <$> readIORef spawned
  forM_ threads $ \(name, thread) -> do
    status <- threadStatus thread
    putStrLn (unwords ["thread", name, last (words (show thread)), show status])
  hFlush stdout

-- Returns when every thread has been blocked for a while.
settle :: IO ()
settle = go (0 :: Int)
  where
    go 5 = report
    go calm = do
      threadDelay 2000
      states <- readIORef spawned >>= mapM (threadStatus . snd)
      go (if ThreadRunning `elem` states then 0 else calm + 1)

ready :: IO ()
ready = settle >> putStrLn "ready" >> hFlush stdout

rest :: IO ()
rest = forever (threadDelay 1000000000)

-- An action that returns once it has been called so many times.
barrier :: Int -> IO (IO ())
barrier count = do
  arrived <- newTVarIO 0
  pure $ do
    atomically (readTVar arrived >>= writeTVar arrived . (+ 1))
    atomically (readTVar arrived >>= \n -> when (n < count) retry)

await :: TVar Bool -> STM ()
await flag = readTVar flag >>= (`unless` retry)

waits :: IO ()
waits = do
  empty <- newEmptyMVar :: IO (MVar ())
  full <- newMVar ()
  [left, right] <- replicateM 2 (newTVarIO False)
  input <- Fd <$> silentPipe
  output <- Fd <$> fullPipe
  started <- newEmptyMVar
  let shared = unsafePerformIO (putMVar started () >> readMVar empty >> done) -- @evaluator
  _ <- spawn "taker" (takeMVar empty >> done) -- @taker
  _ <- spawn "reader" (readMVar empty >> done) -- @reader
  _ <- spawn "putter" (putMVar full () >> done) -- @putter
  _ <- spawn "chooser" (atomically (await left `orElse` await right) >> done) -- @chooser
  _ <- spawn "sleeper" (threadDelay 1000000000 >> done) -- @sleeper
  _ <- spawn "receiver" (threadWaitRead input >> done) -- @receiver
  _ <- spawn "sender" (threadWaitWrite output >> done) -- @sender
  _ <- spawn "evaluator" (evaluate shared >> done)
  takeMVar started
  _ <- spawn "follower" (evaluate shared >> done) -- @follower
  masked <- spawn "masked" (uninterruptibleMask_ (putMVar started () >> takeMVar empty >> done))
  takeMVar started
  _ <- spawn "killer" (killThread masked >> done) -- @killer
  _ <- spawn "impatient" (timeout 1000000000 (takeMVar empty) >> done)
  _ <- spawn "finished" (pure ())
  when rtsSupportsBoundThreads $ do
    _ <- spawn "caller" (parkSafely >> done) -- @caller
    untilParked
  ready >> threadDelay 1000000000
  putMVar empty () >> takeMVar full >> atomically (writeTVar left True >> writeTVar right True)

untilParked :: IO ()
untilParked = parked >>= \n -> when (n == 0) (yield >> untilParked)

-- Main could reach the locks, so only the handlers of withMVar show who has them.
locks :: IO ()
locks = do
  [a, b, c] <- replicateM 3 (newMVar ())
  meet <- barrier 3
  forM_ [("first", a, b), ("second", b, c), ("third", c, a)] $ \(name, mine, theirs) ->
    spawn name (withMVar mine (\_ -> meet >> withMVar theirs pure >> done))
  _ <- spawn "bystander" (settleOn a >> withMVar a pure >> done)
  ready >> threadDelay 1000000000
  mapM_ takeMVar [a, b, c]
  where
    settleOn lock = isEmptyMVar lock >>= (`unless` (yield >> settleOn lock))

brackets :: IO ()
brackets = do
  [a, b] <- replicateM 2 (newMVar ())
  meet <- barrier 2
  let holding lock = bracket (takeMVar lock) (putMVar lock) . const
  _ <- spawn "first" (holding a (meet >> holding b done))
  _ <- spawn "second" (holding b (meet >> holding a done))
  ready >> threadDelay 1000000000
  mapM_ takeMVar [a, b]

-- C calls back into Haskell, which wants the lock that its caller has.
callback :: IO ()
callback = do
  lock <- newMVar ()
  inner <- wrap (myThreadId >>= register "inner" >> report >> announceSoon >> withMVar lock pure)
  _ <- myThreadId >>= register "outer"
  withMVar lock (\_ -> callBack inner)

-- Healthy: the wait has a time limit, and a handler that mentions the MVar without holding it.
patient :: IO ()
patient = do
  reply <- newEmptyMVar
  pending <- newIORef [reply]
  let withdraw = modifyIORef pending (filter (/= reply))
  announceSoon
  _ <- timeout 1000000000 ((takeMVar reply >>= putStrLn) `onException` withdraw)
  done

relock :: IO ()
relock = do
  lock <- newMVar (0 :: Int)
  _ <- spawn "nested" (modifyMVar_ lock (\n -> (+ n) <$> readMVar lock))
  ready >> threadDelay 1000000000
  takeMVar lock >>= print

transactions :: IO ()
transactions = do
  [x, y] <- replicateM 2 (newTVarIO False)
  _ <- spawn "first" (atomically (await x) >> atomically (writeTVar y True))
  _ <- spawn "second" (atomically (await y) >> atomically (writeTVar x True))
  ready >> rest

-- One thread has the lock and needs the thunk; the other is inside the thunk and needs the lock.
lazyLock :: IO ()
lazyLock = do
  lock <- newMVar (1 :: Int)
  meet <- barrier 2
  let setting = unsafePerformIO (meet >> readMVar lock)
  _ <- spawn "first" (withMVar lock (\_ -> meet >> evaluate setting >> done))
  _ <- spawn "second" (evaluate setting >> done)
  ready >> rest

killers :: IO ()
killers = do
  reply <- newEmptyMVar
  meet <- barrier 2
  victim <- spawn "first" (uninterruptibleMask_ (meet >> takeMVar reply >> done))
  _ <- spawn "second" (meet >> killThread victim >> putMVar reply ())
  ready >> rest

plus :: Int -> Int -> Int
plus a b = a + b
{-# NOINLINE plus #-}

knot :: Int -> IO ()
knot n = do
  let total = plus n (sum [share, n]) -- @total
      share = plus n (total `quot` 2) -- @share
      {-# NOINLINE total #-}
      {-# NOINLINE share #-}
  _ <- spawn "looper" (print total >> print share)
  ready >> rest
{-# NOINLINE knot #-}

-- Main waits for a thread that has ended without answering.
forgotten :: IO ()
forgotten = do
  answer <- newEmptyMVar
  _ <- spawn "worker" (when False (putMVar answer ()))
  settle
  _ <- myThreadId >>= register "main"
  report >> announceSoon
  takeMVar answer >> done -- @main

-- Nothing can fill main's MVar, but another thread is going to interrupt it.
watchdog :: IO ()
watchdog = do
  me <- myThreadId
  _ <- spawn "watchdog" (threadDelay 1000000000 >> killThread me)
  settle >> announceSoon
  newEmptyMVar >>= takeMVar >>= \() -> done

-- Healthy: workers wait for requests, main waits for a signal, and two actors wait for a first message.
server :: IO ()
server = do
  requests <- newChan
  logs <- newEmptyMVar
  stop <- newEmptyMVar
  socket <- Fd <$> silentPipe
  _ <- installHandler sigUSR1 (Catch (putMVar stop ())) Nothing
  replicateM_ 3 (spawn "worker" (forever (readChan requests >>= putMVar logs)))
  _ <- spawn "logger" (forever (takeMVar logs >>= putStrLn))
  _ <- spawn "acceptor" (forever (threadWaitRead socket >> writeChan requests "request"))
  when rtsSupportsBoundThreads $ do
    alarm <- registerDelay 1000000000
    void (spawn "alarm" (atomically (await alarm) >> done))
  settle >> announceSoon
  takeMVar stop >> done

actors :: IO ()
actors = do
  [ping, pong] <- replicateM 2 newEmptyMVar
  _ <- spawn "first" (forever (takeMVar ping >>= putMVar pong))
  _ <- spawn "second" (forever (takeMVar pong >>= putMVar ping))
  ready >> threadDelay 1000000000
  putMVar ping () >> rest

spin :: Int -> Int
spin n = if n == 0 then 0 else spin (n * 3 .|. 1) -- @spinner
{-# NOINLINE spin #-}

churn :: IO ()
churn = forM_ [1 :: Integer ..] (newIORef >=> readIORef >=> evaluate)
{-# NOINLINE churn #-}

-- On the last capability, after a pause in which the others get going.
hog :: String -> IO () -> IO ()
hog name action = do
  count <- getNumCapabilities
  go <- newEmptyMVar
  _ <- forkOn (count - 1) (takeMVar go >> announceSoon >> action >> done) >>= register name
  settle
  _ <- forkOn 0 (putMVar go () >> churn)
  rest

-- Threads with five frames each, and two that differ only in their exception handlers.
crowd :: String -> Int -> IO ()
crowd kind count = do
  gate <- newEmptyMVar
  threads <- forM [1 .. count] $ \n -> case kind of
    "queued" -> forkIO (pass gate >> done)
    "apart" -> do
      thread <- forkIO (newEmptyMVar >>= pass >> done)
      thread <$ labelThread thread (show n)
    "finished" -> forkIO (pure ())
    _ -> forkIO (threadDelay 1000000000)
  _ <- spawn "printing" (guarded gate (\e -> print (count, e)))
  _ <- spawn "quitting" (guarded gate (\e -> fail (show (e, count))))
  let blocked thread = threadStatus thread >>= \s -> when (s == ThreadRunning) (yield >> blocked thread)
  mapM_ blocked threads
  ready >> threadDelay 1000000000
  putMVar gate () >> mapM_ killThread threads

pass :: MVar () -> IO ()
pass gate = readMVar gate >> done
{-# NOINLINE pass #-}

guarded :: MVar () -> (SomeException -> IO ()) -> IO ()
guarded gate handler = IO (catch# (unIO (readMVar gate)) (unsafeCoerce handler))
{-# NOINLINE guarded #-}

main :: IO ()
main = do
  arguments <- getArgs
  case arguments of
    ["waits"] -> waits
    ["locks"] -> locks
    ["brackets"] -> brackets
    ["callback"] -> callback
    ["patient"] -> patient
    ["relock"] -> relock
    ["transactions"] -> transactions
    ["lazy-lock"] -> lazyLock
    ["killers"] -> killers
    ["knot"] -> knot (length arguments)
    ["forgotten"] -> forgotten
    ["watchdog"] -> watchdog
    ["server"] -> server
    ["actors"] -> actors
    ["spin"] -> awaitStall >> hog "spinner" (print (spin (length arguments)))
    ["unsafe-call"] -> awaitStall >> hog "caller" parkUnsafely
    ["safe-call"] -> hog "caller" parkSafely
    ["reentry"] -> awaitStall >> wrap done >>= hog "caller" . callBackUnsafely 1
    ["computing"] -> spawn "cruncher" crunch >> announceSoon >> rest
    ["busy"] -> hog "churner" churn
    ["crowd", kind, count] -> crowd kind (read count)
    _ -> fail "unknown scenario"
