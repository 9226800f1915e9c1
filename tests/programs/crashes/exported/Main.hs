module Library where

import Foreign
import Foreign.C

foreign export ccall "library_total" total :: Ptr CInt -> IO CInt

total :: Ptr CInt -> IO CInt
total cell = (* 2) <$> peek cell
