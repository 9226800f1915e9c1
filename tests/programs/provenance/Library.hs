module Library (Shape (..), scaled) where

data Shape = Square Int | Circle Int

scaled :: Int -> Int -> Shape
scaled factor size = Square (factor * size + length (show size))
{-# NOINLINE scaled #-}
