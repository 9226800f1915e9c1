"""The manners of a debugger's command: help, statuses, loading, and answers that follow the target."""

import os
import pty
import subprocess
from contextlib import suppress

import pytest

from tests.support import Live, debugger, make_core, session

from .program import executable, tool

TOOLS = [tool(name) for name in ("gdb", "lldb", "gdb-18", "lldb-21", "lldb-22")]


def core_at_depth(depth):
    return make_core(executable(), [str(depth)], env={"CRASH": "1"})


def batch(name, *commands, core=None):
    chosen = debugger(name)
    flag, quiet = ("-ex", []) if chosen.kind == "gdb" else ("-o", ["--source-quietly"])
    target = [core.exe, "-c", core.path] if core else []
    script = [word for command in (chosen.load, *commands) for word in (flag, command)]
    return {"args": [*chosen.argv, *quiet, *target, *script], "env": chosen.env, "timeout": 600}


def finish(process):
    return subprocess.run(**process, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("name", TOOLS)
def test_loading_twice_is_silent_and_imports_little(name):
    chosen = debugger(name)
    python = "python" if chosen.kind == "gdb" else "script"
    heavy = "{'ghc_common.program', 'elftools', 'rich', 'numpy'} & set(__import__('sys').modules)"
    done = finish(batch(name, chosen.load, f"{python} print({heavy})"))
    assert (done.returncode, done.stdout, done.stderr) == (0, "set()\n", "")


@pytest.mark.parametrize("name", TOOLS)
def test_help_and_the_status_of_a_batch(name):
    done = finish(batch(name, "help ghc", "help ghc stack", "ghc stack"))
    assert "Set a breakpoint on a Haskell function" in done.stdout
    assert "Usage: ghc stack" in done.stdout
    assert done.returncode == 1
    assert "not started" in done.stderr or "no executable" in done.stderr


@pytest.mark.parametrize("name", TOOLS)
def test_colour_is_for_terminals(name):
    def on_terminal(**variables):
        ours, theirs = pty.openpty()
        styling = "set style enabled on" if name.startswith("gdb") else "settings set use-color true"
        process = batch(name, styling, "ghc stack -n 1", core=core_at_depth(1))
        process["env"] = {**process["env"], "TERM": "xterm", **variables}
        subprocess.run(**process, stdout=theirs, stderr=subprocess.DEVNULL, check=True)
        os.close(theirs)
        output = b""
        with open(ours, "rb", buffering=0) as terminal, suppress(OSError):
            while piece := terminal.read(4096):
                output += piece
        return output.decode()

    assert "\x1b[33mMain.bottom" in on_terminal()
    assert "#0  Main.bottom" in on_terminal(NO_COLOR="1")


@pytest.mark.parametrize("name", [tool("gdb"), tool("gdb-18")])
def test_answers_follow_memory_cores_and_inferiors(name):
    def depths():
        frames = gdb.json("stack --no-fold")["frames"]
        in_bt = gdb.execute("bt").text.count("Main.descend")
        return sum(frame["description"] == "Main.descend" for frame in frames), in_bt

    with session("gdb", Live(executable(), ("4",), stop_at="inspect"), debugger=debugger(name)) as gdb:
        assert "Square 7" in gdb.text("closure c")
        gdb.execute("set var *(long *)((*(long *)(((long)c & ~7) + 8) & ~7) + 8) = 8")
        assert "Square 8" in gdb.text("closure c")
        assert "Square 8" in gdb.execute("print c").text
        # Two cores of one process have the same process id.
        gdb.execute("gcore first")
        gdb.execute("frame 3")
        gdb.execute("finish")
        gdb.execute("gcore second")
        assert depths() == (3, 3)
        gdb.execute("kill")
        for file, depth in (("first", 4), ("second", 3)):
            gdb.execute(f"core-file {file}")
            assert depths() == (depth, depth)
        for command in (f"add-inferior -no-connection -exec {executable()}", "inferior 2"):
            assert gdb.execute(command).ok
        gdb.execute(f"core-file {core_at_depth(1).path}")
        assert depths() == (1, 1)
        gdb.execute("inferior 1")
        assert depths() == (3, 3)
