{-# LANGUAGE CPP, MagicHash, UnboxedTuples #-}
-- Ordinary allocating work that never ends, to be stopped anywhere.
-- A function named levelN_... is only ever called from a lower or equal level, and never in tail position by main.
-- It keeps a roster of its threads in C memory, and prints where.
module Main (main) where

import Control.Concurrent
import Control.Exception
import Control.Monad
import Data.IORef
import qualified Data.Map.Strict as Map
import Foreign (FunPtr, Int64, Ptr, callocBytes, peekElemOff, pokeElemOff)
import Foreign.C
import GHC.Conc
import GHC.Exts
import GHC.IO (IO (..), unIO, unsafePerformIO)
import System.Environment
import System.IO
import System.Mem

#if !defined(INTERPRETED)
foreign import ccall unsafe "churn" churnUnsafe :: CLong -> IO CLong
foreign import ccall safe "churn" churnSafe :: CLong -> IO CLong
foreign import ccall safe "apply" apply :: FunPtr (CLong -> IO CLong) -> CLong -> IO CLong
foreign import ccall "wrapper" wrap :: (CLong -> IO CLong) -> IO (FunPtr (CLong -> IO CLong))
#endif

-- By a thread's id, modulo 1024: that id while it surely runs, and its negation once it has surely finished.
roster :: Ptr Int64
roster = unsafePerformIO (callocBytes (8 * 1024))
{-# NOINLINE roster #-}

enter :: (Int64 -> Int64) -> ThreadId -> IO ()
enter entry thread = do
  let number = read (last (words (show thread)))
      slot = fromIntegral number `mod` 1024
  old <- peekElemOff roster slot
  when (old <= 0 || old == number) (pokeElemOff roster slot (entry number))

enrolled :: IO () -> IO ()
enrolled = bracket_ (myThreadId >>= enter id) (myThreadId >>= enter (const 0))

noteIfFinished :: ThreadId -> IO ()
noteIfFinished thread = do
  status <- threadStatus thread
  when (status `elem` [ThreadFinished, ThreadDied]) (enter negate thread)

level4_text :: Int -> Int
level4_text n = length (show (toInteger n ^ (9 :: Int))) + 1
{-# NOINLINE level4_text #-}

level3_tree :: Int -> Int
level3_tree n = Map.size (Map.fromList [(k * 7919 `mod` 1009, level4_text k) | k <- [n .. n + 40]]) + 1
{-# NOINLINE level3_tree #-}

level2_deep :: Int -> Int -> Int
level2_deep 0 n = level3_tree n + 1
level2_deep depth n = level2_deep (depth - 1) n * 3 + level4_text depth
{-# NOINLINE level2_deep #-}

level2_lazy :: Int -> Int
level2_lazy n = last (scanl (\total k -> total + level4_text k) 0 (reverse [1 .. 300 + n `mod` 2000])) + 1
{-# NOINLINE level2_lazy #-}

level2_many :: Int -> Int -> Int -> Int -> Int -> Int -> Int -> Int -> Int
level2_many a b c d e f g h = level4_text a + level4_text (b + c) * d + level4_text (e + f) * g + h
{-# NOINLINE level2_many #-}

level1_pure :: Int -> IO ()
level1_pure n = do
  _ <- evaluate (level2_deep (n * 37 `mod` 3000) n)
  _ <- evaluate (level2_lazy n)
  forM_ [1 .. 200] $ \k -> evaluate (level2_many k n 3 4 5 6 7 k)
{-# NOINLINE level1_pure #-}

level1_shared :: MVar Int -> TVar Int -> Int -> IO ()
level1_shared lock counter n = do
  modifyMVar_ lock (\total -> yield >> evaluate (level2_deep 20 total))
  atomically ((readTVar counter >>= \k -> when (odd k) retry) `orElse` (writeTVar counter $! level3_tree n))
  _ <- try (evaluate (level2_deep 30 (throw Overflow))) :: IO (Either ArithException Int)
  victim <- forkIO (enrolled (level1_pure n))
  yield >> killThread victim >> yield >> noteIfFinished victim
{-# NOINLINE level1_shared #-}

-- The collector finds these threads deadlocked, and wakes them.
level1_deadlock :: Int -> IO ()
level1_deadlock n = do
  let doomed wait = forkIO (enrolled (wait `catch` \(SomeException _) -> void (evaluate (level4_text n))))
  replicateM_ 4 (doomed (newEmptyMVar >>= takeMVar) >> doomed (atomically retry))
  yield >> performMajorGC >> yield
{-# NOINLINE level1_deadlock #-}

-- Keeps a continuation, applied to an argument, across collections. Then resumes it.
level1_continuation :: Int -> IO ()
#if __GLASGOW_HASKELL__ >= 906 && !defined(INTERPRETED)
level1_continuation n = do
  slot <- newIORef (pure ())
  let save k = unIO (writeIORef slot $! IO (k (unIO (void (evaluate (level3_tree n))))))
      body tag = IO (control0# tag save) >> void (evaluate (level2_deep 10 n))
  IO (\s -> case newPromptTag# s of (# s', tag #) -> prompt# tag (unIO (body tag)) s')
  _ <- evaluate (level2_deep 100 n)
  join (readIORef slot)
#else
level1_continuation = void . evaluate . level2_deep 100
#endif
{-# NOINLINE level1_continuation #-}

#if !defined(INTERPRETED)
level1_foreign :: FunPtr (CLong -> IO CLong) -> Int -> IO ()
level1_foreign callback n = do
  a <- churnUnsafe (fromIntegral n)
  b <- churnSafe a
  c <- apply callback b
  void (evaluate (level4_text (fromIntegral c)))
{-# NOINLINE level1_foreign #-}
#endif

level0_loop :: (Int -> IO ()) -> IO ()
level0_loop work = do
  count <- newIORef 0
  forever (modifyIORef' count (+ 1) >> readIORef count >>= work)
{-# NOINLINE level0_loop #-}

main :: IO ()
main = print roster >> hFlush stdout >> enrolled start

start :: IO ()
start = do
  modes <- getArgs
  -- Old data, which gives a major collection something to mark and to move.
  ballast <- newIORef $! Map.fromList [(k, k) | k <- [1 .. 3000 :: Int]]
  putStrLn "ready" >> hFlush stdout
  own : others <- concat <$> mapM workers modes
  mapM_ (forkIO . enrolled . level0_loop) others
  level0_loop own `finally` (readIORef ballast >>= print)

workers :: String -> IO [Int -> IO ()]
workers "pure" = pure [level1_pure]
workers "shared" = replicate 7 <$> (level1_shared <$> newMVar 0 <*> newTVarIO 0)
workers "deadlock" = pure [level1_deadlock]
workers "continuation" = pure [level1_continuation]
#if !defined(INTERPRETED)
workers "foreign" = do
  callback <- wrap (\n -> enrolled (void (evaluate (level2_deep 5 (fromIntegral n `mod` 100)))) >> pure n)
  pure [level1_foreign callback]
#endif
