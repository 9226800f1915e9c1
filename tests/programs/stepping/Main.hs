-- Code to step through, and exceptions to stop at. The argument chooses which.
module Main (main, countDown, migrate, waits, fails, values, recovers) where

import Control.Concurrent
import Control.Exception
import Control.Monad
import Data.Int
import GHC.Conc
import System.Environment
import System.Exit
import System.Mem

foreign import ccall safe "usleep" usleep :: Int -> IO Int
foreign import ccall unsafe "pthread_self" osThread :: IO Word

data Refusal = Refusal Int deriving Show
instance Exception Refusal

say :: String -> IO ()
say text = putStrLn text >> performGC
{-# NOINLINE say #-}

countDown :: Int -> IO Int
countDown 0 = pure 100
countDown n = do
  say "before"
  below <- countDown (n - 1)
  say "after"
  pure $! below + n
{-# NOINLINE countDown #-}

-- Another thread takes this one's OS thread for a foreign call.
leave :: Word -> IO ()
leave first = do
  _ <- forkIO (void (usleep 50000))
  yield
  now <- osThread
  when (now == first) (leave first)
{-# NOINLINE leave #-}

migrate :: Int -> IO Int
migrate n = do
  osThread >>= leave
  say "moved"
  pure $! n + 1
{-# NOINLINE migrate #-}

waits :: MVar Int -> IO ()
waits box = do
  n <- takeMVar box
  say (show n)
{-# NOINLINE waits #-}

fails :: Int -> IO Int
fails n = do
  when (n > 1) (throwIO (Refusal n))
  pure n
{-# NOINLINE fails #-}

recovers :: Int -> IO Int
recovers n = do
  first <- fails n `catch` \(Refusal m) -> pure (m * 10)
  say "recovered"
  pure $! first + 1
{-# NOINLINE recovers #-}

tiny :: Int -> Double
tiny n = fromIntegral n / 2e9
{-# NOINLINE tiny #-}

narrow :: Int -> Int8
narrow n = fromIntegral (negate n)
{-# NOINLINE narrow #-}

pair :: Int -> (Int, Maybe Char)
pair n = if n > 0 then (7, Just 'x') else (8, Nothing)
{-# NOINLINE pair #-}

firstOf :: [Int] -> Maybe Int
firstOf [] = Nothing
firstOf (n : _) = Just $! n
{-# NOINLINE firstOf #-}

values :: Int -> IO ()
values n = do
  say . show $! tiny n
  say . show $! narrow n
  say . show $! pair n
  say . show $! firstOf [n]
{-# NOINLINE values #-}

inThread :: IO () -> IO ()
inThread action = do
  done <- newEmptyMVar
  _ <- forkIO (action `finally` putMVar done ())
  takeMVar done

main :: IO ()
main = do
  [mode] <- getArgs
  let three = length mode `min` 3
  case mode of
    "count" -> countDown three >>= print
    "migrate" -> inThread (migrate three >>= \n -> say (show (n * 2)))
    "values" -> values three
    "wait" -> do
      box <- newEmptyMVar
      waiter <- forkIO (waits box)
      let untilBlocked = threadStatus waiter >>= \status -> when (status == ThreadRunning) (yield >> untilBlocked)
      untilBlocked >> putMVar box 5 >> forever (threadDelay 100000)
    "throw" -> do
      recovers three >>= print
      _ <- try (evaluate (1 `div` (three - 3))) :: IO (Either ArithException Int)
      fails (three + 1) `finally` say "cleaned up" >>= print
    "stuck" -> newEmptyMVar >>= waits
    _ -> exitWith (ExitFailure 3)
