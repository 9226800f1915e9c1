"""Real Windows programs, running under wine and read as files."""

import re
import shutil

import pytest

from tests.support import Core, check_output, session

from .cross import LLVM, multiarch_gdb
from .foreign import Wine, elm_for_windows, haskell_dll, object_loader

pytestmark = pytest.mark.slow
NORMAL_DUMP, FULL_DUMP = 0, 2


@pytest.fixture(scope="module")
def elm(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wine")
    with Wine(folder).running(elm_for_windows(), ["init"], "[Y/n]") as wine:
        yield wine
    shutil.rmtree(folder)


def check_waiting_for_input(opened):
    runtime = opened.json("runtime")
    assert (runtime["version"], runtime["platform"]) == ("9.12.4", "x86_64-windows")
    threads = opened.json("threads")["threads"]
    assert "IOManagerThread" in [thread["label"] for thread in threads]
    assert all(thread["stack"]["complete"] for thread in threads)
    assert "foreign call" in threads[-1]["status"]
    # It is in getLine, so a frame holds the standard input's buffer.
    assert "ReadBuffer" in opened.text(f"stack --full --thread {threads[-1]['id']}")
    counts = {row["name"]: row["count"] for row in opened.json("heap census --limit 0")["rows"]}
    assert counts["TSO"] >= len(threads)
    assert opened.json("heap verify")["problem_count"] == 0


def test_stacks_only_dump_is_called_that(elm):
    with session("lldb", Core(elm.dump("small.dmp", NORMAL_DUMP), elm_for_windows())) as opened:
        assert re.search("not the Haskell heap.*procdump -ma", opened.run("threads").error)


def test_full_dump(elm):
    with session("lldb", Core(elm.dump("full.dmp", FULL_DUMP), elm_for_windows())) as opened:
        check_waiting_for_input(opened)


def test_live_through_gdbserver(elm):
    with elm.gdbserver() as address, session("gdb", elm_for_windows(), debugger=multiarch_gdb()) as opened:
        assert opened.execute(f"target remote {address}").ok
        check_waiting_for_input(opened)


@pytest.mark.parametrize("kind", ["gdb", "lldb"])
def test_symbols_and_static_closures_of_a_dll(kind):
    library = haskell_dll()
    symbols = check_output([LLVM / "llvm-nm", library])
    with session(kind, library, debugger=multiarch_gdb() if kind == "gdb" else None) as opened:
        assert opened.json("runtime")["version"] == "9.4.8"
        table = opened.json("info GHC.Base.map")
        assert opened.text("closure GHC.Types.True").splitlines()[0] == "True"
    assert (table["closure_type"], table["arity"], table["name"]) == ("FUN_STATIC", 2, "map")
    assert int(re.search(r"(\w+) T base_GHCziBase_map_info\n", symbols)[1], 16) == int(table["info"], 16)


def test_a_crash_in_an_initializer_that_the_linker_runs(tmp_path):
    program = object_loader(tmp_path)
    setup = ["set sysroot /", "set target-file-system-kind dos-based", f"set solib-search-path {tmp_path}"]
    with (
        Wine(tmp_path).gdbserver(program) as address,
        session("gdb", program, debugger=multiarch_gdb(), setup=setup) as opened,
    ):
        assert opened.execute(f"target remote {address}").ok
        assert opened.execute("continue").ok
        report, text = opened.json("triage"), opened.text("triage")
        (loaded,) = opened.json("mappings")["objects"]
    shutil.rmtree(tmp_path)
    assert "within the 2 GB" in text
    assert loaded["path"] == "plugin.o"
    assert report["verdict"]["kind"] == "linker-initializer"
    for words in ("initializer plugin.o+", "cut to 32 bits", "argument 1 (rcx)", "ocRunInit_PEi386"):
        assert words in text
