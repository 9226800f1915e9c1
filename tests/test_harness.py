"""The harness itself: if it misreports, no other test means anything."""

import pytest

from tests.support import OTHER_DEBUGGERS, Live, build, debugger, ipe_flags, make_core, session

PROGRAM = """
{-# LANGUAGE TemplateHaskell #-}
import Control.Concurrent
import qualified Data.HashMap.Strict as HashMap
import qualified Data.Vector as Vector
import Foreign
import System.Environment
import System.IO

main :: IO ()
main = do
  args <- getArgs
  print (Vector.fromList args, HashMap.singleton 'a' $([| True |]))
  putStrLn "ready" >> hFlush stdout
  if args == ["hang"] then threadDelay 1000000000 else peek (nullPtr :: Ptr Int) >>= print
"""


def test_every_compiler_has_libraries_and_template_haskell(ghc):
    core = make_core(build(PROGRAM, ghc, ipe_flags(ghc)), ["a b"])
    assert core.stdout.startswith("""(["a b"],fromList [('a',True)])""")


@pytest.mark.parametrize("interface", ["gdb", "lldb", "gdb-live", "lldb-live"])
@pytest.mark.parametrize("how", ["crash", "gcore", "hang"])
def test_debuggers_report_output_and_failure_for_each_command(interface, how):
    core = make_core(build(PROGRAM, flags=ipe_flags()), [how], hang=how == "hang", gcore=how == "gcore")
    with session(interface, core, load=False) as opened:
        failure = opened.execute("nonsense")
        assert not failure.ok
        assert "nonsense" in failure.error
        assert "#0" in opened.execute("bt").text
        assert opened.python("print(6 * 7)") == "42\n"
        assert f'"{how}"' in opened.stdout
        with pytest.raises(AssertionError, match="ZeroDivisionError"):
            opened.python("1 / 0")


@pytest.mark.parametrize("interface", ["gdb", "lldb"])
def test_a_live_program_stops_at_a_symbol(interface):
    with session(
        interface, Live(build(PROGRAM, flags=ipe_flags()), stop_at="hs_init_ghc"), load=False
    ) as opened:
        assert "hs_init_ghc" in opened.execute("bt 1").text


@pytest.mark.slow
@pytest.mark.parametrize("name", OTHER_DEBUGGERS)
@pytest.mark.parametrize("how", ["", "-live"])
def test_other_debuggers_open_the_program_and_import_the_dependencies(name, how):
    tool, core = debugger(name), make_core(build(PROGRAM, flags=ipe_flags()), ["crash"])
    with session(tool.kind + how, core, debugger=tool, load=False) as opened:
        assert "#0" in opened.execute("bt").text
        assert opened.python("import numpy, ghc_common.target.zstd; print(numpy.arange(4).sum())") == "6\n"
