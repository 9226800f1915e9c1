"""Which C function a Haskell thread has called."""

from __future__ import annotations

from itertools import chain, islice, takewhile
from typing import TYPE_CHECKING, NamedTuple

from ..binary.code_name import NamedBy
from ..binary.zencoding import c_title
from ..target.cpu import code_in
from .words import return_addresses

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..rts.threads import Thread
    from ..stop import Stop
    from ..target.backend import Backend

_MAX_C_FRAMES = 128


class ForeignCall(NamedTuple):
    os_thread: int | None
    function: str | None = None  # the one that Haskell called
    innermost: str | None = None  # the one that is executing
    callback: int | None = None  # the thread in which it has called back into Haskell
    reenters: bool = False  # it is unsafe, and waits to call back

    @property
    def text(self) -> str:
        """What follows "a foreign call"."""
        words = [f"to {c_title(self.function)}"] if self.function else []
        if self.innermost and self.innermost != self.function:
            words.append(f"(now in {self.innermost})")
        if self.os_thread is not None:
            words.append(f"on OS thread {self.os_thread}")
        if self.callback:
            words.append(f"that has called back into thread {self.callback}")
        return "".join(f" {word}" for word in words)


def unsafe_call(stop: Stop, thread: Thread) -> ForeignCall | None:
    """The call that a running thread is in. It keeps its capability."""
    activation = stop.activation(thread)
    if activation is None:
        owner = stop.threads.os_thread_of(thread) if stop.threads.is_executing(thread) else None
        pc = _pc(stop.backend, owner)
        # With no C stack to go by, only code outside the runtime's own file is surely foreign.
        outside = pc and not stop.runtime.image.segment_at(pc) and not stop.names.is_haskell_code(pc)
        return ForeignCall(owner, None, _innermost(stop, pc)) if pc and outside else None
    if activation.c_pc is None:
        return None
    if stop.names.of_code(activation.pc - 1).source is NamedBy.RUNTIME:
        return None  # A primitive operation that is written in C.
    function = _callee(stop, activation.os_thread, activation.pc)
    call = ForeignCall(activation.os_thread, function, _innermost(stop, activation.c_pc))
    if is_computing(stop, activation.os_thread) is False:
        c_sp = stop.backend.registers(activation.os_thread)[stop.runtime.machine.c_sp]
        inside = takewhile(activation.pc.__ne__, _return_addresses(stop, c_sp))
        return call._replace(reenters="rts_lock" in map(stop.live_sp.callee, inside))
    return call


def is_computing(stop: Stop, os_thread: int | None) -> bool | None:
    """False if an OS thread is in a system call. None if that cannot be told."""
    pc = _pc(stop.backend, os_thread)
    waits = code_in(stop.memory).in_system_call(pc) if pc else None
    return None if waits is None else not waits


def safe_call(stop: Stop, thread: Thread) -> ForeignCall:
    owner = stop.threads.os_thread_of(thread)
    if callback := stop.shared(callbacks).get(thread.id):
        return ForeignCall(owner, callback=callback.id)
    # Only the threaded runtime records the OS thread; the other has just one that runs Haskell.
    unknown = [] if stop.runtime.way.threaded else stop.backend.os_threads()
    for os_thread in unknown if owner is None else [owner]:
        if call := _call_on(stop, os_thread):
            return call
    pc = _pc(stop.backend, owner)
    return ForeignCall(owner, None, _innermost(stop, pc) if pc else None)


def own_c_function(stop: Stop, os_thread: int | None) -> str | None:
    """The innermost function of the executable's that is on an OS thread's stack."""
    c_sp = None if os_thread is None else stop.backend.registers(os_thread).get(stop.runtime.machine.c_sp)
    executable = stop.runtime.images.all[0]
    for address in islice(_return_addresses(stop, c_sp), _MAX_C_FRAMES) if c_sp else ():
        if executable.segment_at(address) and code_in(stop.memory).follows_call(address):
            return _innermost(stop, address)
    return None


def _pc(backend: Backend, os_thread: int | None) -> int | None:
    return None if os_thread is None else backend.registers(os_thread).get(backend.machine.pc)


def callbacks(stop: Stop) -> dict[int, Thread]:
    """By the id of the thread whose foreign call each runs inside."""
    unfinished = (thread for thread in stop.threads.bound() if not thread.finished)
    return {caller.id: thread for thread in unfinished if (caller := stop.threads.caller_of(thread))}


def _innermost(stop: Stop, pc: int) -> str | None:
    """A function or, where it has no symbol, its file."""
    name = stop.names.of_code(pc).name
    return name and name.partition("+0x")[0].partition("@")[0]


def _callee(stop: Stop, os_thread: int, return_address: int) -> str | None:
    """A call through a register does not name its function, but a debugger's unwinder may."""
    if name := stop.live_sp.callee(return_address):
        return name
    frames = stop.backend.native_frames(os_thread, _MAX_C_FRAMES, return_address.__eq__) or []
    return frames[-2].name if len(frames) > 1 and frames[-1].pc == return_address else None


def _call_on(stop: Stop, os_thread: int) -> ForeignCall | None:
    machine, registers = stop.runtime.machine, stop.backend.registers(os_thread)
    if not {machine.pc, machine.c_sp} <= registers.keys():
        return None
    link = [registers.get(machine.link_register, 0)] if machine.link_register else []
    for word in chain(link, _return_addresses(stop, registers[machine.c_sp])):
        if word and stop.live_sp.returns_to_haskell(word):
            innermost = _innermost(stop, registers[machine.pc])
            return ForeignCall(os_thread, _callee(stop, os_thread, word), innermost)
    return None


def _return_addresses(stop: Stop, c_sp: int) -> Iterator[int]:
    return (value for _, value in return_addresses(stop.memory, stop.runtime.is_code, c_sp))
