-- Misuses of a C++ library. modes.json gives the true causes.
import Control.Concurrent
import Foreign.C
import System.Environment

foreign import ccall safe "canvas_open" open :: IO ()
foreign import ccall safe "canvas_draw" draw :: CInt -> IO ()
foreign import ccall safe "canvas_load" load :: CInt -> IO ()

main :: IO ()
main = do
  [mode] <- getArgs
  open
  case mode of
    "unbound" -> forkIO (draw 1) >> threadDelay 60000000
    "standard" -> load 0
    "own" -> load 1
    _ -> load 2
  putStrLn "survived"
