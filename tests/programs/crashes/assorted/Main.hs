{-# LANGUAGE MagicHash, UnboxedTuples, BangPatterns #-}
{-# OPTIONS_GHC -fno-worker-wrapper -fno-full-laziness #-}
-- One way to crash for each argument. modes.json gives the true causes.
module Main where

import Control.Concurrent
import Control.Exception (evaluate)
import Control.Monad
import Data.IORef
import Foreign hiding (void)
import Foreign.C
import GHC.Conc (labelThread)
import GHC.Exts
import GHC.IO (IO (..))
import GHC.MVar (MVar (..))
import System.Environment
import System.Mem (performMajorGC)
import System.Mem.StableName
import System.Posix.Signals
import Unsafe.Coerce (unsafeCoerce)

type Step = CInt -> IO CInt

foreign import ccall "wrapper" wrapStep :: Step -> IO (FunPtr Step)
foreign import ccall safe "dynamic" callStep :: FunPtr Step -> Step
foreign import ccall safe "relay" relay :: FunPtr Step -> Step
foreign import ccall safe "store_total" storeTotal :: Ptr CInt -> IO ()
foreign import ccall unsafe "strlen" strlen :: CString -> IO CSize
foreign import ccall unsafe "check_port" checkPort :: CInt -> IO ()
foreign import ccall safe "give_up" giveUp :: IO ()
foreign import ccall unsafe "unreachable_state" unreachableState :: IO ()
foreign import ccall unsafe "average" average :: CInt -> CInt -> IO CInt
foreign import ccall unsafe "parse_value" parseValue :: CLong -> IO CLong
foreign import ccall safe "copy_name" copyName :: CInt -> IO CInt
foreign import ccall safe "run_worker" runWorker :: IO ()
foreign import ccall unsafe "released_page" releasedPage :: IO (Ptr Int64)
foreign import ccall unsafe "shrunk_file" shrunkFile :: IO (Ptr Int64)
foreign import ccall unsafe "limit_stack" limitStack :: IO ()
foreign import ccall unsafe "report_bug" reportBug :: CInt -> IO ()
foreign import ccall unsafe "set_field" setField :: StablePtr a -> Word -> IO ()
foreign import ccall unsafe "spoil_header" spoilHeader :: StablePtr a -> IO ()
foreign import ccall unsafe "wipe_header" wipeHeader :: StablePtr a -> IO ()
foreign import ccall unsafe "stack_address" stackAddress :: IO CUInt
foreign import ccall safe "huge_frame" hugeFrame :: IO CInt
foreign import ccall safe "lose_return" loseReturn :: IO ()
foreign import ccall safe "run_deep_worker" runDeepWorker :: IO ()
foreign import ccall unsafe "lose_table" loseTable :: IO ()
foreign import ccall safe "halt" halt :: IO ()
foreign import ccall unsafe "&release_session" releaseSession :: FinalizerPtr ()
foreign import ccall safe "install_handler" installHandler' :: IO ()
foreign import ccall safe "remember" remember :: CString -> IO ()
foreign import ccall unsafe "check_invariant" checkInvariant :: CInt -> IO ()

data Account = Account String [Int]
data Bytes = Bytes (MutableByteArray# RealWorld)
data Cell = Cell Any

readSensor :: Ptr Int64 -> IO ()
readSensor p = peekByteOff p 16 >>= \x -> print (x :: Int64)
{-# NOINLINE readSensor #-}

writeSensor :: Ptr Int64 -> IO ()
writeSensor p = poke p 1 >> putStrLn "written"
{-# NOINLINE writeSensor #-}

forge :: Int -> Cell
forge (I# n) = case addrToAny# (int2Addr# n) of (# value #) -> Cell value
{-# NOINLINE forge #-}

untagged :: a -> Cell
untagged x = case anyToAddr# x realWorld# of (# _, a #) -> forge (I# (andI# (addr2Int# a) -8#))
{-# NOINLINE untagged #-}

force :: Cell -> IO ()
force (Cell value) = print (length (unsafeCoerce value :: [Int]))
{-# NOINLINE force #-}

apply :: Cell -> IO ()
apply (Cell f) = print ((unsafeCoerce f :: Int -> Int -> Int) 1 2 + 1)
{-# NOINLINE apply #-}

share :: Int -> Int -> Int
share (I# a) (I# b) = I# (quotInt# a b)
{-# NOINLINE share #-}

newBytes :: Int -> IO Bytes
newBytes (I# n) = IO $ \s -> case newByteArray# n s of (# s', b #) -> (# s', Bytes b #)
{-# NOINLINE newBytes #-}

writeSlot :: Bytes -> Int -> Int -> IO ()
writeSlot (Bytes b) (I# i) (I# x) = IO $ \s -> (# writeIntArray# b i x s, () #)
{-# NOINLINE writeSlot #-}

openAccount :: Int -> IO Account
openAccount n = do
  let !owner = "secret-" ++ show n
  _ <- evaluate (length owner)
  pure $! Account owner [n]
{-# NOINLINE openAccount #-}

collect :: IO ()
collect = performMajorGC >> performMajorGC >> putStrLn "collected"
{-# NOINLINE collect #-}

descend :: IORef (FunPtr Step) -> IO () -> Step
descend self bottom n = do
  next <- readIORef self
  if n == 0 then 0 <$ bottom else (+ 1) <$!> relay next (n - 1)
{-# NOINLINE descend #-}

nest :: CInt -> IO () -> IO ()
nest depth bottom = do
  self <- newIORef nullFunPtr
  step <- wrapStep (descend self bottom)
  writeIORef self step
  relay step depth >>= print
{-# NOINLINE nest #-}

useStable :: StablePtr [Int] -> IO ()
useStable p = deRefStablePtr p >>= print . sum
{-# NOINLINE useStable #-}

crash :: String -> Int -> IO ()
crash mode n = case mode of
  "null-read" -> readSensor nullPtr
  "null-write" -> writeSensor nullPtr
  "unmapped" -> releasedPage >>= readSensor
  "shrunk-file" -> shrunkFile >>= readSensor
  "read-only" -> writeSensor (Ptr "constant"#)
  "wild-pointer" -> readSensor (nullPtr `plusPtr` 0x4141414141414141)
  "wild-index" -> newBytes 64 >>= \b -> writeSlot b (2 ^ (30 :: Int)) 1
  "small-integer" -> force (forge 48)
  "small-tagged" -> force (forge 42)
  "divide" -> print (share 10 (n - n))
  "forked" -> forkIO (readSensor nullPtr) >> threadDelay 60000000
  "safe-null" -> storeTotal nullPtr
  "libc-null" -> strlen nullPtr >>= print
  "assert" -> checkPort 70000
  "abort" -> giveUp
  "trap" -> unreachableState
  "c-divide" -> average 10 0 >>= print
  "mutual-recursion" -> limitStack >> parseValue (fromIntegral n) >>= print
  "callback-recursion" -> limitStack >> nest 1000000 (pure ())
  "smash" -> copyName 200 >>= print
  "c-thread" -> runWorker
  "nested" -> nest (fromIntegral n) (storeTotal nullPtr)
  "null-funptr" -> relay nullFunPtr 1 >>= print
  "null-dynamic" -> callStep nullFunPtr 1 >>= print
  "freed-funptr" -> do
    step <- wrapStep (pure . (+ 1))
    freeHaskellFunPtr step
    relay step 1 >>= print
  "freed-stableptr" -> do
    p <- newStablePtr [n]
    freeStablePtr p
    useStable p
  "finalizer" -> newForeignPtr releaseSession (nullPtr `plusPtr` 8) >> collect
  "apply" -> openAccount n >>= apply . Cell . unsafeCoerce
  "enter-mvar" -> newMVar n >>= \(MVar m) -> force (unsafeCoerce (Boxed m))
  "barf" -> reportBug 7
  "overrun" -> do
    [bytes, next] <- mapM newBytes [16, 16]
    forM_ [0 .. 2] $ \i -> writeSlot bytes i 0x1111111111111110
    collect
    mapM_ (\b -> writeSlot b 0 0) [bytes, next]
  "bad-field" -> openAccount n >>= newStablePtr >>= \p -> setField p 0xdead0000 >> collect
  "strange-type" -> openAccount n >>= newStablePtr >>= \p -> spoilHeader p >> collect
  "overrun-unasked" -> do
    [bytes, next] <- mapM newBytes [16, 16]
    writeSlot bytes 2 1000
    print (length (show (product [1 .. 30000 + toInteger n])))
    mapM_ (\b -> writeSlot b 0 0) [bytes, next]
  "header" -> openAccount n >>= \a -> newStablePtr a >>= wipeHeader >> force (untagged a)
  "bad-free" -> callocBytes 400 >>= \p -> newForeignPtr finalizerFree (p `plusPtr` 8) >> collect
  "truncated" -> stackAddress >>= \p -> readSensor (nullPtr `plusPtr` fromIntegral p)
  "huge-frame" -> limitStack >> hugeFrame >>= print
  "lost-return" -> loseReturn
  "thread-overflow" -> runDeepWorker
  "stable-name" -> case forge 0xdead0000 of Cell value -> makeStableName value >>= print . hashStableName
  "lost-table" -> loseTable >> collect
  "null-finalizer" -> newForeignPtr nullFunPtr nullPtr >>= finalizeForeignPtr
  "text-overrun" -> do
    [bytes, next] <- mapM newBytes [16, 16]
    writeSlot bytes 2 0x2d327265746e7568 -- "hunter2-"
    collect
    mapM_ (\b -> writeSlot b 0 0) [bytes, next]
  "short-text" -> myThreadId >>= (`labelThread` "client 10.1.2.3:4567") >> withCString "ZqSecretHunter" remember
  "text-callback" -> relay (castPtrToFunPtr (nullPtr `plusPtr` 0x7265746e7548)) 1 >>= print
  "debug-trap" -> checkInvariant 0
  "halt" -> halt
  "raise" -> raiseSignal sigSEGV
  "handler" -> installHandler' >> readSensor nullPtr
  _ -> fail "no such mode"
{-# NOINLINE crash #-}

data Boxed a = Boxed (MVar# RealWorld a)

main :: IO ()
main = do
  mode : rest <- getArgs
  crash mode (case rest of [] -> 2; n : _ -> read n)
  putStrLn "survived"
