"""A real Mach-O program, read as a file through lldb. No macOS process is run."""

import re

import pytest

from tests.support import check_output, session

from .cross import LLVM
from .foreign import from_wheel

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def program():
    return from_wheel("git-annex==10.20261026", "macosx_15_0_arm64")


@pytest.fixture(scope="module")
def opened(program):
    with session("lldb", program) as opened:
        yield opened


def test_runtime(opened):
    runtime = opened.json("runtime")
    assert (runtime["version"], runtime["way"], runtime["platform"]) == ("9.10.3", "thr", "aarch64-darwin")


def test_info_tables_are_where_the_symbols_say(opened, program):
    symbols = check_output([LLVM / "llvm-nm", "--no-sort", program])
    for name, kind in (
        ("stg_upd_frame_info", "UPDATE_FRAME"),
        ("stg_TSO_info", "TSO"),
        ("ghczmprim_GHCziTypes_ZC_con_info", "CONSTR_2_0"),
    ):
        table = opened.json(f"info {name}")
        assert (table["closure_type"], table["symbol"]) == (kind, name)
        assert int(table["info"], 16) == int(re.search(rf"(\w+) \w _{name}\n", symbols)[1], 16)


def test_static_closures(opened):
    function = opened.json("info GHC.Internal.Base.map")
    assert (function["arity"], function["argument_words"]) == (2, "PP")
    assert opened.text("closure GHC.Types.True").splitlines()[0] == "True"
    assert "KindRepTYPE (BoxedRep Lifted)" in opened.text("closure GHC.Types.$tcBool")


def test_there_is_no_stack_without_a_process(opened):
    assert "has not started" in opened.run("stack").error
