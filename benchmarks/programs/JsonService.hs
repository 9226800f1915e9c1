{-# LANGUAGE OverloadedStrings #-}

-- | A service that has cached so many decoded JSON orders. It times major collections of them, and aborts.
module Main (main) where

import Control.Concurrent.STM
import Control.Monad
import Data.Aeson
import qualified Data.HashMap.Strict as HashMap
import qualified Data.Text as T
import Foreign.StablePtr
import GHC.Stats
import System.Environment
import System.IO
import System.Mem

foreign import ccall unsafe "abort" abort :: IO ()

order :: Int -> Value
order n =
  object
    [ "id" .= n,
      "customer" .= object ["name" .= ("customer " ++ show (n `mod` 977)), "verified" .= even n],
      "items" .= [object ["sku" .= show (n * k), "price" .= (fromIntegral k / 4 :: Double)] | k <- [1 .. 1 + n `mod` 5]],
      "note" .= Null
    ]

main :: IO ()
main = do
  [orders] <- map read <$> getArgs
  cache <- newTVarIO HashMap.empty
  _ <- newStablePtr cache
  forM_ [1 .. orders] $ \n -> do
    Just value <- pure (decode (encode (order n)))
    atomically (modifyTVar' cache (HashMap.insert (T.pack (show n)) (value :: Value)))
  collections <- replicateM 5 (performMajorGC >> gc <$> getRTSStats)
  putStrLn (unwords [show (minimum (map gcdetails_cpu_ns collections)), show (gcdetails_live_bytes (last collections))])
  hFlush stdout
  abort
