{-# LANGUAGE CPP #-}
-- Prints GHC's own decoding of its stack, then crashes with that stack intact: prog HOW
module Main (main) where

import Control.Exception
import Control.Monad
import Foreign hiding (void)
import Foreign.C
import GHC.Conc
import System.Environment
import System.IO
import System.IO.Unsafe (unsafePerformIO)
#if __GLASGOW_HASKELL__ >= 906
import GHC.Stack.CloneStack
#endif

foreign import ccall unsafe "crash" crashUnsafely :: IO CInt
foreign import ccall safe "crash" crashSafely :: IO CInt
foreign import ccall unsafe "crash_in_handler" crashInHandler :: IO CInt
foreign import ccall safe "call" call :: FunPtr (IO CInt) -> IO CInt
foreign import ccall "wrapper" wrap :: IO CInt -> IO (FunPtr (IO CInt))

report :: IO ()
#if __GLASGOW_HASKELL__ >= 906
report = cloneMyStack >>= decode >>= mapM_ (putStrLn . srcLoc) >> hFlush stdout
#else
report = hFlush stdout
#endif
{-# NOINLINE report #-}

readNull :: IO CInt
readNull = peek nullPtr
{-# NOINLINE readNull #-}

bottom :: String -> IO Int
bottom how = do
  report
  result <- case how of
    "haskell" -> readNull
    "unsafe" -> crashUnsafely
    "safe" -> crashSafely
    "handler" -> crashInHandler
    _ -> wrap (readNull >>= evaluate . (+ 1)) >>= call
  pure $! fromIntegral result
{-# NOINLINE bottom #-}

data Box = Box Int

lazily :: String -> Box
lazily how = Box (unsafePerformIO (bottom how) + 1) -- the thunk
{-# NOINLINE lazily #-}

open :: Box -> Int
open (Box value) = value + 1
{-# NOINLINE open #-}

ping, pong :: Int -> String -> IO Int
ping 0 how = evaluate (open (id' lazily how))
ping n how = pong (n - 1) how >>= \r -> pure $! r + n
pong n how = ping (n - 1) how >>= \r -> pure $! r * 3
{-# NOINLINE ping #-}
{-# NOINLINE pong #-}

id' :: a -> a
id' x = x
{-# NOINLINE id' #-}

-- More live words than a small bitmap can describe.
wide :: Ptr Int -> IO Int -> IO Int
wide p action = do
#define TEN(x) x/**/0 <- peek p; x/**/1 <- peek p; x/**/2 <- peek p; x/**/3 <- peek p; x/**/4 <- peek p; x/**/5 <- peek p; x/**/6 <- peek p; x/**/7 <- peek p; x/**/8 <- peek p; x/**/9 <- peek p
#define USE(x) poke p x/**/0; poke p x/**/1; poke p x/**/2; poke p x/**/3; poke p x/**/4; poke p x/**/5; poke p x/**/6; poke p x/**/7; poke p x/**/8; poke p x/**/9
  TEN(a); TEN(b); TEN(c); TEN(d); TEN(e); TEN(f); TEN(g)
  r <- action
  USE(a); USE(b); USE(c); USE(d); USE(e); USE(f); USE(g)
  pure r
{-# NOINLINE wide #-}

holding :: Maybe Bool -> IO Int -> IO Int
holding kept action = action >>= \r -> print kept >> pure r
{-# NOINLINE holding #-}

main :: IO ()
main = do
  [how] <- getArgs
  cell <- new 4242
  let work = (holding $! id' (Just True)) (wide cell (ping 6000 how))
      transaction = (unsafeIOToSTM work `orElse` pure 0) `catchSTM` \e -> pure (length (show (e :: SomeException)))
  -- A callback cannot run inside a transaction.
  result <- (if how == "callback" then work else atomically transaction) `catch` \Overflow -> pure 0
  print result
