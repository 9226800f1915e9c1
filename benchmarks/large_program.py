"""A large real program: the GHC library linked in, and half a million IPE entries."""

from pathlib import Path

from tests.support import DEFAULT_GHC, Core, build, check_output, ipe_flags, make_core
from tests.support.provision import once

_MODULES = 50
_MAIN = """
module Main (main) where

import Control.Concurrent
import Control.Exception (evaluate)
import Control.Monad
import qualified Data.Map.Strict as Map
import Data.IORef
import Foreign (newStablePtr, nullPtr, peek)
import qualified GHC
import System.Environment
import System.IO
import Tree
IMPORTS

descend :: IO Int -> Int -> IO Int
descend bottom 0 = bottom
descend bottom n = descend bottom (n - 1) >>= \\r -> pure $! r + n
{-# NOINLINE descend #-}

main :: IO ()
main = do
  [threads, keys] <- map read <$> getArgs
  when (threads < 0) $ GHC.runGhc Nothing (GHC.load GHC.LoadAllTargets >> pure ())
  gate <- newEmptyMVar
  _ <- newStablePtr gate
  replicateM_ threads (forkIO (descend (takeMVar gate) 4 >>= print) >> yield)
  table <- evaluate (Map.fromList [(key, Just key) | key <- [1 .. keys]]) >>= newIORef
  _ <- newStablePtr (table, [TABLES :: [Tree]])
  descend (peek nullPtr) 10 >>= print
"""


def large_program() -> Path:
    names = [f"Table{number}" for number in range(_MODULES)]
    # Each use of a constructor gets an info table, a symbol and an IPE entry of its own.
    trees = "".join(f"t{number} = {'Node Leaf (' * 50}Leaf{')' * 50}\n" for number in range(200))
    table = f"table = [{', '.join(f't{number}' for number in range(200))}]\n"
    sources = {f"{name}.hs": f"module {name} (table) where\nimport Tree\n{table}{trees}" for name in names}
    sources["Tree.hs"] = "module Tree where\ndata Tree = Node Tree Tree | Leaf\n"
    main = _MAIN.replace("IMPORTS", "\n".join(f"import qualified {name}" for name in names))
    sources["Main.hs"] = main.replace("TABLES", ", ".join(f"{name}.table" for name in names))
    exe = build(sources, DEFAULT_GHC, ["-package", "ghc", "-threaded", *ipe_flags(DEFAULT_GHC)])
    # The generated modules leave half a million labels on one string, over which lldb takes minutes.
    strip = ["strip", "--wildcard", "--strip-symbol=i*_str", exe, "-o"]
    return (
        once(f"builds/{exe.parent.name}-tidy", lambda folder: check_output([*strip, folder / "prog"]))
        / "prog"
    )


def large_core(scale: float = 10) -> Core:
    """1 is 10,000 threads and five million closures."""
    # The map has three closures for each key. A large old generation keeps the program's own start short.
    return make_core(
        large_program(), [int(10_000 * scale), int(5_000_000 * scale / 3), "+RTS", "-A64m", "-F8"]
    )
