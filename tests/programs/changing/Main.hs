-- Changes what a process is made of, with a call of getppid after each change. At last its plugin crashes.
import Control.Concurrent (setNumCapabilities)
import Foreign.C
import System.Environment (getArgs)
import System.Mem (performMajorGC)

foreign import ccall safe "getppid" pause :: IO ()
foreign import ccall safe initLinker :: IO ()
foreign import ccall safe loadObj :: CString -> IO ()
foreign import ccall safe resolveObjs :: IO ()

main :: IO ()
main = do
  [plugin] <- getArgs
  mapM_ (>> pause) [initLinker, setNumCapabilities 3, withCString plugin loadObj, performMajorGC]
  resolveObjs
