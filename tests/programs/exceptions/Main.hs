{-# LANGUAGE ScopedTypeVariables #-}
{-# OPTIONS_GHC -fno-cse #-}
-- One way to end for each argument. Functions named `origin...` throw what is fatal, and `decoy...` what is handled.
module Main (main) where

import Control.Concurrent
import Control.Exception
import Control.Monad
import Data.IORef
import qualified Data.Map as Map
import GHC.Conc
import System.Environment
import System.Exit
import System.IO
import System.Mem
import System.Timeout

data Refused = Refused Int String | Closed deriving (Show)
instance Exception Refused

newtype Startup = Startup Refused deriving (Show)
instance Exception Startup

foreign import ccall unsafe "abort" abort :: IO ()

-- Each does something after the call that throws, so that it has a frame.
originHead, originLookup, originRead, originDivide, originRefuse, originClosed, originFile :: Int -> IO ()
originHead n = evaluate (head (drop n [1, 2, 3 :: Int])) >>= print >> done
originLookup n = evaluate (Map.fromList [(0, 'a')] Map.! n) >>= print >> done
originRead n = evaluate (read (replicate n 'x') :: Int) >>= print >> done
originDivide n = evaluate (share n (n - n)) >>= print >> done
originRefuse n = refuse n >> done
originClosed n = close n >> done
originFile n = readFile ("/no/such/secret-" ++ show n) >>= putStr >> done
{-# NOINLINE originHead #-}
{-# NOINLINE originLookup #-}
{-# NOINLINE originRead #-}
{-# NOINLINE originDivide #-}
{-# NOINLINE originRefuse #-}
{-# NOINLINE originClosed #-}
{-# NOINLINE originFile #-}

decoyDivide, decoyRefuse, decoyClosed :: Int -> IO ()
decoyDivide n = evaluate (share n (n - n)) >>= print >> done
decoyRefuse n = refuse n >> done
decoyClosed n = close n >> done
{-# NOINLINE decoyDivide #-}
{-# NOINLINE decoyRefuse #-}
{-# NOINLINE decoyClosed #-}

share :: Int -> Int -> Int
share = div
{-# NOINLINE share #-}

refuse, close :: Int -> IO ()
refuse n = when (n > 0) (throwIO (Refused n ("secret-" ++ show n)))
close n = when (n > 0) (throwIO Closed)
{-# NOINLINE refuse #-}
{-# NOINLINE close #-}

done :: IO ()
done = putStrLn "done"
{-# NOINLINE done #-}

prices :: Int -> [Int]
prices n = [originPrice k + 1 | k <- [n ..]]
{-# NOINLINE prices #-}

originPrice :: Int -> Int
originPrice k = if k > 0 then error ("secret-" ++ show k) else k
{-# NOINLINE originPrice #-}

originDepth :: Int -> Int
originDepth n = if n < 0 then 0 else 1 + originDepth (n + 1)
{-# NOINLINE originDepth #-}

originKnot :: Int -> Int
originKnot n = let net = step gross n; gross = step net 2 in step net gross
{-# NOINLINE originKnot #-}

step :: Int -> Int -> Int
step a b = lazily a + b
{-# NOINLINE step #-}

lazily :: a -> a
lazily x = x
{-# NOINLINE lazily #-}

data Receipt = Receipt !Int !Int Receipt | NoReceipt

originHoard :: Int -> IO ()
originHoard n = do
  cache <- newIORef NoReceipt
  forM_ [n ..] $ \k -> modifyIORef' cache (Receipt k k)
  readIORef cache >>= \r -> case r of Receipt k _ _ -> print k; _ -> done
{-# NOINLINE originHoard #-}

originTake, originOther :: MVar () -> IO ()
originTake box = takeMVar box >> done
originOther box = takeMVar box >> putStrLn "other"
{-# NOINLINE originTake #-}
{-# NOINLINE originOther #-}

quietly :: IO () -> IO ()
quietly action = action `catch` \(SomeException e) -> e `seq` pure ()
{-# NOINLINE quietly #-}

storm :: Int -> IO ()
storm count = forM_ [1 .. count] (quietly . decoyDivide)
{-# NOINLINE storm #-}

collect :: IO ()
collect = replicateM_ 3 performMajorGC

inThread :: (IO () -> IO ThreadId) -> IO () -> IO ()
inThread fork action = do
  worker <- fork (myThreadId >>= (`labelThread` "worker") >> action)
  let await = threadStatus worker >>= \s -> unless (s `elem` [ThreadFinished, ThreadDied]) (threadDelay 1000 >> await)
  await

run :: String -> Int -> IO ()
run mode n = case mode of
  "head" -> originHead n
  "lookup" -> originLookup n
  "read" -> originRead n
  "divide" -> originDivide n
  "refuse" -> originRefuse n
  "file" -> originFile n
  "thunk" -> print (sum (take 3 (prices n)))
  "bracket" -> bracket (pure n) (const collect) originRefuse `finally` done
  "finally" -> originDivide n `finally` (quietly (decoyDivide n) >> collect)
  "with-file" -> withFile "/dev/null" ReadMode (const (originFile n))
  "mismatch" -> originHead n `catch` \(_ :: Refused) -> done
  "try" -> try (originRefuse n) >>= \r -> collect >> either (\(e :: SomeException) -> throwIO e) pure r
  "wrap" -> originRefuse n `catch` (\e -> throwIO (Startup e) >> done)
  "wrap-later" -> try (originRefuse n) >>= either (throwIO . Startup) pure
  "handed-over" -> do
    result <- newEmptyMVar
    _ <- forkFinally (originHead n) (putMVar result)
    takeMVar result >>= \r -> collect >> either throwIO pure r
  "same-caf" -> quietly (decoyDivide n) >> inThread forkIO (quietly (decoyDivide n)) >> originDivide n
  "same-value" -> quietly (decoyRefuse n) >> collect >> originRefuse n
  "same-constant" -> quietly (decoyClosed n) >> originClosed n
  "forked-exit" -> inThread forkIO (originHead n) >> exitFailure
  "forked-crash" -> inThread forkIO (originHead n) >> abort
  "forked-hang" -> inThread forkIO (originHead n) >> threadDelay 100000000
  "forked-success" -> inThread forkIO (originHead n)
  "bound-exit" -> inThread forkOS (originHead n) >> exitFailure
  "handled" -> replicateM_ 3 (quietly (decoyRefuse n)) >> replicateM_ 2 (quietly (decoyDivide n))
  "exit" -> quietly (decoyRefuse n) >> exitWith (ExitFailure n) `finally` done
  "timeout" -> timeout 1000 (threadDelay 10000000) >> forkIO (threadDelay 10000000) >>= killThread >> exitFailure
  "stack" -> print (originDepth n)
  "heap" -> originHoard n
  "loop" -> print (originKnot n)
  "deadlock" -> do
    [first, second] <- replicateM 2 newEmptyMVar
    _ <- forkIO (originOther second >> putMVar first ())
    originTake first >> putMVar second ()
  "stm" -> newTVarIO n >>= \v -> atomically (readTVar v >>= \k -> when (k > 0) retry) >> done
  "storm" -> storm n >> originDivide n
  "storm-bracket" -> storm n >> (originDivide n `finally` done)
  "storm-inside" -> (storm n >> originDivide n) `finally` done
  "service" -> putStrLn "ready" >> hFlush stdout >> forever (quietly (decoyRefuse n) >> threadDelay 10000)
  "on-input" -> putStrLn "ready" >> hFlush stdout >> (getContents >>= evaluate . length) >> quietly (decoyRefuse n)
  "compute" -> forM_ [1 .. n] $ \k -> quietly (decoyRefuse k) >> evaluate (length (show (product [1 .. 20000 + toInteger k])))
  _ -> fail "no such mode"
{-# NOINLINE run #-}

main :: IO ()
main = do
  mode : rest <- getArgs
  run mode (case rest of [] -> 7; n : _ -> read n)
  putStrLn "survived"
