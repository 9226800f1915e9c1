"""What /proc says about a process."""

import os
import re

from ghc_common.target.local_process import proc_file

_SWITCHES = re.compile(
    rb"^State:\t(.).*^voluntary_ctxt_switches:\t(\d+)\s+\w+:\t(\d+)", re.MULTILINE | re.DOTALL
)


read = proc_file


def status_of(pid: int) -> dict[str, str]:
    fields = (line.partition(":") for line in os.fsdecode(read(pid, "status")).split("\n"))
    return {name: value.strip() for name, colon, value in fields if colon}


def name_of(pid: int) -> str:
    try:
        return os.path.basename(os.readlink(f"/proc/{pid}/exe")).removesuffix(" (deleted)")
    except OSError:
        return "a program"


def threads_of(pid: int) -> list[int]:
    try:
        return sorted(map(int, os.listdir(f"/proc/{pid}/task")))
    except OSError:
        return []


def activity(thread: int) -> tuple[str, int]:
    """A thread's state, as `ps` shows it, and how often it has left the CPU. "X" once it is gone."""
    found = _SWITCHES.search(read(thread, "status"))
    return (found[1].decode(), int(found[2]) + int(found[3])) if found else ("X", 0)


def is_alive(thread: int) -> bool:
    return activity(thread)[0] not in "ZX"


def living_thread(pid: int) -> int | None:
    """Once its first thread has exited, a process shows its memory only under the others' ids."""
    return pid if is_alive(pid) else next(filter(is_alive, threads_of(pid)), None)


def family(root: int) -> dict[int, int]:
    """The parent of `root`, of every living process that this one traces, and of their descendants."""
    statuses = {int(name): status_of(int(name)) for name in os.listdir("/proc") if name.isdigit()}
    parents = {pid: int(status["PPid"]) for pid, status in statuses.items() if status}
    members = {pid for pid in parents if pid == root or statuses[pid]["TracerPid"] == str(os.getpid())}
    while more := {pid for pid, parent in parents.items() if parent in members} - members:
        members |= more
    return {pid: parents[pid] for pid in sorted(members) if living_thread(pid)}


def spare_memory() -> int:
    """The bytes that this process can take before the machine, or the container it is in, runs short."""
    available = re.search(rb"MemAvailable: +(\d+)", read(".", "meminfo"))
    room = [int(available[1]) << 10 if available else 0]
    group = os.fsdecode(read("self", "cgroup").rpartition(b"0::")[2].strip())
    while True:
        most, used = (read(f"../sys/fs/cgroup{group}", f"memory.{n}").strip() for n in ("max", "current"))
        if most.isdigit() and used.isdigit():
            room.append(int(most) - int(used))
        if group == os.path.dirname(group):
            return min(room)
        group = os.path.dirname(group)


def ptrace_advice(pid: int) -> str:
    """Why tracing a process is refused, and what to do about it."""
    status = status_of(pid)
    scope = read("sys", "kernel/yama/ptrace_scope").strip().decode()
    if (tracer := int(status.get("TracerPid", 0))) != 0:
        tracing = status_of(tracer)
        name, number = tracing.get("Name", "a debugger"), tracing.get("Tgid", tracer)
        return f"{name} (process {number}) is already tracing it; ask there, or detach that first"
    if os.geteuid() != 0 and set(status.get("Uid", "").split()) - {str(os.geteuid())}:
        return "it belongs to another user; run this as that user, or with sudo"
    if scope == "3":
        return "kernel.yama.ptrace_scope is 3, which forbids it until a reboot; use a core instead"
    if scope in ("1", "2") and os.geteuid() != 0:
        return f"kernel.yama.ptrace_scope is {scope}; use sudo, or `sudo sysctl kernel.yama.ptrace_scope=0`"
    return "a security policy forbids ptrace; use sudo, and start a container with --cap-add=SYS_PTRACE"
