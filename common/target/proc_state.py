"""Descriptors, OS threads and related processes, read from /proc. Nothing here stops or wakes a process."""

from __future__ import annotations

import fcntl
import os
import re
import sys
import termios
import time
from contextlib import suppress

from .. import log
from . import proc
from .observations import Descriptor, FileKind, Observations, OsThread, ProcessState
from .system_calls import system_call

_MAX_RELATIVES = 256
_MAX_SECONDS = 0.5  # spent on them
_LINK = re.compile(r"(pipe|socket):\[(\d+)\]")
_OWN_ID = re.compile(rb"^NSpid:.*\t(\d+)$", re.MULTILINE)
_TCP_LISTEN, _UNIX_ACCEPTS = b"0A", 1 << 16


def clock_of(pid: int) -> int:
    """The process's CLOCK_MONOTONIC, which a time namespace shifts."""
    shifts = (
        re.search(rb"monotonic +(\S+) +(\d+)", proc.read(each, "timens_offsets")) for each in (pid, "self")
    )
    theirs, ours = (int(shift[1]) * 10**9 + int(shift[2]) if shift else 0 for shift in shifts)
    return time.monotonic_ns() + theirs - ours


def observe(pid: int, cpu: str, clock: int) -> Observations:
    parents = proc.parents()
    processes = {pid: _process(pid, parents.get(pid, 0), cpu, _sockets(pid))}
    pipes = _pipes(processes[pid])
    descendants = proc.descendants([pid], parents)
    # The other end of a standard stream is mostly with the parent, or a sibling in a shell's pipeline.
    parent = parents.get(pid)
    others = [each for each in parents if parent in (each, parents[each]) and each != pid and pipes]
    deadline = time.monotonic() + _MAX_SECONDS
    for each in [*descendants, *others][:_MAX_RELATIVES]:
        if time.monotonic() > deadline:
            break
        if each in descendants or not pipes.isdisjoint(inode for _, _, inode in _links(each)):
            processes[each] = _process(each, parents[each], cpu, {})
    return Observations(pid, clock, processes)


def family_threads(pid: int, cpu: str) -> dict[int, OsThread]:
    """Those of a process and of its descendants."""
    family = [pid, *proc.descendants([pid], proc.parents())[:_MAX_RELATIVES]]
    return {number: thread for each in family for number, thread in _threads(each, cpu).items()}


def _pipes(process: ProcessState) -> set[int]:
    return {each.inode for each in process.descriptors.values() if each.kind is FileKind.PIPE}


def _process(pid: int, parent: int, cpu: str, sockets: dict[int, Descriptor]) -> ProcessState:
    descriptors = {}
    for number, kind, inode in _links(pid):
        known = _pipe(pid, number, inode) if kind is FileKind.PIPE else sockets.get(inode)
        descriptors[number] = known or Descriptor(kind, inode)
    name, threads = proc.read(pid, "comm").strip().decode(errors="replace"), _threads(pid, cpu)
    return ProcessState(threads[pid].own_id if pid in threads else pid, parent, name, descriptors, threads)


def _links(pid: int) -> list[tuple[int, FileKind, int]]:
    links = []
    for number in proc.numbers_in(f"/proc/{pid}/fd"):
        with suppress(OSError):  # It has just been closed.
            target = os.readlink(f"/proc/{pid}/fd/{number}")
            if found := _LINK.fullmatch(target):
                links.append((number, FileKind(found[1]), int(found[2])))
            else:
                is_terminal = target.startswith(("/dev/pts/", "/dev/tty"))
                links.append((number, FileKind.TERMINAL if is_terminal else FileKind.FILE, 0))
    return links


def _pipe(pid: int, number: int, inode: int) -> Descriptor | None:
    """Only a descriptor tells how full a pipe is. One more for an end that is open changes nothing."""
    path, pipe = f"/proc/{pid}/fd/{number}", None
    with log.skipping(f"the contents of {path}", OSError):
        pipe = Descriptor(FileKind.PIPE, inode, writes=bool(os.lstat(path).st_mode & 0o200))
        # The number may be given to another file at any moment, which is not to be opened.
        with open(os.open(path, os.O_PATH), "rb", buffering=0) as pinned:
            path = f"/proc/self/fd/{pinned.fileno()}"
            if os.readlink(path) == f"pipe:[{inode}]":
                mode = os.O_WRONLY if pipe.writes else os.O_RDONLY
                with open(os.open(path, mode | os.O_NONBLOCK), "rb", buffering=0) as end:
                    unread = int.from_bytes(fcntl.ioctl(end, termios.FIONREAD, bytes(4)), sys.byteorder)
                    pipe = pipe._replace(unread=unread, capacity=fcntl.fcntl(end, fcntl.F_GETPIPE_SZ))
    return pipe


def _sockets(pid: int) -> dict[int, Descriptor]:
    """By inode, those of the process's network namespace."""
    rows = [
        line.split() for name in ("tcp", "tcp6") for line in proc.read(pid, f"net/{name}").splitlines()[1:]
    ]
    inodes = {(row[1], row[2]): int(row[9]) for row in rows}
    sockets = {}
    for _, local, remote, state, queues, *rest in rows:
        unsent, unread = (int(count, 16) for count in queues.split(b":"))
        kind, inode = FileKind.LISTENER if state == _TCP_LISTEN else FileKind.SOCKET, int(rest[4])
        sockets[inode] = Descriptor(kind, inode, False, unread, unsent, peer=inodes.get((remote, local), 0))
    for flags, number in re.findall(rb"(?m)^\w+: \w+ \w+ (\w+) \w+ \w+ +(\d+)", proc.read(pid, "net/unix")):
        if int(flags, 16) & _UNIX_ACCEPTS:
            sockets[int(number)] = Descriptor(FileKind.LISTENER, int(number))
    sockets.pop(0, None)
    return sockets


def _threads(pid: int, cpu: str) -> dict[int, OsThread]:
    threads, tick = {}, os.sysconf("SC_CLK_TCK")
    for number in proc.threads_of(pid):
        (state, switches), stat = proc.activity(number), proc.stat_of(f"{pid}/task/{number}")
        if stat:
            found, sleep = _OWN_ID.search(proc.read(number, "status")), proc.sleep_of(number)
            call = system_call(cpu, sleep.number, sleep.arguments) if sleep and sleep.arguments else None
            own_id, seconds = int(found[1]) if found else number, (int(stat[11]) + int(stat[12])) / tick
            threads[number] = OsThread(own_id, call, seconds, switches, state == "T")
    return threads
