-- Builds values of every kind, prints a line about each, and crashes with all of them in place.
module Main (main) where

import Control.Monad
import Foreign
import System.IO
import System.Mem

import Objects (objects)
import Sample
import Shown (shown)

main :: IO ()
main = do
  hSetEncoding stdout utf8
  samples <- (++) <$> shown <*> objects
  roots <- forM samples $ \(Sample _ _ value) -> castStablePtrToPtr <$> newStablePtr value
  performMajorGC
  forM_ (zip samples roots) $ \(sample, root) -> describe sample root
  hFlush stdout
  poke nullPtr (0 :: Int)
