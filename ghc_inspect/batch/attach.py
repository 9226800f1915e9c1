"""`--pid`: attach through a debugger, answer, and leave the process as it was."""

from __future__ import annotations

import os
import signal
from contextlib import suppress
from typing import Any

from ghc_common.errors import InspectError

from ..watch.proc import ptrace_advice, status_of
from .job import Answer, Jobs, UnsuitableError, choose_tools

_LARGEST_PID = (1 << 31) - 1


def ask_process(request: dict[str, Any], debugger: str | None) -> Answer:
    pid = request["pid"]
    _check(pid)
    status = status_of(pid)
    pid = request["pid"] = int(status.get("Tgid", pid))  # `top` and `ps -L` show the ids of threads.
    tools = choose_tools(debugger)
    if not tools:
        raise InspectError("--pid needs gdb or lldb; install one, or name it with --debugger")
    reasons = []
    for tool in tools:
        try:
            with Jobs() as jobs:
                return jobs.ask(tool, {**request, "exe": request["exe"] or _deleted_executable(pid)})
        except UnsuitableError as error:
            if "not permitted" in str(error).lower() or "permission denied" in str(error).lower():
                raise InspectError(f"not allowed to attach to process {pid}: {ptrace_advice(pid)}") from None
            reasons.append(f"{tool.path}: {error}")
        finally:
            _stop_again(pid, status)
    raise InspectError(f"could not inspect process {pid} ({'; '.join(reasons)}); try `ghc-inspect doctor`")


def _check(pid: int) -> None:
    try:
        if not 0 < pid <= _LARGEST_PID:
            raise ProcessLookupError
        os.kill(pid, 0)
    except ProcessLookupError:
        raise InspectError(f"there is no process {pid}") from None
    except PermissionError:
        pass  # The right to attach is a different one, and the debugger will find out.
    status = status_of(pid)
    if status.get("State", "").startswith("Z") and status.get("Threads") == "1":
        raise InspectError(f"process {pid} has exited; if it left a core, use --core")
    if status.get("TracerPid", "0") != "0":
        raise InspectError(f"cannot attach to process {pid}: {ptrace_advice(pid)}")


def _deleted_executable(pid: int) -> str | None:
    """A program that was rebuilt or upgraded since it started is still there, under /proc."""
    link = f"/proc/{pid}/exe"
    with suppress(OSError):
        if os.readlink(link).endswith(" (deleted)"):
            return link
    return None


def _stop_again(pid: int, before: dict[str, str]) -> None:
    """Not every debugger leaves a stopped process stopped."""
    if before.get("State", "").startswith("T"):
        with suppress(OSError):
            os.kill(pid, signal.SIGSTOP)
