"""What a process shows and its memory does not: the kernel's side of it, and how it changed over time.

`snapshot` and `run` keep this in a note of the core.
"""

from __future__ import annotations

from enum import StrEnum, auto
from typing import Any, NamedTuple

from .. import log
from .system_calls import CallKind, SystemCall

_FORMAT = 1
_MAX_NOTE_BYTES = 256 << 20


class FileKind(StrEnum):
    PIPE = auto()
    SOCKET = auto()
    LISTENER = auto()
    TERMINAL = auto()
    FILE = auto()


class Descriptor(NamedTuple):
    """It has no path or address, which may be private."""

    kind: FileKind
    inode: int = 0
    writes: bool = False  # which end of a pipe
    unread: int | None = None  # bytes; for a listener, connections that have not been accepted
    unsent: int | None = None  # of a socket
    capacity: int | None = None  # of a pipe
    peer: int = 0  # the inode of a socket's other end, if that is on this machine


class OsThread(NamedTuple):
    own_id: int  # in the process's own pid namespace
    call: SystemCall | None  # None while it computes
    cpu_seconds: float
    switches: int  # how often it has left the CPU
    stopped: bool  # by a signal or a debugger


class ChildHang(NamedTuple):
    """The verdict on a child that is a Haskell program too."""

    summary: str
    signature: list[str]


class ProcessState(NamedTuple):
    own_pid: int
    parent: int
    name: str
    descriptors: dict[int, Descriptor]
    threads: dict[int, OsThread]
    hang: ChildHang | None = None


class Transaction(StrEnum):
    NONE = auto()  # The thread is outside one, or has just committed one.
    VALID = auto()
    INVALID = auto()  # It has read a TVar that has changed since, and so starts again.


class History(NamedTuple):
    """The time before the stop."""

    seconds: float
    # At its start: each Haskell thread's allocation counter and block_info, and each OS thread.
    threads: dict[int, tuple[int, int]]
    os_threads: dict[int, OsThread]
    looks: int
    collecting: int  # the looks that found a collection under way
    running: dict[int, list[Transaction]]  # by Haskell thread: one for each look that found it running
    scheduler_ran: bool  # by the runtime's timer, where that can be found
    major_collections: int
    allocated_bytes: int
    heap_bytes: int


class Observations(NamedTuple):
    pid: int
    clock: int  # CLOCK_MONOTONIC at the stop, in nanoseconds
    processes: dict[int, ProcessState]  # this one, its descendants, and others that share its pipes
    history: History | None = None

    def to_note(self) -> bytes:
        import json
        import zlib

        return zlib.compress(json.dumps([_FORMAT, *self]).encode(), 1)


def from_note(note: bytes) -> Observations | None:
    """None for a note that is damaged, or from a later release."""
    import json
    import zlib

    errors = ValueError, TypeError, AttributeError, RecursionError, zlib.error
    with log.skipping("the core's note on the process", *errors):
        version, *fields = json.loads(zlib.decompressobj().decompress(note, _MAX_NOTE_BYTES))
        if version == _FORMAT:
            pid, clock, processes, history = fields
            states = {int(number): _process(*state) for number, state in processes.items()}
            return Observations(pid, clock, states, history and _history(*history)) if pid in states else None
    return None


def _process(own_pid: int, parent: int, name: str, files: Any, threads: Any, hang: Any) -> ProcessState:
    descriptors = {int(n): Descriptor(FileKind(kind), *rest) for n, (kind, *rest) in files.items()}
    return ProcessState(own_pid, parent, name, descriptors, _os_threads(threads), hang and ChildHang(*hang))


def _os_threads(threads: Any) -> dict[int, OsThread]:
    return {
        int(number): OsThread(own_id, call and SystemCall(CallKind(call[0]), tuple(call[1])), *rest)
        for number, (own_id, call, *rest) in threads.items()
    }


def _history(*fields: Any) -> History:
    read: Any = History(*fields)
    history: History = read._replace(
        threads={int(number): (count, blocker) for number, (count, blocker) in read.threads.items()},
        os_threads=_os_threads(read.os_threads),
        running={int(number): [*map(Transaction, looks)] for number, looks in read.running.items()},
    )
    return history
