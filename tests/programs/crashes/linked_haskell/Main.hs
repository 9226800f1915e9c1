{-# LANGUAGE MagicHash, UnboxedTuples #-}
module Main (main) where

import Foreign.C
import GHC.Exts
import System.Environment (getArgs)
import System.IO (hPrint, stderr)

foreign import ccall safe "initLinker" initLinker :: IO ()
foreign import ccall safe "loadObj" loadObj :: CString -> IO CLong
foreign import ccall safe "resolveObjs" resolveObjs :: IO CLong
foreign import ccall safe "lookupSymbol" lookupSymbol :: CString -> IO (Ptr ())

main :: IO ()
main = do
  [path] <- getArgs
  initLinker
  1 <- withCString path loadObj
  1 <- resolveObjs
  Ptr address <- withCString "Plugin_start_closure" lookupSymbol
  hPrint stderr (Ptr address)
  case addrToAny# address of (# start #) -> (start :: IO Int) >>= print
