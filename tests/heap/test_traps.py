"""Answers that would be true, or nearly, and still mislead."""

import re
import shlex

import pytest

from tests.support import build, ipe_flags, make_core, session

from .zoo import PROGRAMS, rows


@pytest.fixture(scope="module")
def core():
    return make_core(build(PROGRAMS / "Traps.hs", flags=["-O", *ipe_flags()]))


@pytest.fixture(scope="module")
def gdb(core):
    with session("gdb", core) as opened:
        yield opened


def first_path(gdb, target):
    path = gdb.json(f"heap retainers {target} -n 1")["paths"][0]
    return path, [step["name"] for step in path["steps"]]


def test_the_path_that_holds_the_most_comes_first(gdb):
    path, names = first_path(gdb, "Item")
    assert "Main.Hoard" in names and path["share"] > 0.99
    path, names = first_path(gdb, "ARR_WORDS")
    assert "Main.Few" in names and path["share"] < 0.02 and path["bytes_share"] > 0.8
    assert "of the bytes" in gdb.text("heap retainers ARR_WORDS")


@pytest.mark.parametrize("by", ["constructor", "type", "site", "module"])
def test_retainers_takes_every_name_in_the_census(gdb, by):
    for row in gdb.json(f"heap census --by {by} -n 0")["rows"]:
        target = f"{row['name']}  {row['location']}" if row["location"] else row["name"]
        matches = gdb.json(f"heap retainers -n 1 {shlex.quote(target) if ' -' in target else target}")[
            "matches"
        ]
        # A closure type also stands for the thunks and functions that the census lists by name.
        assert matches == row["count"] or (
            matches > row["count"] and (row["name"].isupper() or by == "site")
        ), target


def test_the_census_names_thunks(gdb):
    assert rows(gdb.json("heap census"))["thunk in Main.main"]["count"] >= 2000


def test_dominators_fold_a_chain_and_mark_cuts(gdb):
    text = gdb.text("heap dominators")
    assert re.search(r"Main\.L1.*\n +through 9 more levels: Main\.L2 > .* > Main\.L10\n.*Main\.Hoard", text)
    assert re.search(r"49,001 .* Main\.Item", text) and "(200 have finished)" in text
    report = gdb.json("heap dominators -d 2 -n 1")
    (top,), rest = report["roots"], report["omitted"]
    assert top["retained_bytes"] + rest["retained_bytes"] == report["total_bytes"]
    assert top["children"][0]["omitted"] == {"entries": 1, "retained_bytes": top["retained_bytes"] - 2 * 16}
    assert "... 1 more" in gdb.text("heap dominators -d 2 -n 1")


def test_finished_threads_are_called_so(gdb):
    assert first_path(gdb, "TSO")[1][-1].startswith("finished thread ")


def test_a_chain_of_thunks_through_constructors(gdb):
    assert gdb.json("heap thunks")["rows"][0]["longest_chain"] == 2000


def test_a_stable_pointer_has_the_programs_number(gdb, core):
    assert first_path(gdb, "Needle")[0]["root"]["number"] == int(core.stdout.split()[0])


@pytest.mark.parametrize("command", ["closure", "where"])
def test_the_emptied_nursery_holds_nothing_live(gdb, core, command):
    dead, live = (gdb.text(f"{command} {address}") for address in core.stdout.split()[1:])
    assert "last collection emptied" in dead and "emptied" not in live and "Ghost" in live


def test_a_continuation_is_no_damage_and_holds_its_argument(gdb):
    assert gdb.json("heap verify")["problem_count"] == 0
    assert rows(gdb.json("heap census -n 0"))["Main.Passenger"]["count"] == 100
