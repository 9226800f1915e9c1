"""`ghc step`, `ghc next` and `ghc finish`, against the order of the program's source and its output."""

from itertools import groupby

import pytest

from tests.support import REPO, Live, build, debugger, ipe_flags, make_core, session

from .program import executable, tool

FOLDER = REPO / "tests/programs/stepping"
BOTH = [tool("gdb"), tool("lldb"), tool("gdb-18"), tool("lldb-22")]


def program(*flags, ghc="9.10.3"):
    return build(FOLDER, ghc, ["-O", "-threaded", *ipe_flags(ghc), *flags])


def line_of(text):
    lines = (FOLDER / "Main.hs").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def started(name, mode, exe=None):
    live = Live(exe or program(), (mode,), stop_at="main")
    return session(name.partition("-")[0], live, debugger=debugger(name))


def run_to(opened, name, function):
    opened.text(f"break Main.{function}")
    opened.execute("continue")
    assert opened.execute("delete" if "gdb" in name else "breakpoint delete -f").ok


def place(report):
    return report["end"], report["frame"]["name"], report["source"]["line"]


def walk_through_count_down(opened, name):
    run_to(opened, name, "countDown")
    assert place(opened.json("step")) == ("entered", "say", line_of("say text"))
    assert place(opened.json("finish")) == ("returned", "countDown", line_of('say "before"'))
    # The calls below return to these same instructions, and each collects garbage.
    assert place(opened.json("next")) == ("returned", "countDown", line_of("below <- countDown"))
    assert [frame["name"] for frame in opened.json("stack")["frames"]].count("countDown") == 1
    assert f'{line_of('say "after"'):<8}  say "after"\n' in opened.text("next")
    finished = opened.json("finish")
    assert (finished["frame"]["name"], finished["value"]) == ("main", "106")


@pytest.mark.parametrize("name", BOTH)
def test_steps_follow_the_source_over_recursion_and_collections(name):
    with started(name, "count") as opened:
        walk_through_count_down(opened, name)
        ends = [opened.json("next")["end"] for _ in range(2)]
        assert ends == ["entered", "ended"]
        assert "has ended" in opened.run("next").error


@pytest.mark.slow
@pytest.mark.parametrize(
    ("ghc", "flags"), [("9.6.6", ()), ("9.10.3", ("-dynamic", "-fPIE", "-pie")), ("9.10.3", ("-g",))], ids=str
)
def test_other_builds(ghc, flags):
    with started("gdb", "count", program(*flags, ghc=ghc)) as gdb:
        walk_through_count_down(gdb, "gdb")


@pytest.mark.parametrize("name", BOTH)
def test_a_thread_is_followed_to_another_os_thread(name):
    selected = {
        "gdb": "gdb.selected_thread().num",
        "lldb": "debugger.GetSelectedTarget().process.selected_thread.id",
    }
    with started(name, "migrate") as opened:
        run_to(opened, name, "migrate")
        thread = opened.json("stack")["thread"]["id"]
        before = opened.python(f"print({selected[name.partition('-')[0]]})")
        finished = opened.json("finish")
        assert (finished["thread"]["id"], finished["frame"]["name"], finished["value"]) == (
            thread,
            "main",
            "4",
        )
        assert opened.python(f"print({selected[name.partition('-')[0]]})") != before


@pytest.mark.parametrize("name", [tool("gdb"), tool("gdb-18")])
def test_gdbs_own_finish_follows_it_too(name):
    with started(name, "migrate") as gdb:
        run_to(gdb, name, "migrate")
        said = gdb.execute("finish").text
        assert "on another OS thread" in said
        assert f"Haskell: Main.main at Main.hs:{line_of('inThread (migrate')}" in said
        assert "exited normally" in gdb.execute("continue").text


@pytest.mark.parametrize("name", BOTH)
def test_values_are_read_from_the_registers_that_their_types_say(name):
    with started(name, "values") as opened:
        values = []
        for function in ("tiny", "narrow", "pair", "firstOf"):
            run_to(opened, name, function)
            values.append(opened.json("finish")["value"])
        opened.execute("continue")
        tiny, narrow, pair, first = opened.stdout.splitlines()
        assert values == [tiny, narrow, f"(# {pair[1:-1].replace(',', ', ')} #)", first]


@pytest.mark.parametrize("name", BOTH)
def test_a_step_ends_at_a_wait_and_goes_on_after_it(name):
    with started(name, "wait") as opened:
        run_to(opened, name, "waits")
        assert "is blocked on an MVar, in Main.waits" in opened.text("next")
        assert place(opened.json("next"))[:2] == ("returned", "waits")


@pytest.mark.parametrize("name", BOTH)
def test_only_a_throw_that_leaves_the_code_ends_a_step(name):
    with started(name, "throw") as opened:
        run_to(opened, name, "recovers")
        assert opened.json("finish")["value"] == "31"
        run_to(opened, name, "fails")
        report = opened.json("finish")
        assert (report["end"], report["exception"]["type"]) == ("threw", "Refusal")


def test_the_users_breakpoint_ends_a_step_and_ours_are_gone():
    with started("gdb", "count") as gdb:
        run_to(gdb, "gdb", "countDown")
        gdb.text("break Main.say")
        said = gdb.text("finish")
        assert "Haskell: Main.say" in said
        assert "stopped for another reason" in said
        assert "StgReturn" not in gdb.execute("maint info breakpoints").text


def test_what_cannot_be_stepped_says_why():
    with session("gdb", make_core(executable(), ["3"], env={"CRASH": "1"})) as gdb:
        assert "no running program" in gdb.run("next").error
    with started(
        "gdb", "count", build(REPO / "tests/programs/names", flags=["-O", "-fexpose-internal-symbols"])
    ) as gdb:
        assert "-finfo-table-map" in gdb.run("step").error


@pytest.mark.slow
def test_without_optimisation_next_goes_through_a_do_block_and_on_into_the_caller():
    with started("gdb", "count", program("-O0")) as gdb:
        run_to(gdb, "gdb", "hs:" + str(line_of('say "after"')))
        lines = []
        while (here := place(gdb.json("next")))[1] == "countDown":
            lines.append(here[2])
        assert here[1] == "main"
        assert [line for line, _ in groupby(lines)][:2] == [line_of('say "after"'), line_of("below + n")]
