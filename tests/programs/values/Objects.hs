{-# LANGUAGE CPP, ExistentialQuantification, MagicHash, UnboxedTuples #-}
-- Values that `show` cannot print, or not without evaluating them.
module Objects (objects, unevaluated, literal, add3) where

import Control.Concurrent
import Control.Exception
import Control.Monad
import Data.Array.Unboxed
import qualified Data.ByteString.Char8 as C
import qualified Data.ByteString.Lazy.Internal as BL
import Data.IORef
import Data.List (foldl')
import qualified Data.Map as Map
import qualified Data.Sequence as Seq
import qualified Data.Text as T
import qualified Data.Vector.Unboxed as U
import GHC.Conc
import GHC.Exts
import GHC.IO (IO (..), unIO)
import System.IO.Unsafe
import System.Mem.Weak

import Sample

data Item = Item Int# String Double#
data Count = Count Int#
data Tree = Leaf | Node Tree Tree
data Nest = Nest Nest | Core
data Side = North | South deriving (Eq, Ord, Ix)
data Held = forall a. Held a

-- Hides a value from the optimiser.
opaque :: a -> IO a
opaque value = newIORef value >>= readIORef
{-# NOINLINE opaque #-}

add3 :: Int -> Int -> Int -> Int
add3 a b c = a + b + c
{-# NOINLINE add3 #-}

unevaluated :: Int
unevaluated = length (show (product [1 .. 30 :: Integer]))
{-# NOINLINE unevaluated #-}

literal :: String
literal = "not unpacked yet"
{-# NOINLINE literal #-}

forced :: String -> a -> IO Sample
forced name value = evaluate value >>= named name

spine :: [a] -> IO [a]
spine items = foldr seq () items `seq` pure items

-- The runtime's own objects are not values, so they go in a box.
boxed :: String -> (State# RealWorld -> (# State# RealWorld, a #)) -> IO Sample
boxed name make = IO make >>= forced name

untilBlocked :: ThreadId -> IO ()
untilBlocked thread = threadStatus thread >>= \status -> when (status == ThreadRunning) (yield >> untilBlocked thread)

waiting :: MVar Int -> Int -> Int
waiting gate 0 = unsafePerformIO (readMVar gate)
waiting gate n = 1 + waiting gate (n - 1)
{-# NOINLINE waiting #-}

objects :: IO [Sample]
objects = do
  n <- opaque (1000 :: Int) >>= evaluate
  add <- opaque add3
  word <- opaque "word" >>= spine
  pair <- opaque (quotRem n 7)
  shared <- evaluate (Just n)
  gate <- newEmptyMVar
  let held = waiting gate n
      interrupted = waiting gate 3
  holder <- forkIO (void (evaluate held))
  labelThread holder "holder"
  victim <- forkIO (void (evaluate interrupted))
  mapM_ untilBlocked [holder, victim]
  killThread victim
  key <- newIORef 'k'
  dead <- mkWeakPtr n Nothing
  finalize dead
  million <- spine [1 .. n * n]
  let ring = 'a' : 'b' : ring
      lasso = n : loop
      loop = 1 : 2 : loop
      knot = Node knot Leaf
      later = map (+ n) [1 ..]
      doubled :: Int -> Tree
      doubled 0 = Leaf
      doubled k = let below = doubled (k - 1) in below `seq` Node below below
  _ <- spine (take 9 ring) >> spine (take 9 lasso) >> spine (take 2 later)
  sequence
    [ forced "unicode" =<< spine "naïve λ 日本 🙂"
    , forced "unicode-text" (T.drop 1 (T.pack "🙂naïve λ 日本 🙂"))
    , forced "unboxed" (case n of I# i -> Item i word 1.5##)
    , forced "one-word" (case n of I# i -> Count i)
    , named "static-word" (Count 7#)
    , named "nullary" South
    , forced "ring" ring
    , forced "lasso" lasso
    , forced "knot" knot
    , forced "shared" (shared, shared, n, n, word, word)
    , forced "doubled" (doubled (n `div` 10))
    , named "lazy-tail" later
    , forced "lazy-string" ('a' : 'b' : show n)
    , forced "lazy-field" (Just (add3 n n n))
    , forced "lazy-chunks" (BL.Chunk (C.pack word) (BL.packChars (show n)))
    , forced "lazy-seq" (fmap (+ n) (Seq.fromList [1 .. n `div` 50]))
    , named "million" million
    , forced "deep" (foldl' (\inner _ -> Nest inner) Core [1 .. 100 * n])
    , forced "big-map" (Map.fromList (zip (take (20 * n) million) (repeat ())))
    , forced "big-text" (T.replicate n (T.pack word))
    , forced "huge-integer" (-3 * 10 ^ (100 * n) :: Integer)
    , forced "enum-array" (listArray (North, South) word :: Array Side Char)
    , forced "unboxed-array" (listArray (1, 3) [n ..] :: UArray Int Int)
    , forced "unboxed-vector" (U.drop 1 (U.enumFromN n 3))
    , forced "exception" =<< evaluate . toException =<< evaluate DivideByZero
    , forced "newtype-exception" (toException (AssertionFailed word))
    , named "thunk" (add3 n 1 n)
    , named "caf" unevaluated
    , named "literal" literal
    , named "function" add3
    , named "closure" (\x -> add3 x x (length word))
    , forced "pap" (add n)
    , named "selector" (case pair of (_, second) -> second)
    , named "black-hole" held
    , named "ap-stack" interrupted
    , named "ioref" key
    , named "cyclic-ioref" =<< (newIORef undefined >>= \ref -> ref <$ writeIORef ref (Held ref))
    , named "mvar" =<< newMVar shared
    , named "empty-mvar" gate
    , named "tvar" =<< newTVarIO word
    , named "weak" =<< mkWeakIORef key (pure ())
    , named "dead-weak" dead
    , named "thread" holder
    , boxed "array#" $ \s -> case newArray# 3# n s of (# s', a #) -> (# s', Boxed a #)
    , boxed "small-array#" $ \s -> case newSmallArray# 2# word s of (# s', a #) -> (# s', Small a #)
    , boxed "bytecode" (bytecode False)
    , boxed "ap" (bytecode True)
#if __GLASGOW_HASKELL__ >= 906
    , forced "continuation" =<< continuation n
#endif
    ]

data Boxed a = Boxed (MutableArray# RealWorld a)
data Small a = Small (SmallMutableArray# RealWorld a)

-- A BCO of no arguments with an empty bitmap, or a thunk that would run it.
bytecode :: Bool -> State# RealWorld -> (# State# RealWorld, Held #)
bytecode suspended s0 =
  case newByteArray# 8# s0 of { (# s1, buffer #) ->
  case unsafeFreezeByteArray# buffer (writeIntArray# buffer 0# 0# s1) of { (# s2, zero #) ->
  case newArray# 0# () s2 of { (# s3, slots #) ->
  case unsafeFreezeArray# slots s3 of { (# s4, none #) ->
  case newBCO# zero zero none 0# zero s4 of { (# s5, bco #) ->
  if suspended
    then case mkApUpd0# bco of (# thunk #) -> (# s5, Held thunk #)
    else (# s5, Held bco #) }}}}}

#if __GLASGOW_HASKELL__ >= 906
-- The rest of a computation that has three additions left to do.
continuation :: Int -> IO Held
continuation n = do
  saved <- newIORef undefined
  _ <- IO $ \s -> case newPromptTag# s of
    (# s', tag #) ->
      let capture = IO (control0# tag (\k -> unIO (0 <$ writeIORef saved (Held k))))
      in prompt# tag (unIO (pending (n - 997) capture)) s'
  readIORef saved

pending :: Int -> IO Int -> IO Int
pending 0 action = action
pending n action = pending (n - 1) action >>= \result -> pure $! result + n
{-# NOINLINE pending #-}
#endif
