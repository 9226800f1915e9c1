"""What /proc says about a process."""

from __future__ import annotations

import os


def read(pid: int | str, name: str) -> bytes:
    """Empty if the process is gone, or there is no /proc."""
    try:
        with open(f"/proc/{pid}/{name}", "rb") as file:
            return file.read()
    except OSError:
        return b""


def status_of(pid: int) -> dict[str, str]:
    fields = (line.partition(":") for line in os.fsdecode(read(pid, "status")).split("\n"))
    return {name: value.strip() for name, colon, value in fields if colon}


def threads_of(pid: int) -> list[int]:
    try:
        return sorted(map(int, os.listdir(f"/proc/{pid}/task")))
    except OSError:
        return []


def traced_here() -> dict[int, dict[str, str]]:
    """The status of every living process that this one traces."""
    statuses = {int(name): status_of(int(name)) for name in os.listdir("/proc") if name.isdigit()}
    return {
        pid: status
        for pid, status in statuses.items()
        if status.get("TracerPid") == str(os.getpid())
        and not (status["State"].startswith("Z") and status["Threads"] == "1")
    }


def ptrace_advice(pid: int) -> str:
    """Why tracing a process is refused, and what to do about it."""
    status = status_of(pid)
    scope = read("sys", "kernel/yama/ptrace_scope").strip().decode()
    if (tracer := int(status.get("TracerPid", 0))) != 0:
        name = status_of(tracer).get("Name", "a debugger")
        return f"{name} (process {tracer}) is already tracing it; ask there, or detach that first"
    if os.geteuid() != 0 and set(status.get("Uid", "").split()) - {str(os.geteuid())}:
        return "it belongs to another user; run this as that user, or with sudo"
    if scope == "3":
        return "kernel.yama.ptrace_scope is 3, which forbids it until a reboot; use a core instead"
    if scope in ("1", "2") and os.geteuid() != 0:
        return f"kernel.yama.ptrace_scope is {scope}; use sudo, or `sudo sysctl kernel.yama.ptrace_scope=0`"
    return "a security policy forbids ptrace; use sudo, and start a container with --cap-add=SYS_PTRACE"
