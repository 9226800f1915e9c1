-- One value with every part whose layout depends on the word size or the byte order.
module Main (main, everything) where

import qualified Data.ByteString as B
import Data.Int
import qualified Data.IntMap as IntMap
import qualified Data.IntSet as IntSet
import qualified Data.Text as T
import Data.Word
import Foreign
import Numeric.Natural
import System.IO

data Side = North | South deriving Show

everything =
  ( (-2 :: Int8, -300 :: Int16, -70000 :: Int32, -5000000000 :: Int64, minBound :: Int)
  , (200 :: Word8, 60000 :: Word16, 4000000000 :: Word32, 5000000000 :: Word64)
  , (-1.1 :: Float, 1e23 :: Double, 'c', nullPtr `plusPtr` 4660 :: Ptr (), [North, South])
  , (-7, -7 ^ 90 :: Integer, 5, 3 ^ 90 :: Natural)
  , (T.drop 1 (T.pack "text"), B.drop 1 (B.pack [1, 2, 200]))
  , (IntMap.fromList [(-1, ()), (0, ()), (9, ())], IntSet.fromList [-65, -1, 0, 31, 32, 63, 64])
  )

main :: IO ()
main = do
  print everything
  hFlush stdout
  poke nullPtr (0 :: Int)
