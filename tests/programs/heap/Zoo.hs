{-# LANGUAGE BangPatterns, MagicHash, UnboxedTuples #-}

-- | A heap with a known number of marker objects behind each sort of root, and ways to damage it.
module Main (main, table) where

import Control.Concurrent
import Control.Exception
import Control.Monad
import Data.IORef
import qualified Data.Map.Strict as Map
import Foreign hiding (void)
import GHC.Conc
import GHC.Exts
import GHC.IO (IO (..))
import GHC.IOArray
import GHC.Stats
import System.Environment
import System.IO
import System.Mem
import System.Mem.Weak

foreign import ccall unsafe "abort" abort :: IO ()

data ByStable = ByStable !Int
data ByCaf = ByCaf !Int
data ByThread = ByThread !Int
data ByOldChunk = ByOldChunk !Int
data ByArray = ByArray !Int
data ByPap = ByPap !Int
data ByLiveKey = ByLiveKey !Int
data ByDeadKey = ByDeadKey !Int
data Garbage = Garbage !Int
data Last = Last Int
data Shared = Shared [Int]
data Owner = Owner [Int] Shared
data Chain = Link Chain | End Last
data Holder = Holder Victim
data Victim = First !Int | Second !Int
data Bytes = Bytes ByteArray#
data Small = Small ByteArray#
data Odd = Int :</ Int

{-# NOINLINE many #-}
many :: (Int -> a) -> Int -> [a]
many make count = go count []
  where
    go 0 rest = rest
    go n rest = let !item = make (n + 1000) in go (n - 1) (item : rest)

{-# NOINLINE table #-}
table :: [ByCaf]
table = many ByCaf 110

{-# NOINLINE use #-}
use :: a -> IO ()
use value = IO (\s -> (# touch# value s, () #))

keep :: a -> IO ()
keep value = evaluate value >>= void . newStablePtr

{-# NOINLINE descend #-}
descend :: IO () -> Int -> IO Int
descend wait 0 = 0 <$ wait
descend wait n = descend wait (n - 1) >>= \depth -> pure $! depth + 1

{-# NOINLINE three #-}
three :: Double -> [ByPap] -> Int -> Int
three scale items n = round scale + length items + n

{-# NOINLINE apply #-}
apply :: (a -> b -> c) -> a -> b -> IO c
apply function a b = evaluate (function a b)

{-# NOINLINE pile #-}
pile :: IORef Int -> Int -> IO ()
pile total n = modifyIORef total (+ n)

filled :: Bool -> Int -> Int -> (ByteArray# -> a) -> IO a
filled pinned (I# size) (I# byte) wrap = IO $ \s ->
  case (if pinned then newPinnedByteArray# size s else newByteArray# size s) of
    (# s1, array #) -> case unsafeFreezeByteArray# array (setByteArray# array 0# size byte s1) of
      (# s2, frozen #) -> let !value = wrap frozen in (# s2, value #)

compacted :: a -> IO a
compacted value = IO (\s -> case compactNew# 4096## s of (# s1, region #) -> compactAdd# region value s1)

addressOf :: a -> IO (Ptr Word)
addressOf !value = IO (\s -> case anyToAddr# value s of (# s1, address #) -> (# s1, Ptr address #))

untagged :: Ptr Word -> Ptr Word
untagged pointer = wordPtrToPtr (ptrToWordPtr pointer .&. negate (fromIntegral (sizeOf pointer)))

populate :: Int -> IO ()
populate n = do
  gate <- newEmptyMVar
  keep gate
  keep (many ByStable (100 * n))
  _ <- evaluate (length table)
  worker <- forkIO (evaluate (many ByThread (120 * n)) >>= \items -> readMVar gate >> use items)
  labelThread worker "worker"
  _ <- forkIO (evaluate (many ByOldChunk (130 * n)) >>= \items -> descend (readMVar gate) 20000 >> use items)
  array <- newIOArray (0, 14000 * n) (ByArray 0)
  forM_ [1 .. 140 * n] $ \index -> writeIOArray array (index * 100) $! ByArray index
  keep array
  evaluate (many ByPap (150 * n)) >>= apply three 1.5 >>= keep
  flag <- newTVarIO False
  keep flag
  _ <- forkIO (atomically (readTVar flag >>= (`unless` retry)))
  key <- newIORef ()
  keep key
  evaluate (many ByLiveKey (170 * n)) >>= \items -> void (mkWeakIORef key (use items))
  keep (iterate' (50000 * n) (End (Last n)))
  shared <- Shared <$> evaluate (many id (2000 * n))
  forM_ [3000, 1000] $ \count -> evaluate (many id (count * n)) >>= \own -> keep (Owner own shared)
  total <- newIORef 0
  mapM_ (pile total) [1 .. 5000 * n]
  keep total
  forM_ [1 .. 30] $ \index -> filled False 200 (65 + fromEnum (index > (20 :: Int))) Bytes >>= keep
  forM_ [1 .. 40] $ \index -> keep (copied index (replicate n '<' ++ "/script> a secret"))
  forM_ [1 .. 2000] $ \index -> filled True 240 index Small >>= when (index `mod` 40 == 0) . keep
  keep (many (\x -> x :</ x) (5 * n))
  replicateM_ 10 yield
  where
    iterate' 0 chain = chain
    iterate' count !chain = iterate' (count - 1 :: Int) (Link chain)

{-# NOINLINE copied #-}
copied :: Int -> String -> String
copied salt = foldr (\character !rest -> salt `seq` character `seq` character : rest) []

-- | Leaves garbage in both generations, and a weak pointer whose key has just died.
litter :: Int -> IO ()
litter n = do
  old <- evaluate (many Garbage (500 * n)) >>= newStablePtr
  performMajorGC >> performMajorGC
  freeStablePtr old
  young <- evaluate (many Garbage (500 * n))
  evaluate (many ByDeadKey (180 * n)) >>= \items -> mkWeak young items Nothing >>= keep
  keep (many ByStable n)
  yield

damage :: String -> Int -> IO ()
damage how n = do
  stable <- evaluate (First n) >>= \victim -> newStablePtr (Holder victim)
  array <- newIOArray (0, 999 :: Int) (Second n)
  keep array
  performMajorGC >> performMajorGC
  holder@(Holder victim) <- deRefStablePtr stable
  field <- (`advancePtr` 1) . untagged <$> addressOf holder
  young <- evaluate (Second (n + 1)) >>= addressOf
  let point = poke field . fromIntegral . ptrToWordPtr
  case how of
    "header" -> addressOf victim >>= \address -> poke (untagged address) 0x4141414141414140
    "tag" -> peek field >>= poke field . (+ 1)
    "wild" -> poke field 0x10000
    "stale" -> point (young `plusPtr` 0x20000)
    "unrecorded" -> point young
    _ -> do
      when (how == "card") (writeIOArray array 0 $! Second (n + 2))
      elements <- evaluate array >>= addressOf >>= \box -> untagged . castPtr <$> peekElemOff (castPtr (untagged box) :: Ptr (Ptr ())) 3
      pokeElemOff elements (3 + 900) (fromIntegral (ptrToWordPtr young))

-- | Keeps every part of the runtime busy, for ever.
churn :: IO ()
churn = do
  state <- newIORef Map.empty
  channel <- newChan
  counter <- newTVarIO [0 :: Int]
  array <- newIOArray (0, 999) []
  _ <- forkIO . forever $ readChan channel >>= \n -> atomically (readTVar counter >>= \old -> writeTVar counter $! many (+ n) (length old `mod` 9 + 1))
  forM_ [1 :: Int ..] $ \n -> do
    modifyIORef' state (Map.insert (n * 7919 `mod` 3001) (show n))
    writeIOArray array (n * 31 `mod` 1000) (many id 3)
    writeChan channel n
    when (n `mod` 50 == 0) $ do
      done <- newEmptyMVar
      child <- forkFinally (descend yield 3000 >> evaluate (foldr (+) n [1 .. 500]) >>= use) (const (putMVar done ()))
      yield >> when (n `mod` 100 == 0) (killThread child)
      bytes <- filled True (n `mod` 5000) n Bytes
      _ <- mkWeakPtr bytes (Just (use n))
      readIORef state >>= evaluate . sum . fmap length >> takeMVar done

main :: IO ()
main = do
  mode : rest <- getArgs
  let n = if null rest then 1 else read (head rest)
  when (mode == "churn") churn
  populate n
  case mode of
    "collected" -> do
      compacted (many id (3000 * n)) >>= keep
      replicateM_ 2 (performMajorGC >> yield)
      getRTSStats >>= print . gcdetails_live_bytes . gc >> hFlush stdout
      performMajorGC
    "littered" -> litter n
    _ -> damage mode n
  abort
  print (length table)
