"""lldb's own commands on Haskell frames and values."""

import subprocess

import pytest

from tests.support import Live, debugger, make_core, session

from .program import call_order, executable, in_order, tool


def lldb_22(*arguments):
    """As a user starts it, with the extension loaded before there is a target."""
    chosen = debugger("lldb-22")
    argv = [*chosen.argv, "-O", chosen.load, *map(str, arguments)]
    done = subprocess.run(argv, env=chosen.env, capture_output=True, text=True, timeout=600, check=False)
    assert (done.returncode, "Traceback" in done.stderr) == (0, False), done.stderr
    return done.stdout


def test_frames_are_in_call_order_and_stepping_works():
    with session("lldb", executable(), debugger=debugger("lldb-22")) as lldb:
        for command in ("ghc frames on", "breakpoint set -n inspect", "run"):
            assert lldb.execute(command).ok
        text = lldb.execute("thread backtrace").text
        assert in_order(text, *call_order(3)), text
        assert text.count("Main.descend") == 3
        assert lldb.json("stack")["sp_found_by"] == "unwinding"
        assert "below <- descend" in lldb.execute("frame select 4").text
        lldb.execute("frame select 0")
        for command in ("finish", "next", "finish", *["stepi"] * 6):
            assert lldb.execute(command).ok
            assert in_order(lldb.execute("bt").text, "Main.bottom", "Main.descend", "each", "hs_main")


def test_a_core_needs_no_command_first():
    core = make_core(executable(), ["100000"], env={"CRASH": "1"})
    text = lldb_22(core.exe, "-c", core.path, "-o", "bt", "-o", "ghc frames off", "-o", "bt all")
    shown, _, hidden = text.partition("(lldb) bt all")
    assert in_order(shown, *call_order(2))
    assert "Haskell frames not shown" in shown
    assert "leaf" in hidden
    assert "Main.descend" not in hidden


def test_another_program_is_left_alone():
    commands = ["process launch --stop-at-entry", "bt 1", "target frame-provider list"]
    text = lldb_22("/bin/true", *(word for command in commands for word in ("-o", command)))
    assert in_order(text, "frame #0", "no frame providers")


@pytest.mark.parametrize("name", [tool("lldb"), tool("lldb-21"), tool("lldb-22")])
def test_a_closure_pointer_has_a_summary_that_follows_memory(name):
    with session("lldb", Live(executable(), stop_at="inspect"), debugger=debugger(name)) as lldb:
        assert lldb.execute("frame variable c").text.endswith(" Square 7\n")
        assert "Square 7" in lldb.text("closure c")
        field = "(long *)((*(long *)(((long)c & ~7) + 8) & ~7) + 8)"
        assert lldb.execute(f"memory write -s 8 `{field}` 8").ok
        assert "Square 8" in lldb.text("closure c")
