{-# LANGUAGE ExistentialQuantification #-}
module Sample (Sample (..), agreeing, named, describe) where

import Control.Exception
import Data.List (intercalate)
import Foreign
import GHC.Exts.Heap

-- A name, what `show` gives if that is the answer wanted, and the value.
data Sample = forall a. Sample String String a

agreeing :: Show a => String -> a -> IO Sample
agreeing name value = do
  let text = show value
  _ <- evaluate (length text)
  pure (Sample name text value)
{-# NOINLINE agreeing #-}

named :: String -> a -> IO Sample
named name value = pure (Sample name "" value)

-- Name, stable pointer, `show`, and ghc-heap's closure type, constructor, pointer count and raw words.
describe :: Sample -> Ptr () -> IO ()
describe (Sample name text value) root = do
  closure <- getClosureData value
  let index = ptrToWordPtr root
      details = case closure of
        ConstrClosure _ pointers raw _ home constructor ->
          [home ++ "." ++ constructor, show (length pointers), show raw]
        FunClosure _ pointers raw -> ["", show (length pointers), show raw]
        ThunkClosure _ pointers raw -> ["", show (length pointers), show raw]
        _ -> ["", "", ""]
  putStrLn (intercalate "\t" ([name, show (toInteger index), text, show (tipe (info closure))] ++ details))
