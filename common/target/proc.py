"""What Linux's /proc says about processes and their threads. Of one that is gone, it says nothing."""

from __future__ import annotations

import os
import re
from array import array
from collections import defaultdict
from typing import TYPE_CHECKING, NamedTuple

from .. import log

if TYPE_CHECKING:
    from collections.abc import Iterable

_SWITCHES = rb"(?ms)^State:\t(.).*^voluntary_ctxt_switches:\t(\d+)\s+\w+:\t(\d+)"
_AT_ENTRY = 9


class Sleep(NamedTuple):
    """A thread that is asleep in the kernel."""

    number: int  # of its system call; -1 in a page fault
    arguments: list[int]
    sp: int
    pc: int


def read(pid: int | str, name: str) -> bytes:
    try:
        with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
            return file.readall()
    except OSError:
        return b""


def status_of(pid: int) -> dict[str, str]:
    fields = (line.partition(":") for line in os.fsdecode(read(pid, "status")).split("\n"))
    return {name: value.strip() for name, colon, value in fields if colon}


def stat_of(task: int | str) -> list[bytes]:
    """From the state on. The name before it may hold anything."""
    return read(task, "stat").rpartition(b")")[2].split()


def numbers_in(folder: str) -> list[int]:
    """The processes, threads or descriptors that a folder lists."""
    with log.skipping(folder, OSError):
        return sorted(map(int, filter(str.isdigit, os.listdir(folder))))
    return []


def threads_of(pid: int) -> list[int]:
    return numbers_in(f"/proc/{pid}/task")


def process_of(thread: int) -> int:
    return int(status_of(thread).get("Tgid", 0))


def name_of(pid: int) -> str:
    try:
        return os.path.basename(os.readlink(f"/proc/{pid}/exe")).removesuffix(" (deleted)")
    except OSError:
        return "a program"


def program_id(pid: int) -> tuple[int, int, int] | None:
    """The same for all processes that run one file."""
    try:
        status = os.stat(f"/proc/{pid}/exe")
    except OSError:
        return None
    return status.st_dev, status.st_ino, status.st_ctime_ns


def entry_point(pid: int) -> int | None:
    """The dynamic loader jumps there when it has done its work."""
    vector = read(pid, "auxv")
    # The first key is small, so in a 64-bit process one half of it is zero.
    words = array("I" if any(vector[:4]) and any(vector[4:8]) else "Q", vector)
    return dict(zip(words[::2], words[1::2])).get(_AT_ENTRY)


def signals(thread: int, *sets: str) -> set[int]:
    """Those in any of the named sets: SigPnd for the pending, SigIgn the ignored, SigCgt the caught."""
    status = status_of(thread)
    masks = (int(status.get(name, "0"), 16) for name in sets)
    return {bit + 1 for mask in masks for bit in range(mask.bit_length()) if mask >> bit & 1}


def activity(thread: int) -> tuple[str, int]:
    """A thread's state, as `ps` shows it, and how often it has left the CPU. "X" once it is gone."""
    found = re.search(_SWITCHES, read(thread, "status"))
    return (found[1].decode(), int(found[2]) + int(found[3])) if found else ("X", 0)


def sleep_of(thread: int) -> Sleep | None:
    """None for a thread that is running."""
    number, *rest = read(thread, "syscall").split() or [b""]
    words = [int(word, 16) for word in rest]
    return Sleep(int(number), words[:-2], *words[-2:]) if words and words[-1] else None


def is_alive(thread: int) -> bool:
    return activity(thread)[0] not in "ZX"


def living_thread(pid: int) -> int | None:
    """Once its first thread has exited, a process shows its memory only under the others' ids."""
    return pid if is_alive(pid) else next(filter(is_alive, threads_of(pid)), None)


def parents(pids: Iterable[int] | None = None) -> dict[int, int]:
    """The parent of each of those processes that is alive; by default, of all."""
    stats = ((pid, stat_of(pid)) for pid in (numbers_in("/proc") if pids is None else pids))
    return {pid: int(stat[1]) for pid, stat in stats if stat and (stat[0] != b"Z" or living_thread(pid))}


def descendants(roots: Iterable[int], parent_of: dict[int, int]) -> list[int]:
    """The nearest first."""
    children = defaultdict(list)
    for child, parent in parent_of.items():
        children[parent].append(child)
    found = [child for root in roots for child in children.pop(root, [])]
    for each in found:
        found += children.pop(each, [])
    return found
