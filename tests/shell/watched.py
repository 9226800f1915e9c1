"""The program that these tests watch, and what they ask about processes."""

import time
from contextlib import contextmanager
from pathlib import Path

from ghc_common.target import proc
from tests.support import DEFAULT_GHC, REPO, Live, build, ipe_flags, running
from tests.support.targets import TIMEOUT


def program(ghc=DEFAULT_GHC, way=("-threaded",)):
    return build(REPO / "tests/programs/watched", ghc, ["-O", *way, "faults.c", *ipe_flags(ghc)])


def status(pid, field):
    """None once the process is gone."""
    try:
        lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    except FileNotFoundError, ProcessLookupError:
        return None
    return next(line.split()[1] for line in lines if line.startswith(f"{field}:"))


def is_gone(pid):
    return status(pid, "State") in (None, "Z")


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT / 5
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@contextmanager
def ticking(folder, exe=None, args=("wait", "worker")):
    """Yields the process id, and afterwards checks that the program still runs, untraced."""
    with running(Live(exe or program(), tuple(map(str, args)), hang=True), folder) as process:
        yield process.pid
        size = (folder / "stdout").stat().st_size
        wait_until(lambda: process.poll() is not None or (folder / "stdout").stat().st_size > size)
        assert set((folder / "stdout").read_text().split()) <= {"ready", "tick"}
        assert process.poll() is None
        assert {status(thread, "TracerPid") for thread in proc.threads_of(process.pid)} <= {"0", None}
