-- Prices are read lazily, so the null pointer is followed long after, and far from, the line that made it.
module Main (main) where

import Foreign (Ptr, new, nullPtr, peek)
import System.IO.Unsafe (unsafeDupablePerformIO)

data Item = Item {label :: String, cents :: Int}

data Basket = Basket {size :: Int, total :: Int}

fetch :: Ptr Int -> Int
fetch cell = unsafeDupablePerformIO (peek cell)

price :: String -> Int -> Ptr Int -> Item
price name count cell = Item name (count * fetch cell)

basket :: [Item] -> Basket
basket items = Basket (length items) (sum (map cents items))

receipt :: Basket -> [Int]
receipt goods = [size goods, total goods + 499]

main :: IO ()
main = do
  tea <- new 350
  print $! maximum (receipt (basket [price "tea" 2 tea, price "scones" 6 nullPtr]))

-- Kept apart, as they would be in the modules of a larger program.
{-# OPAQUE fetch #-}
{-# OPAQUE price #-}
{-# OPAQUE basket #-}
{-# OPAQUE receipt #-}
