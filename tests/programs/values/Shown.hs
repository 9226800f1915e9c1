-- Values that must print exactly as `show` prints them.
module Shown (shown) where

import Data.Array
import Data.Bits
import qualified Data.ByteString as B
import qualified Data.ByteString.Char8 as C
import qualified Data.ByteString.Lazy as BL
import qualified Data.ByteString.Short as S
import Data.Complex
import qualified Data.HashMap.Strict as HashMap
import Data.Hashable
import Data.Int
import qualified Data.IntMap as IntMap
import qualified Data.IntSet as IntSet
import Data.List.NonEmpty (NonEmpty (..))
import qualified Data.Map as Map
import Data.Ratio
import qualified Data.Sequence as Seq
import qualified Data.Set as Set
import qualified Data.Text as T
import qualified Data.Text.Lazy as TL
import qualified Data.Vector as V
import Data.Word
import Foreign.Ptr
import GHC.Float
import Numeric.Natural

import qualified Namesakes as N
import Sample

data Colour = Red | Green | Blue deriving (Show, Eq, Ord, Enum, Ix)
data Expr = Lit Int | Neg Expr | Expr :*: Expr | (:^) Expr Expr Expr | Hole deriving Show
data Clash = Clash Int deriving (Show, Eq)

instance Hashable Clash where
  hashWithSalt _ (Clash n) = n `mod` 3

-- SplitMix64.
randoms :: Word64 -> [Word64]
randoms seed = map mix (iterate (+ 0x9e3779b97f4a7c15) seed)
  where
    mix = step 31 1 . step 27 0x94d049bb133111eb . step 30 0xbf58476d1ce4e5b9
    step by factor z = (z `xor` shiftR z by) * factor

expr :: Int -> Word64 -> Expr
expr depth seed = case (if depth == 0 then a `mod` 2 else a `mod` 7) of
  0 -> Hole
  1 -> Lit (fromIntegral b `rem` 100)
  2 -> Neg (below b)
  3 -> (:^) (below b) (below c) (below d)
  _ -> below b :*: below c
  where
    a : b : c : d : _ = randoms seed
    below = expr (depth - 1)

random :: Word64 -> [IO Sample]
random seed =
  [ "doubles" =: map castWord64ToDouble stream
  , "floats" =: map (castWord32ToFloat . fromIntegral) stream
  , "decimals" =: [fromIntegral (n `rem` 1000) * 10 ^^ (n `rem` 25) :: Double | n <- ints]
  , "integers" =: [Just (toInteger n ^ (1 + n `mod` 9)) | n <- ints]
  , "string" =: '.' : ascii
  , "text" =: T.drop 3 (T.pack ascii)
  , "bytes" =: B.drop 3 (B.pack (map fromIntegral stream))
  , "map" =: Map.fromList (zip ints (map Just small))
  , "set" =: Set.fromList small
  , "intmap" =: IntMap.fromList (zip (ints ++ small) ascii)
  , "intset" =: IntSet.fromList (ints ++ small)
  , "seq" =: foldl (\s n -> if even n then s Seq.|> n else n Seq.<| s) Seq.empty small
  , "hashmap" =: HashMap.fromList (zip ints small)
  , "expr" =: expr 5 seed
  ]
  where
    infix 0 =:
    name =: value = agreeing (name ++ "-" ++ show seed) value
    stream = take (fromIntegral (seed * seed * 3)) (randoms (seed * 1000003))
    ints = map fromIntegral stream :: [Int]
    small = map (`rem` 300) ints
    ascii = map (toEnum . (`mod` 128)) ints

shown :: IO [Sample]
shown = sequence $ concatMap random [1 .. 8] ++
  [ agreeing "int" (minBound :: Int, maxBound :: Int, Just (-1 :: Int), maxBound :: Word)
  , agreeing "sized" (-128 :: Int8, -300 :: Int16, minBound :: Int32, minBound :: Int64)
  , agreeing "unsigned" (200 :: Word8, maxBound :: Word16, maxBound :: Word32, maxBound :: Word64)
  , agreeing "double" (map Just [0, -0, 1 / 0, -1 / 0, 1e23, 5e-324, 0.1, 0.09, 9999999, 1e7 :: Double])
  , agreeing "powers" [encodeFloat 1 n :: Double | n <- [-1074, -1067 .. 1023]]
  , agreeing "float" [1.1, 16777216, 1e-45, 3.4028235e38, 0 / 0 :: Float]
  , agreeing "integer" [0, -1, 2 ^ 63, -2 ^ 63 - 1 :: Integer]
  , agreeing "long-integer" (Just (-7 ^ 6000 :: Integer))
  , agreeing "natural" [0, 2 ^ 64 - 1, 2 ^ 200 :: Natural]
  , agreeing "ratio" (Just (-3 % 4 :: Rational), 1 % 2 :: Ratio Int)
  , agreeing "complex" (Just ((-1.5) :+ 2 :: Complex Double))
  , agreeing "pointer" (nullPtr `plusPtr` 4660 :: Ptr ())
  , agreeing "chars" ('a', '\'', '"', '\n', '\DEL', '\0', '\133', '\xd800', '\\')
  , agreeing "escapes" "\SO\&H \133\&7 \"q\" 'q' \\ \ESC[0m \x202e"
  , agreeing "enumerations" ((), True, Nothing :: Maybe (), [] :: [()], [LT ..], [Red ..], Left Hole :: Either Expr ())
  , agreeing "nested" [[1], [], [-2, 3 :: Int]]
  , agreeing "non-empty" (Just (-1 :| [2 :: Int]), ('a' :| "bc") :| [])
  , agreeing "text" (T.empty, T.take 5 (T.drop 6 (T.pack "hello world again")))
  , agreeing "lazy-text" (TL.empty, TL.fromChunks (map T.pack ["ab", "\SO", "Hc"]))
  , agreeing "bytes" (B.empty, C.take 5 (C.drop 6 (C.pack "hello world again")))
  , agreeing "lazy-bytes" (BL.empty, BL.fromChunks [B.drop 1 (B.pack [0, 200]), C.pack "1", B.pack [255]])
  , agreeing "short-bytes" (S.toShort (C.pack "short\200"))
  , agreeing "empty" (Map.empty :: Map.Map () (), Set.empty :: Set.Set (), IntMap.empty :: IntMap.IntMap ())
  , agreeing "also-empty" (Just IntSet.empty, Seq.empty :: Seq.Seq (), HashMap.empty :: HashMap.HashMap () ())
  , agreeing "map-of-maps" (Map.singleton "k" (Just (Map.singleton 'a' (Set.singleton Blue))))
  , agreeing "collisions" (HashMap.fromList [(Clash n, ()) | n <- [1 .. 9]])
  , agreeing "full-hashmap" (HashMap.fromList [(n, ()) | n <- [0 .. 63 :: Int]])
  , agreeing "array" (Just (listArray (-1, 1 :: Int) "abc"))
  , agreeing "matrix" (listArray ((0, 'a'), (1 :: Int, 'c')) [1 :: Int ..])
  , agreeing "empty-array" (listArray (1, 0 :: Int) "")
  , agreeing "vector" (Just (V.slice 2 3 (V.fromList [1 .. 9 :: Int])), V.empty :: V.Vector ())
  , agreeing "namesakes" (N.Bin 'k' 'v' N.Tip N.Tip, N.Text 'a', N.Chunk 'a' N.Empty, 'a' N.:| 'b', N.IS 'c')
  ]
