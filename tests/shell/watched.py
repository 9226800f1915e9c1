"""The program that these tests watch, and what they ask about processes."""

import time
from pathlib import Path

from tests.support import DEFAULT_GHC, REPO, build, ipe_flags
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
