-- Exceptions that libraries pass on. Functions named `origin...` throw first, and `decoy...` what is handled.
module Main (main) where

import Control.Concurrent
import Control.Concurrent.Async
import Control.Exception
import Control.Monad
import System.Environment
import Test.Hspec
import Test.Tasty
import Test.Tasty.HUnit

data Closed = Closed deriving (Show)
instance Exception Closed

originHead, originClosed, decoyHead :: Int -> IO ()
originHead n = evaluate (head (drop n [1, 2, 3 :: Int])) >>= print >> putStrLn "origin"
originClosed n = close n >> putStrLn "closed"
decoyHead n = evaluate (head (drop n [4, 5 :: Int])) >>= print >> putStrLn "decoy"
{-# NOINLINE originHead #-}
{-# NOINLINE originClosed #-}
{-# NOINLINE decoyHead #-}

close :: Int -> IO ()
close n = when (n > 0) (throwIO Closed)
{-# NOINLINE close #-}

main :: IO ()
main = do
  [mode] <- getArgs
  let n = length mode
      forever' = threadDelay 60000000
  withArgs [] $ case mode of
    "wait" -> withAsync (originHead n) $ \job -> do
      _ <- waitCatch job
      _ <- try (decoyHead n) :: IO (Either ErrorCall ())
      wait job
    "wait-constant" -> withAsync (originClosed n) wait
    "link" -> async (originHead n) >>= link >> forever'
    "map-concurrently" -> mapConcurrently_ (\k -> if k == 3 then originClosed n else forever') [1 .. 5 :: Int]
    "hspec" -> hspec (forM_ ["a", "b"] (\name -> it name (originHead n)) >> it "passes" (n `shouldBe` n))
    _ -> defaultMain (testGroup "all" [testCase name (originHead n) | name <- ["a", "b"]])
