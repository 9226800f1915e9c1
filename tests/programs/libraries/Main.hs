{-# LANGUAGE DataKinds, OverloadedStrings #-}
-- What services hold. Each line that it prints is a stable pointer and what should be shown for it.
module Main (main) where

import Control.Concurrent
import Control.Concurrent.Async
import Control.Concurrent.STM
import Control.Exception
import Control.Exception.Annotation
import Control.Monad
import Data.Aeson
import Data.Fixed
import qualified Data.HashSet as HashSet
import Data.Ratio
import Data.Scientific
import Data.Time
import Data.UUID.Types (UUID, fromWords)
import qualified Data.Vector.Storable as S
import qualified Data.Vector.Unboxed as U
import Foreign hiding (void)
import Foreign.C.Types
import GHC.Stack
import System.IO
import System.Mem

data Event = Event {at :: !UTCTime, day :: Day, took :: !NominalDiffTime, price :: Centi, key :: {-# UNPACK #-} !UUID}
  deriving Show
data Amounts = Amounts [Scientific] [Fixed 250] (Maybe Pico) [Day] [UTCTime] !CInt deriving Show
data Samples = Samples
  { levels :: !(U.Vector Int16)
  , weights :: {-# UNPACK #-} !(S.Vector Double)
  , pairs :: U.Vector (Char, Bool)
  , codes :: S.Vector CInt
  , tags :: HashSet.HashSet Int
  }
  deriving Show
newtype Task = Task Int
newtype Seats = Seats Int deriving (Show, Eq, Ord, Enum, Num, Real, Integral)
data Share = Share (Ratio Seats) Char deriving Show
data Queues = Queues !(TQueue Task) (TBQueue Int) !(Chan String)
data Cause = Cause SomeException

instance ExceptionAnnotation Cause where
  displayExceptionAnnotation _ = "cause"

foreign import ccall unsafe "abort" abort :: IO ()

expect :: String -> a -> IO ()
expect text value = do
  _ <- evaluate (length text)
  root <- evaluate value >>= newStablePtr
  putStrLn (show (toInteger (ptrToWordPtr (castStablePtrToPtr root))) ++ "\t" ++ text)

agree :: Show a => a -> IO ()
agree value = expect (show value) value

here :: HasCallStack => CallStack
here = callStack

main :: IO ()
main = do
  let moment = UTCTime (fromGregorian 2024 2 29) 3723.05
      days = [fromGregorian y 12 31 | y <- [-400, 0, 1, 1858, 12345]]
      moments = [UTCTime (fromGregorian 2016 12 31) t | t <- [0, 86399.999999999999, 86400.5]]
  agree (Event moment (utctDay moment) (-1.5) (-0.05) (fromWords 1 0xdeadbeef 3 0xffffffff))
  agree (Amounts [0, -2.5, 1e7, 0.09, 1234567, scientific 10 400] [1.004, -3] (Just (-1e-12)) days moments (-4))
  agree (decode "{\"b\": [1, -2.5, null], \"a\": {\"c\": true, \"d\": \"x\"}, \"e\": {}}" :: Maybe Value)
  agree $ Samples (U.drop 1 (U.fromList [9, -1, 2])) (S.drop 1 (S.fromList [0, 0.5, -1e9]))
    (U.fromList [('a', True), ('b', False)]) (S.fromList [-7]) (HashSet.fromList [1, 2, 3])
  file <- openFile "/dev/null" ReadMode
  agree (file, stdout)
  agree (Share (2 % 6) 's')
  agree here
  agree (freezeCallStack (freezeCallStack here))

  queues@(Queues tasks bounded chan) <- Queues <$> newTQueueIO <*> newTBQueueIO 8 <*> newChan
  atomically $ mapM_ (writeTQueue tasks) [Task 1, Task 2, Task 3] >> mapM_ (writeTBQueue bounded) [4, 5]
  _ <- atomically (readTQueue tasks >> peekTQueue tasks >> writeTQueue tasks (Task 4))
  atomically (flushTQueue tasks) >>= \held -> length held `seq` atomically (mapM_ (writeTQueue tasks) held)
  forM_ ["gone", "", "b"] (\text -> length text `seq` writeChan chan text) >> void (readChan chan)
  expect "Queues <TQueue [Task 2,Task 3,Task 4]> <TBQueue [4,5] of at most 8> <Chan [\"\",\"b\"]>" queues

  done <- async (pure 'k')
  busy <- async (threadDelay maxBound)
  _ <- wait done
  let title job = "<Async of thread " ++ drop 9 (show (asyncThreadId job))
  expect (title done ++ ", finished with (Right 'k')>") done
  expect (title busy ++ ", running>") busy

  inner <- evaluate (toException Overflow)
  outer <- evaluate (addExceptionContext (Cause inner) (toException DivideByZero))
  _ <- evaluate (length (displayException outer)) >> evaluate (someExceptionContext outer)
  expect "SomeException DivideByZero <with ExceptionContext [Cause (SomeException Overflow)]>" outer
  performMajorGC >> hFlush stdout >> abort
