{-# LANGUAGE MagicHash, UnboxedTuples #-}
module Plugin (start, probe) where

import GHC.Exts
import GHC.IO (IO (..))

probe :: Addr# -> State# RealWorld -> (# State# RealWorld, Int# #)
probe address s = readIntOffAddr# address 0# s
{-# NOINLINE probe #-}

start :: IO Int
start = IO $ \s -> case probe nullAddr# s of (# s', n #) -> (# s', I# (n +# 1#) #)
