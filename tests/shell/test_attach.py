"""`--pid`: the answer is the debugger's, and the process carries on."""

import os
import shutil
import signal
import subprocess
from contextlib import contextmanager

import pytest

from tests.support import CLI, OTHER_DEBUGGERS, Live, cli, debugger, environment, running, session
from tests.support.provision import write_script

from .watched import program, status, wait_until

TOOLS = ["gdb", "lldb", *(pytest.param(name, marks=pytest.mark.slow) for name in OTHER_DEBUGGERS)]


@contextmanager
def ticking(folder, exe=None):
    """Yields the process id, and afterwards checks that the program still runs, untraced."""
    with running(Live(exe or program(), ("wait", "the main thread"), hang=True), folder) as process:
        yield process.pid
        size = (folder / "stdout").stat().st_size
        wait_until(lambda: process.poll() is not None or (folder / "stdout").stat().st_size > size)
        assert process.poll() is None
        assert status(process.pid, "TracerPid") == "0"


@pytest.mark.parametrize("tool", TOOLS)
def test_an_answer_and_an_error(tmp_path, tool):
    with ticking(tmp_path) as pid:
        target = ["--pid", pid, "--debugger", debugger(tool).program]
        threads = cli("threads", "--json", *target).json()["threads"]
        assert "the main thread" in [thread["label"] for thread in threads]
        failure = cli("closure", "0", *target)
        assert (failure.status, failure.output, len(failure.error.splitlines())) == (2, "", 1)


def test_triage_of_a_deleted_program_by_a_threads_id(tmp_path):
    with ticking(tmp_path, shutil.copy(program(), tmp_path / "old")) as pid:
        (tmp_path / "old").unlink()
        thread = max(map(int, os.listdir(f"/proc/{pid}/task")))
        assert cli("triage", "--pid", thread, "--json").json()["crashed"] is False


@pytest.mark.parametrize("tool", ["gdb", "lldb"])
def test_a_stopped_process_stays_stopped(tmp_path, tool):
    with ticking(tmp_path) as pid:
        os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: status(pid, "State") == "T")
        assert cli("runtime", "--pid", pid, "--debugger", tool).text
        wait_until(lambda: status(pid, "State") == "T")
        os.kill(pid, signal.SIGCONT)


@pytest.mark.parametrize("tool", ["gdb", "lldb"])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_interrupting_it_releases_the_process(tmp_path, tool, number):
    with ticking(tmp_path) as pid:
        argv, env = (
            [*CLI, "threads", "--pid", str(pid), "--debugger", tool],
            environment(TMPDIR=str(tmp_path)),
        )
        with subprocess.Popen(argv, env=env, stdout=subprocess.DEVNULL, start_new_session=True) as asker:
            wait_until(lambda: status(pid, "TracerPid") != "0" or asker.poll() is not None)
            if asker.poll() is None:
                os.killpg(asker.pid, number)
        if number == signal.SIGKILL:
            wait_until(lambda: status(pid, "TracerPid") == "0")


def test_a_process_that_is_already_traced():
    with session("gdb", Live(program(), ("wait",), hang=True), load=False) as opened:
        result = cli("stack", "--pid", opened.python("print(gdb.selected_inferior().pid)").strip())
    assert result.status == 2
    assert "gdb (process" in result.error


def test_a_refusal_comes_with_advice(tmp_path):
    """The debugger lacks the right: it is told to drop every capability, and the process is not dumpable."""
    hide = "import ctypes, sys; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); print(flush=True); sys.stdin.read()"
    drop = "setpriv --bounding-set -all --inh-caps -all" if os.geteuid() == 0 else ""
    weak = write_script(tmp_path / "gdb", f'exec {drop} {debugger("gdb").program} "$@"')
    with subprocess.Popen([CLI[0], "-c", hide], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        result = cli("stack", "--pid", process.pid, "--debugger", weak)
    assert result.status == 2
    assert f"not allowed to attach to process {process.pid}: " in result.error
    assert "sudo" in result.error


def test_bad_input():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        assert "not a Haskell program" in cli("stack", "--pid", other.pid).error
        assert "needs gdb or lldb" in cli("stack", "--pid", other.pid, env={"PATH": "/nowhere"}).error
        assert other.poll() is None
    for pid in (0, other.pid, 10**20):
        assert cli("stack", "--pid", pid).error == f"ghc-inspect: there is no process {pid}\n"
