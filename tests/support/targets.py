"""Programs to inspect: cores, and live processes."""

import ctypes
import json
import os
import resource
import shlex
import signal
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from .debuggers import debugger
from .provision import ToolError, check_output, digest, once

TIMEOUT = 600
_PR_SET_PTRACER, _ANY_PROCESS = 0x59616D61, ctypes.c_ulong(-1)


@dataclass(frozen=True)
class Live:
    """A program to run until it crashes, reaches the symbol `stop_at`, or (`hang`) prints `ready`."""

    exe: Path
    args: tuple[str, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    hang: bool = False
    stop_at: str | None = None


@dataclass(frozen=True)
class Core:
    """A core file. Without `exe`, the shell command finds the executable itself."""

    path: Path
    exe: Path | None = None
    stdout: str = ""
    stderr: str = ""
    live: Live | None = None


def make_core(exe, args=(), *, env=None, hang=False, stop_at=None, gcore=False):
    """A cached core of the program as `Live` describes it, run in its own empty folder with `env` alone.

    The kernel writes it (for a hang, on SIGABRT) if it is set to leave cores in the working folder. Otherwise
    gdb does, which loses the C stacks of threads that a recent glibc made.
    """
    live = Live(Path(exe), tuple(map(str, args)), dict(env or {}), hang, stop_at)
    by_kernel = not (stop_at or gcore) and kernel_writes_cores()
    dumps = (_dump_hung, _abort_hung) if hang else (_dump_by_gdb, _dump_by_kernel)
    dump = dumps[by_kernel]
    key = digest(live, live.exe.stat().st_mtime_ns, by_kernel)
    folder = once(f"cores/{key}", lambda folder: dump(live, folder))
    return Core(folder / "core", live.exe, read_text(folder / "stdout"), read_text(folder / "stderr"), live)


def read_text(path):
    return path.read_text(encoding="utf-8", errors="replace")


def kernel_writes_cores():
    pattern = Path("/proc/sys/kernel/core_pattern").read_text()
    allowed = resource.getrlimit(resource.RLIMIT_CORE)[1] == resource.RLIM_INFINITY
    return allowed and pattern.startswith("core") and "/" not in pattern


def gdb_launch_commands(live, folder):
    """The gdb commands that run a program to its stop, with its output in `folder`."""
    variables = [f"{name}={value}" for name, value in _variables(live).items()]
    out, err = (shlex.quote(str(folder / name)) for name in ("stdout", "stderr"))
    return [
        f"set exec-wrapper env -i {shlex.join(variables)}",
        "set breakpoint pending on",
        *([f"tbreak {live.stop_at}"] if live.stop_at else []),
        f"run {shlex.join(live.args)} </dev/null >{out} 2>{err}",
    ]


@contextmanager
def running(live, folder):
    """Start a program that prints `ready` and then hangs; yield its process, and kill it afterwards."""
    libc = ctypes.CDLL(None)
    # Yama lets only ancestors attach, unless the process itself says otherwise.
    process = _start(live, folder, lambda: libc.prctl(_PR_SET_PTRACER, _ANY_PROCESS, 0, 0, 0))
    try:
        deadline = time.monotonic() + TIMEOUT
        while not any("ready" in read_text(folder / name).split() for name in ("stdout", "stderr")):
            if process.poll() is not None or time.monotonic() > deadline:
                raise ToolError(f"{live.exe} never printed `ready`:\n{read_text(folder / 'stderr')}")
            time.sleep(0.02)
        _settle(process.pid)
        yield process
    finally:
        process.kill()
        process.wait()


def _settle(pid):
    """Wait until the program sleeps or has spun for a while; counted in its own time, so load is harmless."""

    def sample():
        tasks = [
            path.read_text().rpartition(")")[2].split() for path in Path(f"/proc/{pid}/task").glob("*/stat")
        ]
        return all(task[0] == "S" for task in tasks), sum(int(task[11]) + int(task[12]) for task in tasks)

    limit = sample()[1] + os.sysconf("SC_CLK_TCK") // 4
    quiet = ticks = 0
    while quiet < 5 and ticks < limit:
        time.sleep(0.02)
        asleep, ticks = sample()
        quiet = quiet + 1 if asleep else 0


def _variables(live):
    return {"LC_ALL": "C.UTF-8", **live.env}


def launch_description(live, folder):
    """The same launch as plain data, for lldb."""
    variables = [f"{name}={value}" for name, value in _variables(live).items()]
    return json.dumps({"args": live.args, "env": variables, "stop_at": live.stop_at, "folder": str(folder)})


def _start(live, folder, prepare):
    with (folder / "stdout").open("wb") as out, (folder / "stderr").open("wb") as err:
        streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
        argv = [live.exe, *live.args]
        return subprocess.Popen(argv, cwd=folder, env=_variables(live), preexec_fn=prepare, **streams)


def _dump_by_kernel(live, folder):
    process = _start(
        live, folder, lambda: resource.setrlimit(resource.RLIMIT_CORE, (resource.RLIM_INFINITY,) * 2)
    )
    _collect_core(live, folder, process)


def _abort_hung(live, folder):
    with running(live, folder) as process:
        resource.prlimit(process.pid, resource.RLIMIT_CORE, (resource.RLIM_INFINITY,) * 2)
        process.send_signal(signal.SIGABRT)
        _collect_core(live, folder, process)


def _collect_core(live, folder, process):
    try:
        status = process.wait(TIMEOUT)
    finally:
        process.kill()
    cores = list(folder.glob("core*"))
    if not cores:
        raise ToolError(f"{live.exe} ended with {status} and left no core:\n{read_text(folder / 'stderr')}")
    cores[0].rename(folder / "core")


def _gcore(folder, exe, commands):
    gdb = debugger("gdb")
    script = [f"-ex={command}" for command in [*commands, "gcore core"]]
    check_output([*gdb.argv, *script, exe], cwd=folder, env=gdb.env, timeout=TIMEOUT)
    # gdb writes out the zeros that the kernel leaves as holes.
    check_output(["fallocate", "--dig-holes", folder / "core"])


def _dump_by_gdb(live, folder):
    _gcore(folder, live.exe, gdb_launch_commands(live, folder))


def _dump_hung(live, folder):
    with running(live, folder) as process:
        _gcore(folder, live.exe, [f"attach {process.pid}"])
