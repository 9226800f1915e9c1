{-# LANGUAGE LinearTypes, MagicHash, UnboxedTuples #-}
-- Each function is kept whole, and GHC inlines or floats something inside it. The innermost one crashes.
module Main (main, chosen) where

import Control.Concurrent
import Control.Exception
import Data.IORef
import Foreign
import GHC.Exts
import GHC.IO
import System.Environment

data Account = Account {owner :: String, balance :: Int}

open :: Ptr Int -> Account
open cell = Account "me" $! unsafeDupablePerformIO (peek cell)
{-# OPAQUE open #-}

settle :: (Ptr Int -> Account) -> Int
settle find = balance (find nullPtr) * 2
{-# OPAQUE settle #-}

total :: [Int] -> Int
total amounts = sum amounts + 1
{-# OPAQUE total #-}

twice :: (Int -> Int) -> Int -> Int
twice f n = case f n of 0 -> 1; m -> m + m
{-# INLINE twice #-}

audit :: (Int -> Int) -> Int
audit f = twice f 3 - 5
{-# OPAQUE audit #-}

repeated :: Int -> (Int -> Int) -> Int -> Int
repeated count f = go
  where
    go n | n >= count = f n
         | otherwise = 1 + go (n + 1)
{-# OPAQUE repeated #-}

nested :: IO a -> IO a
nested = uninterruptibleMask_ . handle (\NonTermination -> undefined) . mask_ . handle (\StackOverflow -> undefined)
  . interruptible . handle (\Overflow -> undefined) . mask_ . handle (\Underflow -> undefined)
{-# OPAQUE nested #-}

serve :: Chan Int -> IO Int
serve requests = nested (readChan requests) >>= \n -> pure $! n + 1
{-# OPAQUE serve #-}

capture :: IO (IO () -> IO ())
capture = do
  slot <- newIORef undefined
  let body tag = IO (control0# tag (\k -> unIO (writeIORef slot (unsafeCoerce# k)))) >> putStrLn "resumed"
  IO (\s -> case newPromptTag# s of (# s', tag #) -> prompt# tag (unIO (body tag)) s')
  readIORef slot
{-# OPAQUE capture #-}

pick :: Int -> a %1 -> a
pick _ x = x
{-# OPAQUE pick #-}

chosen :: (Maybe Integer, Either String Double, [Maybe Ordering], Either Bool Integer)
  %1 -> (Maybe Integer, Either String Double, [Maybe Ordering], Either Bool Integer)
chosen = if length (show [1 .. 10 :: Int]) > 3 then pick 1 else pick 2
{-# OPAQUE chosen #-}

main :: IO ()
main = do
  _ <- newStablePtr chosen
  requests <- newChan
  _ <- forkIO (serve requests >>= print)
  yield
  resume <- capture
  count <- length <$> getArgs
  print $! repeated (count + 1) (\_ -> audit (\n -> total [n, settle open])) 0
  resume (writeChan requests 1)
