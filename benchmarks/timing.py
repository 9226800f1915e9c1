"""Timing whole processes, and the command lines of the three interfaces."""

import os
import shlex
import subprocess
import tempfile
import time
from collections.abc import Sequence
from typing import NamedTuple

from tests.support import CACHE, CLI, Core, debugger, environment


class Cost(NamedTuple):
    cpu: float  # seconds, user and system, with children
    wall: float
    peak_mb: float  # resident, which counts the pages of a mapped core


class Process(NamedTuple):
    argv: Sequence[object]
    env: dict[str, str]


def measure(process: Process, runs: int = 5, statuses: Sequence[int] = (0,)) -> Cost:
    """The cheapest of several runs, with byte-compiled modules as an installation has them."""
    env = {**process.env, "PYTHONPYCACHEPREFIX": str(CACHE / "bytecode")}
    env.pop("PYTHONDONTWRITEBYTECODE", None)
    argv, costs = [str(word) for word in process.argv], []
    for _ in range(runs):
        with tempfile.TemporaryFile() as log:
            start = time.perf_counter()
            child = subprocess.Popen(argv, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
            _, status, usage = os.wait4(child.pid, 0)
            wall = time.perf_counter() - start
            child.returncode = os.waitstatus_to_exitcode(status)
            if child.returncode not in statuses:
                log.seek(0)
                raise RuntimeError(
                    f"{shlex.join(argv)} failed:\n{log.read()[-2000:].decode(errors='replace')}"
                )
        costs.append(Cost(usage.ru_utime + usage.ru_stime, wall, usage.ru_maxrss / 1024))
    return Cost(min(c.cpu for c in costs), min(c.wall for c in costs), max(c.peak_mb for c in costs))


def in_debugger(name: str, core: Core | None, *commands: str, load: bool = True) -> Process:
    """gdb or lldb in batch mode, running the debugger's own commands."""
    tool = debugger(name)
    flag = "-ex" if tool.kind == "gdb" else "-o"
    target = [] if core is None else [core.exe, "-c", core.path]
    script = [word for command in ([tool.load] if load else []) + list(commands) for word in (flag, command)]
    return Process([*tool.argv, *target, *script], tool.env)


def product(interface: str, core: Core, command: str) -> Process:
    """One `ghc` command on a core, through "cli", "gdb" or "lldb"."""
    if interface == "cli":
        exe = ["--exe", core.exe] if core.exe else []
        return Process([*CLI, *shlex.split(command), "--core", core.path, *exe], environment())
    return in_debugger(interface, core, f"ghc {command}")


def plain_backtrace(core: Core) -> Cost:
    """The yardstick of several goals: gdb's own `bt`, without the extension."""
    return measure(in_debugger("gdb", core, "bt", load=False), runs=9)


def opening(interface: str, core: Core) -> float:
    """The CPU time that a debugger takes to open a core by itself; 0 for the shell."""
    return 0 if interface == "cli" else measure(in_debugger(interface, core, load=False)).cpu


def verdict(value: float, limit: float) -> str:
    return "met" if value <= limit else "MISSED"
