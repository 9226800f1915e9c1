"""Waits for what lies outside Haskell: pipes, sockets, child processes and C mutexes."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from ...cstack.foreign_calls import is_computing
from ...errors import DamageError
from ...rts.waits import observed
from ...target.observations import FileKind
from ...target.system_calls import CallKind, call_in_registers
from .resource import Peer, Resource, ResourceKind, WaitRole

if TYPE_CHECKING:
    from ...rts.threads import Thread
    from ...rts.waits import Wait
    from ...stop import Stop
    from ...target.observations import Descriptor
    from ...target.system_calls import SystemCall

_FUTEX_WAITS = (0, 128)  # shared and private
_CONTENDED = 2
_OWNER_OFFSET = 8  # in glibc's pthread_mutex_t
_MAX_PID = 1 << 22


def _file(it: Resource) -> str:
    """As in "fd 7, a full pipe (65,536 of 65,536 bytes)"."""
    file, name = it.file, f"fd {it.descriptor}"
    if file is None or file.kind is FileKind.FILE:
        return name
    if file.kind is FileKind.PIPE and file.unread is not None:
        amount = f" ({file.unread:,} of {file.capacity:,} bytes)"
        return f"{name}, a {'full ' * file.writes}pipe{amount}" if file.unread else f"{name} (an empty pipe)"
    if file.kind is FileKind.LISTENER:
        return f"{name} (a listening socket{f' with {file.unread:,} connections queued' * bool(file.unread)})"
    counts = {"unsent": file.unsent, "unread": file.unread}
    queues = [f"{count:,} bytes {state}" for state, count in counts.items() if count]
    return f"{name} (a {file.kind}{' with ' * bool(queues)}{' and '.join(queues)})"


def _peer(peer: Peer) -> str:
    name = f"process {peer.pid} ({peer.name})"
    if peer.hang:
        return f"{name}, which is stuck itself: {peer.hang.summary.removesuffix('.')}"
    if peer.stopped:
        return f"{name}, which a signal has stopped"
    if peer.pipe is None:
        return name
    if peer.pipe.writes:
        return f"{name}, which waits for input on a pipe that this process keeps open as fd {peer.descriptor}"
    amount = f" ({peer.pipe.unread:,} bytes)" if peer.pipe.unread else ""
    ours = f"that this process has as fd {peer.descriptor} and is not reading"
    return f"{name}, which is blocked writing to a full pipe{amount} {ours}"


def _input(it: Resource) -> str:
    noun = "a connection" if it.file and it.file.kind is FileKind.LISTENER else "input"
    return f"{noun} on {_file(it)}" + (f" from {_peer(it.peer)}" if it.peer else "")


def _output(it: Resource) -> str:
    reader = ", whose other end is in this process" * (it.process is not None)
    return f"room to write to {_file(it)}" + (f", read by {_peer(it.peer)}" if it.peer else reader)


def _child(it: Resource) -> str:
    if it.peer:
        return f"the exit of child {_peer(it.peer)}"
    return f"the exit of child process {it.identity}" if it.identity else "the exit of a child process"


def _mutex(it: Resource) -> str:
    return f"the C mutex at {it.identity:#x}" + f" that OS thread {it.process} has locked" * (not it.actors)


_DRAIN = "Read all of a child's output, on each of its pipes, while writing to it and before waiting for it."
INPUT = ResourceKind("input", _input, "Close a child's input when it is complete, with `hClose`.")
OUTPUT = ResourceKind("output", _output, "Something has to read the other end, in another thread or process.")
CHILD = ResourceKind("child", _child, INPUT.advice)
C_MUTEX = ResourceKind(
    "c_mutex",
    _mutex,
    "Unlock a C mutex in the call that locks it, or on a bound thread (forkOS); it is not re-entrant.",
)


class Outside:
    def __init__(self, stop: Stop) -> None:
        self._stop = stop
        seen = stop.shared(observed)
        self._processes = seen.processes if seen else {}
        self._own = seen and seen.processes[seen.pid]

    def of(self, wait: Wait) -> Resource | None:
        if wait.descriptor is not None and wait.writes is not None:
            return self._transfer(wait.descriptor, wait.writes)
        return self.of_os_thread(wait.call.os_thread) if wait.call else None

    def of_os_thread(self, os_thread: int | None) -> Resource | None:
        call = None if os_thread is None else self._system_call(os_thread)
        if call and call.descriptor is not None:
            return self._transfer(call.descriptor, call.kind is CallKind.WRITE)
        if call and call.child is not None:
            return self._child(call.child)
        return self._mutex(call) if call and call.kind is CallKind.FUTEX else None

    def _system_call(self, os_thread: int) -> SystemCall | None:
        stop = self._stop
        if is_computing(stop, os_thread):
            return None
        seen = self._own and self._own.threads.get(os_thread)
        if seen and seen.call:
            return seen.call
        return call_in_registers(stop.runtime.machine.cpu, stop.backend.registers(os_thread))

    def _transfer(self, number: int, writes: bool) -> Resource | None:
        file = self._own and self._own.descriptors.get(number)
        if file and file.kind is FileKind.FILE and writes:
            return None
        kind, role = (OUTPUT, WaitRole.FULL) if writes else (INPUT, WaitRole.INPUT)
        found = Resource(kind, role, number, is_certain=False, descriptor=number, file=file)
        if not file:
            return found
        end = (file.inode, not writes) if file.kind is FileKind.PIPE else (file.peer, False)
        others = [pid for pid in self._ends.get(end, ()) if self._processes[pid] is not self._own]
        if others:
            return self._with_peer(found, [self._peer(pid, except_for=file.inode) for pid in others])
        return found._replace(process=self._ends[end][0]) if end in self._ends else found

    def _child(self, wanted: int) -> Resource:
        found = Resource(CHILD, WaitRole.RESULT, wanted)
        children = [
            pid
            for pid, process in self._processes.items()
            if self._processes.get(process.parent) is self._own and wanted in (0, pid, process.own_pid)
        ]
        return self._with_peer(found, [*map(self._peer, children)]) if children else found

    def _with_peer(self, found: Resource, peers: list[Peer]) -> Resource:
        """A process that waits for this one in turn makes a wait of any kind a limit."""
        peer = max(peers, key=lambda each: each.is_stuck)
        if peer.pipe and not peer.pipe.writes:
            found = found._replace(kind=found.kind._replace(advice=_DRAIN))
        return found._replace(peer=peer, role=WaitRole.FULL if peer.is_stuck else found.role)

    def _peer(self, pid: int, except_for: int = 0) -> Peer:
        """A process or, as under a shell, the descendant of it that is held up."""
        family, own = [pid], self._own
        for each in family:
            process = self._processes[each]
            peer = Peer(each, process.name, process.hang, any(t.stopped for t in process.threads.values()))
            for thread in process.threads.values():
                number = thread.call.descriptor if thread.call else None
                file = None if number is None else process.descriptors.get(number)
                if file and file.inode != except_for:
                    ours = self._own_pipes.get((file.inode, not file.writes))
                    if ours and (peer.pipe is None or not ours[1].writes):
                        peer = peer._replace(descriptor=ours[0], pipe=ours[1])
            if peer.is_stuck or peer.pipe:
                return peer
            children = (
                n for n, child in self._processes.items() if child.parent == each and child is not own
            )
            family += [child for child in children if child not in family]
        return Peer(pid, self._processes[pid].name)

    @cached_property
    def _own_pipes(self) -> dict[tuple[int, bool], tuple[int, Descriptor]]:
        files = self._own.descriptors.items() if self._own else ()
        return {(file.inode, file.writes): (n, file) for n, file in files if file.kind is FileKind.PIPE}

    @cached_property
    def _ends(self) -> dict[tuple[int, bool], list[int]]:
        """The processes that have each socket, and each end of a pipe."""
        ends: dict[tuple[int, bool], list[int]] = {}
        for pid, process in self._processes.items():
            for end in {(file.inode, file.writes) for file in process.descriptors.values() if file.inode}:
                ends.setdefault(end, []).append(pid)
        return ends

    def _mutex(self, call: SystemCall) -> Resource | None:
        """glibc's mutex waits while its first word says that it is contended, and records its owner."""
        stop, (address, operation, value) = self._stop, call.arguments
        if operation & 0xFFFFFFFF not in _FUTEX_WAITS or value & 0xFFFFFFFF != _CONTENDED:
            return None
        try:
            state, count, owner = (stop.memory.integer(address + at, 4) for at in (0, 4, _OWNER_OFFSET))
        except DamageError:
            return None
        if state != _CONTENDED or count >= _MAX_PID or not 0 < owner < _MAX_PID:
            return None
        threads = self._own.threads.items() if self._own else ()
        owner = next((number for number, thread in threads if thread.own_id == owner), owner)
        caller = self._callers.get(owner)
        return Resource(C_MUTEX, WaitRole.LOCK, address, [caller] if caller else [], process=owner)

    @cached_property
    def _callers(self) -> dict[int | None, Thread]:
        """By OS thread, the program's own threads that are in foreign calls."""
        stop, threads = self._stop, self._stop.threads
        calling = map(threads.at, reversed(threads.tasks.foreign_calls))
        own = (t for t in calling if not threads.managers.service(stop.backtrace(t).stack))
        # The runtime records no OS thread unless it is threaded.
        first = min(stop.backend.os_threads(), default=None)
        return {threads.os_thread_of(t) if stop.runtime.way.threaded else first: t for t in own}
