module Library () where

import Data.Maybe (fromMaybe)
import Prices (basket)

foreign export ccall total :: Int -> IO Int

total :: Int -> IO Int
total count = pure $! fromMaybe 0 (basket [1 .. count])
