-- Prices are read lazily, so the null pointer is followed long after, and far from, the line that made it.
module Main (main) where

import Foreign (Ptr, new, nullPtr, peek)
import System.IO.Unsafe (unsafeDupablePerformIO)

data Item = Item {name :: String, quantity :: Int, cents :: Int}

fetch :: Ptr Int -> Int
fetch cell = unsafeDupablePerformIO (peek cell)

price :: String -> Int -> Ptr Int -> Item
price label count cell = Item label count (count * fetch cell)

basket :: [Item] -> (Int, Int)
basket items = (length items, sum (map cents items))

receipt :: (Int, Int) -> String
receipt (count, total) = show count ++ " items, " ++ show (total + 499) ++ " cents with postage"

main :: IO ()
main = do
  tea <- new 350
  putStrLn (receipt (basket [price "tea" 2 tea, price "scones" 6 nullPtr]))
