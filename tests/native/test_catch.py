"""`ghc catch throw` and `ghc catch uncaught`, against the throws in the program's source."""

import pytest

from tests.support import debugger, session

from .test_stepping import BOTH, line_of, program, started


def next_stop(opened):
    """What is said at the next stop. In lldb a callback prints it, so the command's result lacks it."""
    said = opened.execute("continue").text
    return said if "exited" in said else opened.json("triage")["verdict"]["summary"] + said


def own_line(opened):
    frames = opened.json("stack --full")["frames"]
    return next(int(f["location"].split(":")[1]) for f in frames if f["location"] and f["kind"] != "catch")


@pytest.mark.parametrize("name", BOTH)
def test_catchpoints_choose_their_throws_and_are_ordinary_breakpoints(name):
    listing, disable, delete = (
        ("info breakpoints", "disable", "delete")
        if "gdb" in name
        else ("breakpoint list", "breakpoint disable", "breakpoint delete")
    )
    with started(name, "throw") as opened:
        every = opened.json("catch throw")["number"]
        typed = opened.json("catch throw ArithException")["number"]
        opened.json("catch uncaught")
        assert "ArithException" in opened.execute(listing).text
        assert opened.execute(f"{disable} {every}").ok
        assert "ArithException" in next_stop(opened)
        assert own_line(opened) == line_of("`div`")
        assert opened.execute(f"{delete} {typed}").ok
        assert "Refusal" in next_stop(opened)
        frames = opened.json("stack")["frames"]
        assert [frame["kind"] for frame in frames].count("catch") == 1
        assert "exited" in next_stop(opened)
        assert opened.stdout.splitlines() == ["recovered", "31", "cleaned up"]


def test_the_stop_names_the_exception_and_the_users_line():
    with session("gdb", program()) as gdb:
        gdb.text("catch throw Main.Refusal")
        said = gdb.execute("run throw > stdout").text
        assert "throws Refusal" in said
        assert "Refusal 3" in said
        assert "under Main.recovers at Main.hs:" in said
        assert "Main.recovers" in gdb.execute("bt").text
        assert "not the name of a type" in gdb.run('catch throw x")').error


def test_the_runtimes_exceptions_stop_while_the_catchpoint_is_enabled_and_an_exit_does_not():
    with session("gdb", program()) as gdb:
        gdb.text("catch uncaught")
        said = gdb.execute("run stuck 2> stdout").text
        assert "is thrown BlockedIndefinitelyOnMVar" in said
        assert "under Main.waits" in said
        assert "exited with code 03" in gdb.execute("run exit").text
        gdb.execute("disable")
        assert "exited with code 01" in gdb.execute("run stuck 2> stdout").text


@pytest.mark.slow
@pytest.mark.parametrize("name", ["gdb", "lldb"])
@pytest.mark.parametrize(
    ("ghc", "flags"),
    [("9.0.2", ()), ("9.6.6", ()), ("9.10.3", ("-optl-s",)), ("9.10.3", ("-dynamic", "-fPIE", "-pie"))],
    ids=str,
)
def test_other_builds_before_they_start(name, ghc, flags):
    with session(name, program(*flags, ghc=ghc), debugger=debugger(name)) as opened:
        opened.text("catch throw ArithException")
        opened.execute("run throw > stdout" if name == "gdb" else "process launch -o stdout -- throw")
        assert "ArithException" in opened.json("triage")["verdict"]["summary"]
