"""A throw, read from an OS thread that is stopped at one of the `sites`."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from .. import log
from ..binary.closure_types import ClosureType
from ..errors import InspectError
from ..stop import Backtrace
from .sites import ThrowSites, throw_sites

if TYPE_CHECKING:
    from ..loaded import Binary
    from ..rts.threads import Thread
    from ..stackwalk import Stack
    from ..stop import Stop

_CATCHES = (ClosureType.CATCH_FRAME, ClosureType.CATCH_STM_FRAME)
_START_FRAMES = 2  # below a top handler: the stop frame, and for a call from C the one that runs the action


class Throw(NamedTuple):
    thread: Thread  # that gets the exception
    stack: Stack
    exception: int  # often still a thunk
    is_async: bool

    @property
    def backtrace(self) -> Backtrace:
        return Backtrace(self.thread, None, self.stack)


def sites_of(binary: Binary) -> ThrowSites:
    """Where to break. Use it as `binary.shared(sites_of)`."""
    return throw_sites(binary.reader, binary.tables)


def throw_at(stop: Stop, os_thread: int, sites: ThrowSites) -> Throw | None:
    """None elsewhere, and where the runtime only freezes or deletes a thread, with no exception."""
    machine, registers = stop.runtime.machine, stop.backend.registers(os_thread)
    pc = registers.get(machine.pc)
    if pc == sites.synchronous:
        base, sp, exception = (registers[machine.stg_registers[role]] for role in ("BaseReg", "Sp", "R1"))
        thread = running_thread(stop, base)
        return Throw(thread, stop.walker.walk(thread.stack_object, sp), exception, is_async=False)
    if pc is None or pc != sites.asynchronous:
        return None
    arguments = [registers[name] for name in machine.c_arguments[:3]]
    _, tso, exception = arguments or stop.memory.words(registers[machine.c_sp] + machine.word_size, 3)
    if not exception:
        return None
    thread = stop.threads.at(tso)
    return Throw(thread, stop.walker.walk(thread.stack_object), exception, is_async=True)


def running_thread(stop: Stop, base_register: int) -> Thread:
    capability = base_register - stop.runtime.layout.offset("Capability.r")
    return stop.threads.at(stop.runtime.field(capability, "Capability.r.rCurrentTSO"))


def current_throw(stop: Stop) -> Throw | None:
    """That of the selected OS thread, if a debugger has stopped it at one."""
    os_thread = next(iter(stop.backend.os_threads()), 0)
    pc = stop.backend.registers(os_thread).get(stop.runtime.machine.pc, 0)
    with log.skipping("whether this is a throw", InspectError):
        if stop.runtime.image.segment_at(pc):
            return throw_at(stop, os_thread, stop.binary.shared(sites_of))
    return None


def catch_frames(stop: Stop, stack: Stack) -> list[int]:
    """The index of each, innermost first."""
    found: list[int] = []
    for key in (key for key in set(stack.keys) if stop.tables.at(key).type in _CATCHES):
        for number in range(stack.keys.count(key)):  # There may be millions of other frames.
            found.append(stack.keys.index(key, found[-1] + 1 if number else 0))
    return sorted(found)


def is_uncaught(stop: Stop, throw: Throw) -> bool:
    """Whether only the handler that the thread was started with can catch it, which ends the thread.

    Any other handler may still pass it on, as those of `bracket` and `finally` do.
    """
    stack = throw.stack
    catches = catch_frames(stop, stack)
    if not stack.complete or len(catches) > 2:
        return False
    if not catches:
        return True
    last_frames = _START_FRAMES if throw.thread.in_call else 1
    if len(stack) - catches[-1] - 1 > last_frames:
        return False
    # forkOS puts its handler inside that of a call from C.
    may_be_bound = stop.runtime.way.threaded and throw.thread.in_call
    if may_be_bound and catches[1:] == [catches[0] + 1] and throw.thread.id != stop.threads.main_id:
        handler = stop.closures.value_at(handler_of(stop, stack, catches[0]))
        return (stop.names.of_table(handler.table).name or "").startswith("childHandler")
    return len(catches) == 1


def handler_of(stop: Stop, stack: Stack, index: int) -> int:
    frame = stack[index]
    is_stm = frame.table.type == ClosureType.CATCH_STM_FRAME
    return stop.runtime.field(
        frame.address, "StgCatchSTMFrame.handler" if is_stm else "StgCatchFrame.handler"
    )
