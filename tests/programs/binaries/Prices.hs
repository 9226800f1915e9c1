module Prices (basket) where

import Foreign
import System.IO.Unsafe (unsafePerformIO)

{-# NOINLINE fetch #-}
fetch :: Int -> Int
fetch item = unsafePerformIO (peekByteOff nullPtr item)

{-# NOINLINE price #-}
price :: Int -> Maybe Int
price item = Just (fetch item * 2)

{-# NOINLINE basket #-}
basket :: [Int] -> Maybe Int
basket items = sum <$> mapM price items
