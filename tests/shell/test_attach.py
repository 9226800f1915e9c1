"""`--pid` and `snapshot`: the answer is of one moment, and the process carries on as it was."""

import os
import re
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from ghc_common.target import proc
from ghc_inspect.live import mirror
from ghc_inspect.live.process import Extent, LiveProcess
from tests.support import (
    CLI,
    OTHER_DEBUGGERS,
    Core,
    Live,
    cli,
    debugger,
    environment,
    run_json,
    running,
    session,
    validate,
)

from .watched import program, status, ticking, wait_until

TOOLS = ["gdb", "lldb", *(pytest.param(name, marks=pytest.mark.slow) for name in OTHER_DEBUGGERS)]
UNSHARE = [shutil.which("unshare"), "--mount", *(["--map-root-user"] if os.geteuid() else [])]


def labels(*target, **settings):
    return [thread["label"] for thread in cli("threads", "--json", *target, **settings).json()["threads"]]


def test_an_answer_and_an_error_with_no_debugger(tmp_path):
    with ticking(tmp_path) as pid:
        assert "worker" in labels("--pid", pid, env={"PATH": "/nowhere"})
        assert cli("heap", "verify", "--pid", pid, env={"PATH": "/nowhere"}).ok
        failure = cli("closure", "0", "--pid", pid)
        assert (failure.status, failure.output, len(failure.error.splitlines())) == (2, "", 1)


@pytest.mark.parametrize("tool", TOOLS)
def test_a_debugger_works_on_the_copy(tmp_path, tool):
    with running(Live(program(), ("unsafe",), hang=True), tmp_path) as process:
        target = ["--pid", process.pid, "--debugger", debugger(tool).program, "--json"]
        stacks = cli("triage", *target).json()["stacks"]
        assert next(stack["found_by"] for stack in stacks if stack["language"] == "c") == "unwinding"
        assert "stuckInC" in str(stacks)
        assert cli("where", "(6 * 7)", *target).json()["address"] == "0x2a"
        assert (tmp_path / "stdout").read_text() == "ready\n"


def test_no_call_is_disturbed(tmp_path):
    with ticking(tmp_path, args=["calls"]) as pid:
        process = LiveProcess(pid)
        for extent in [*Extent] * 10:
            assert process.look(lambda program: program().threads.all, extent).answer


def test_looking_does_not_wake_an_idle_runtime():
    with subprocess.Popen(
        [program(), "needle"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as target:
        assert target.stdout.readline() == "ready\n"

        def activity():
            return {
                t: proc.activity(t)
                for t in proc.threads_of(target.pid)
                if b"epoll" in proc.read(t, "wchan") or b"ep_poll" in proc.read(t, "wchan")
            }

        wait_until(
            lambda: (
                activity()
                and all(b"running" not in proc.read(t, "syscall") for t in proc.threads_of(target.pid))
            )
        )
        before = activity()
        paths = cli("heap", "retainers", "Needle", "--pid", target.pid, "--json").json()["paths"]
        assert activity() == before

        print(file=target.stdin, flush=True)
        assert target.stdout.readline() == "collected\n"
        result = cli("closure", paths[0]["steps"][-1]["address"], "--pid", target.pid)
        assert re.search("collection.* move.*ghc-inspect snapshot", result.output + result.error)
        target.kill()


@pytest.mark.parametrize("size", [1, 3_000_000])
def test_a_busy_program_is_read_at_one_moment(tmp_path, size):
    """One token goes round, so at any moment all but one or two of the threads are blocked."""
    with ticking(tmp_path, args=["token", 300, size]) as pid:
        process = LiveProcess(pid)

        def ask(make):
            passers = [thread for thread in make().threads.all if thread.label == "passer"]
            whole = all(make().backtrace(thread).stack.complete for thread in passers)
            return len(passers), whole, sum(not thread.blocked for thread in passers) <= 2

        wait_until(lambda: process.look(ask).answer == (300, True, True))
        looks = [process.look(ask) for _ in range(8)]
        assert {look.answer for look in looks if not look.caveats} == {(300, True, True)}
        assert all(copy.whole for copy in process.mirror.with_contents) == (size == 1)


def test_a_snapshot_opens_everywhere_and_leaves_untouched_memory_alone(tmp_path):
    core = tmp_path / "new folder/core"
    with ticking(tmp_path, args=["reserve", "worker"]) as pid:
        tables = int(status(pid, "VmPTE"))
        report = cli("snapshot", "--pid", pid, "-o", core, "--json").json()
        assert int(status(pid, "VmPTE")) < tables + 256
        assert "exists" in cli("snapshot", "--pid", pid, "-o", core).error
    validate("snapshot", report)
    assert core.stat().st_mode & 0o777 == 0o600
    assert core.stat().st_blocks * 512 < 50e6
    for interface in ("cli", "gdb", "lldb"):
        assert "worker" in [
            t["label"] for t in run_json(interface, Core(core, program()), "threads")["threads"]
        ]


def test_a_copy_goes_to_disk_when_memory_is_short(tmp_path, monkeypatch):
    monkeypatch.setattr(mirror, "_spare_memory", lambda: 0)
    with ticking(tmp_path) as pid:
        process = LiveProcess(pid)
        for _ in range(2):
            assert (
                "worker"
                in process.look(lambda make: [t.label for t in make().threads.all], Extent.ALL).answer
            )
        assert any(copy.on_disk for copy in process.mirror.copies)


def loader():
    return os.fsdecode(re.search(rb"/[!-~]*/ld-[!-~]*", program().read_bytes())[0])


@pytest.mark.parametrize(
    "script",
    [
        'mount -t tmpfs none app && cp "$0" app/prog && exec app/prog "$@"',
        "mount -t tmpfs none app && mkdir app/root && mount --rbind / app/root && cd app/root && "
        'mount -t tmpfs none mnt && cp "$0" mnt/prog && exec chroot . /mnt/prog "$@"',
        'exec LOADER "$0" "$@"',
    ],
    ids=["namespace", "chroot", "loader"],
)
def test_the_program_is_found_however_it_was_started(tmp_path, script):
    (tmp_path / "app").mkdir()
    script = "PATH=/usr/sbin:/usr/bin:/sbin:/bin; " + script.replace("LOADER", loader())
    with ticking(
        tmp_path, Path(UNSHARE[0]), [*UNSHARE[1:], "/bin/sh", "-c", script, program(), "wait", "worker"]
    ) as pid:
        assert "worker" in labels("--pid", pid)
        assert cli("heap", "verify", "--pid", pid).ok
        report = cli("triage", "--pid", pid, "--json").json()
        assert (report["program"]["executable"], report["caveats"]) == ("prog", [])


def test_triage_of_a_deleted_program_by_a_threads_id(tmp_path):
    with ticking(tmp_path, shutil.copy(program(), tmp_path / "old")) as pid:
        (tmp_path / "old").unlink()
        thread = max(map(int, os.listdir(f"/proc/{pid}/task")))
        assert cli("triage", "--pid", thread, "--json").json()["crashed"] is False


def test_a_stopped_process_stays_stopped(tmp_path):
    with ticking(tmp_path) as pid:
        os.kill(pid, signal.SIGSTOP)
        wait_until(lambda: status(pid, "State") == "T")
        assert cli("runtime", "--pid", pid).text
        wait_until(lambda: status(pid, "State") == "T")
        os.kill(pid, signal.SIGCONT)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize(
    "step", ["mirror.Mirror.copy_pages", "core_writer._notes"], ids=["paused", "writing"]
)
def test_however_it_ends_the_process_runs_on_and_no_copy_stays(tmp_path, number, step):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    script = f"""
import os, sys
from ghc_inspect import cli
from ghc_inspect.live import core_writer, mirror
{step} = lambda *_: os.kill(os.getpid(), {int(number)})
sys.exit(cli.main())
"""
    with ticking(tmp_path, args=["calls"]) as pid:
        argv = [CLI[0], "-c", script, "snapshot", "--pid", str(pid), "-o", scratch / "core"]
        ended = subprocess.run(argv, env=environment(TMPDIR=str(scratch)), check=False)
        assert ended.returncode in (-number, 128 + number)
    assert not list(scratch.iterdir())


def test_a_process_that_is_already_traced():
    with session("gdb", Live(program(), ("wait",), hang=True), load=False) as opened:
        result = cli("stack", "--pid", opened.python("print(gdb.selected_inferior().pid)").strip())
    assert result.status == 2
    assert "gdb (process" in result.error


def test_a_refusal_comes_with_advice():
    """It lacks the right: it has no capabilities, and the process is not dumpable."""
    hide = "import ctypes, sys; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); print(flush=True); sys.stdin.read()"
    drop = "setpriv --bounding-set -all --inh-caps -all".split() if os.geteuid() == 0 else []
    with subprocess.Popen([CLI[0], "-c", hide], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        argv = [*drop, *CLI, "stack", "--pid", str(process.pid)]
        result = subprocess.run(argv, env=environment(), capture_output=True, text=True, check=False)
    assert result.returncode == 2
    assert f"not allowed to attach to process {process.pid}: " in result.stderr
    assert "sudo" in result.stderr


def test_bad_input():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        assert "not a Haskell program" in cli("stack", "--pid", other.pid).error
        assert other.poll() is None
    for pid in (0, other.pid, 10**20):
        assert cli("stack", "--pid", pid).error == f"ghc-inspect: there is no process {pid}\n"
