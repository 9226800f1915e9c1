"""`ghc ipe`, `ghc info` and addresses by name on real programs, against `whereFrom`."""

import pytest

from ghc_common.binary.closure_types import ClosureType
from tests.support import REPO, build, ipe_flags, make_core, session

FOLDER = REPO / "tests/programs/provenance"
KEYS = ("table_name", "closure_type", "type", "label", "module", "file", "span")


def stopped(mode, ghc="9.10.3"):
    # With so large a nursery nothing moves, so the printed addresses hold.
    return make_core(build(FOLDER, ghc, ["-O", *ipe_flags(ghc)]), [mode, "+RTS", "-A8m"])


def rows(core):
    return [line.split("\t") for line in core.stdout.splitlines()]


@pytest.mark.parametrize("mode", ["quiet", "ask"])
@pytest.mark.parametrize("version", ["9.10.3", "9.6.6"])
def test_entries_are_those_of_where_from(version, mode):
    expected = [
        [name, ClosureType(int(kind)).name if kind.isdigit() else kind, *rest]
        for _, name, kind, *rest in rows(stopped("ask", version))
    ]
    assert len(expected) == 7
    with session("gdb", stopped(mode, version)) as opened:
        for (address, *_), oracle in zip(rows(stopped(mode, version)), expected):
            (entry,) = opened.json(f"ipe {address}")["entries"]
            assert [entry[key] for key in KEYS] == oracle
        assert ("scan" in opened.json("runtime")["found_by"]["IPE"]) == (mode == "ask")


def test_searches_names_and_tables(core_interface):
    core = stopped("quiet")
    with session(core_interface, core) as opened:
        by_line = opened.json("ipe Library.hs:6")["entries"]
        assert {entry["label"] for entry in by_line} == {"scaled"}
        assert {entry["module"] for entry in opened.json("ipe Library --limit 0")["entries"]} == {"Library"}
        assert opened.json("ipe Library.scaled")["total"] >= len(by_line) > 1

        tagged = int(rows(core)[0][0], 16) | 1
        for spelling in (hex(tagged), hex(tagged).upper(), tagged, f"{tagged - 8:#x} + 8"):
            shape = opened.json(f"info {spelling}")
            assert (shape["constructor"], shape["tag"], shape["pointers"]) == ("Library.Square", 0, 1)
        function = opened.json("info Library.scaled")
        assert (function["closure_type"], function["arity"], function["argument_words"]) == (
            "FUN_STATIC",
            2,
            "PP",
        )
        assert opened.json(f"info {function['info']}") == function
        assert int(opened.json("closure Main.adder")["address"], 16) == int(rows(core)[4][0], 16) & ~7


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("info 0", "neither an info pointer nor a closure"),
        ("info 0x10", "not mapped"),
        ("info 0x1ffffffffffffffff", "address space"),
        ("info Main.nothing", "no top-level closure"),
        ("ipe Nowhere.hs:3", "no provenance matches"),
        ("ipe stg_upd_frame_info", "has no provenance"),
        ("ipe n_capabilities", "neither"),
    ],
)
def test_bad_addresses_get_one_sentence(command, cause):
    with session("cli", stopped("quiet")) as opened:
        result = opened.run(command)
    assert result.status == 2
    assert cause in result.error
    assert result.error.count("\n") == 1
