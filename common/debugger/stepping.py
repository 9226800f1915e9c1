"""Where `ghc step`, `ghc next` and `ghc finish` end. The debugger runs to breakpoints, and asks at each.

A thread is known by its id and a frame by its depth, which outlast collections and changes of OS thread.
"""

from __future__ import annotations

from enum import StrEnum
from itertools import chain, islice
from typing import TYPE_CHECKING

from .. import log
from ..binary.closure_types import FRAMES, THUNKS, ClosureType
from ..binary.procedures import PROCEDURES, RETURN_POINTS, TOP_LEVEL
from ..errors import DamageError, InspectError
from ..exceptions.throw import catch_frames, running_thread, sites_of
from ..stacks.folding import FrameRole
from ..stacks.frame_names import FrameKind, describe_frame, holds_running_frame, instruction
from ..target.cpu import code_in
from .catching import throw_here
from .source_points import SourcePoints
from .thread_frames import chunk_depths, depth_in_bytes

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..binary.info_tables import InfoTable
    from ..rts.threads import Thread
    from ..stacks.frames import Frame
    from ..stackwalk import Stack
    from ..stop import Backtrace, Stop
    from .source_points import SourcePoint

MAX_BREAKPOINTS = 1000
_SEARCHED_FRAMES = 200
_HOLDING_FRAMES = 16
_ARGUMENT_BYTES = 1024  # that a function may have been passed on the stack


class StepEnd(StrEnum):
    ENTERED = "entered"
    RETURNED = "returned"
    BLOCKED = "blocked"
    THREW = "threw"
    ENDED = "ended"
    STOPPED = "stopped"  # by a breakpoint or a signal, in any thread
    EXITED = "exited"


class Motion:
    """One thread's way from where it stands. Its base is the frames under the code that it is in."""

    def __init__(self, stop: Stop, backtrace: Backtrace) -> None:
        self.thread_id = backtrace.thread.id
        self.caveats: list[str] = []
        self.end: StepEnd | None = None
        self.has_returned = False
        self._base = self._base_bytes = 0
        self._outer_handlers = 0  # the depth from which a catch frame is outside the code being stepped
        self._tables: dict[int, InfoTable] = {}  # by the address of each breakpoint in Haskell code
        symbol = stop.runtime.images.symbol_named("StgReturn")
        self._to_scheduler = symbol and symbol.address
        self._throws: set[int] = set()
        with log.skipping("where exceptions are thrown", InspectError):
            self._throws = {*filter(None, stop.binary.shared(sites_of)[:2])}
        if not self._to_scheduler or not self._throws:
            self.caveats.append("the runtime has no symbols, so a step may not end at a wait or a throw")

    @property
    def addresses(self) -> set[int]:
        return {*self._tables, *self._throws, *filter(None, [self._to_scheduler])}

    def ends_at(self, stop: Stop) -> bool:
        """Other threads may be running meanwhile, so this reads only the one at the breakpoint."""
        machine, registers = stop.runtime.machine, stop.backend.registers(stop.backend.os_threads()[0])
        pc, sp = registers[machine.pc], registers[machine.stg_registers["Sp"]]
        if pc in self._throws:
            throw = throw_here(stop)
            if throw and throw.thread.id == self.thread_id and not self._is_handled(stop, throw.stack):
                self.end = StepEnd.THREW
            return self.end is not None
        thread = running_thread(stop, registers[machine.stg_registers["BaseReg"]])
        if thread.id != self.thread_id:
            return False
        if pc == self._to_scheduler:
            self.end = StepEnd.ENDED if thread.finished else StepEnd.BLOCKED if thread.blocked else None
        elif self._ends_in(stop, thread, table := self._tables[pc], sp):
            self.has_returned = table.type in FRAMES
            returned = StepEnd.ENDED if table.type == ClosureType.STOP_FRAME else StepEnd.RETURNED
            self.end = returned if self.has_returned else StepEnd.ENTERED
        return self.end is not None

    def _is_handled(self, stop: Stop, stack: Stack) -> bool:
        """Whether the nearest handler is inside the code that is being stepped over."""
        nearest = next(iter(catch_frames(stop, stack)), None)
        return nearest is not None and len(_lasting(stop, stack, nearest)) > self._outer_handlers

    def _ends_in(self, stop: Stop, thread: Thread, table: InfoTable, sp: int) -> bool:
        raise NotImplementedError

    def _set_base(self, stop: Stop, backtrace: Backtrace, index: int) -> None:
        """To the frames from that one down."""
        stack = backtrace.stack
        self._base = self._outer_handlers = len(_lasting(stop, stack, index))
        self._base_bytes = (
            depth_in_bytes(chunk_depths(stop, backtrace.thread), stack[index].address)
            if index < len(stack)
            else 0
        )

    def _is_far_deeper(self, stop: Stop, thread: Thread, table: InfoTable, sp: int) -> bool:
        """Spares a walk of the stack at each level of a deep recursion."""
        own = stop.frames.size(sp, table) * stop.runtime.word_size if table.type in FRAMES else 0
        return depth_in_bytes(chunk_depths(stop, thread), sp) - own > self._base_bytes + _ARGUMENT_BYTES

    def _add_frame(self, stop: Stop, table: InfoTable) -> None:
        self._tables[stop.tables.entry_code(table.address)] = table


class Finish(Motion):
    """To the return from a frame, past the runtime's frames, which only hand the value on."""

    def __init__(
        self, stop: Stop, backtrace: Backtrace, selected: int | None, *, plain: bool = False
    ) -> None:
        """`selected` is the address of the frame to finish, if that is not the innermost.

        `plain` is the debugger's own finish: to the very next frame, whatever happens on the way.
        """
        super().__init__(stop, backtrace)
        stack, (pc, first) = backtrace.stack, _innermost(stop, backtrace)
        if selected is not None:
            first = next((at + 1 for at in range(len(stack)) if stack[at].address == selected), first)
            pc = stack[first - 1].table.address
        if plain:
            self._to_scheduler, self._throws = None, set()
        procedure = stop.names.procedures.around(pc) if pc else None
        self.result_type = stop.names.of_table(procedure).type if procedure else None
        for index in range(first, len(stack)):
            described = describe_frame(stop, stack[index])
            if plain or described.kind in (FrameKind.RETURN, FrameKind.STOP):
                self._add_frame(stop, stack[index].table)
                self._set_base(stop, backtrace, index)
                self._outer_handlers = len(_lasting(stop, stack, first))
                return
            if (described.name.name or "").startswith("stg_ap_"):
                self.result_type = None  # The result is a function, which is yet to be applied.
        raise InspectError(f"thread {self.thread_id} has no compiled Haskell frame to return to")

    def _ends_in(self, stop: Stop, thread: Thread, table: InfoTable, sp: int) -> bool:
        if self._is_far_deeper(stop, thread, table, sp):
            return False
        return len(_lasting(stop, stop.walker.walk(thread.stack_object, sp))) <= self._base


class SourceStep(Motion):
    """To the next span of the user's code or, with `over`, of the same binding or of a caller."""

    def __init__(self, stop: Stop, backtrace: Backtrace, *, over: bool) -> None:
        super().__init__(stop, backtrace)
        stack, activation = backtrace.stack, backtrace.activation
        pc, first = _innermost(stop, backtrace)
        waiting = range(first if activation else 0, min(len(stack), _SEARCHED_FRAMES))
        callers = [index for index in waiting if _is_users_return(stop, stack, index)]
        name = stop.names.of_code(pc) if pc else None
        if not (name and name.is_users and name.location):
            name = None
            if callers:
                pc, first = stack[callers[0]].table.address, callers[0] + 1
                name = stop.names.of_code(pc)
        self._set_base(stop, backtrace, first)
        self._start = activation and activation.pc
        self._procedure = stop.names.procedures.around(pc) if pc and name else None
        # After a throw, the next code to run is a handler, which may be anywhere.
        self._over = over and name is not None and self._start not in self._throws
        self._bindings = {name.name, (name.inlined or "").partition(".")[0]} if name else set()
        points = self._points(stop, pc if name else None)
        self._tables = {point.address: point.table for point in islice(points, MAX_BREAKPOINTS)}
        if next(points, None):
            self.caveats.append(f"only the nearest {MAX_BREAKPOINTS:,} places in your code were watched")
        for index in callers:
            self._add_frame(stop, stack[index].table)
        # Without -O, what comes next in a caller is a closure in a frame of `>>=`.
        later = next((index for index in callers if index >= first), len(stack))
        for index in range(first, min(later, first + _HOLDING_FRAMES)):
            self._tables.update(_users_closures(stop, stack[index]))

    def _points(self, stop: Stop, pc: int | None) -> Iterator[SourcePoint]:
        """The likeliest first: this binding, what it calls, the rest of its module, then other modules."""
        known = stop.binary.shared(SourcePoints)
        entry = stop.ipe.lookup(self._procedure.address) if self._procedure else None
        here = (
            sorted(known.in_module(entry.module), key=lambda p: abs(p.address - (pc or 0))) if entry else []
        )
        yield from (
            point for point in here if point.binding in self._bindings and not (self._over and point.is_vague)
        )
        if self._over:
            return
        called = (
            filter(None, map(stop.ipe.lookup, known.called_from(self._procedure))) if self._procedure else ()
        )
        for callee in dict.fromkeys(called):
            # A wrapper has no point of its own, but its worker has the same label.
            yield from (
                point
                for point in known.in_module(callee.module)
                if point.binding == callee.label and point.table.type in TOP_LEVEL
            )
        # Code is entered before it is returned to, and a step ends there.
        others = (
            known.in_module(module) for module in known.users_modules if not entry or module != entry.module
        )
        for points in chain([here], others):
            yield from (point for point in points if point.table.type not in FRAMES)

    def _ends_in(self, stop: Stop, thread: Thread, table: InfoTable, sp: int) -> bool:
        is_return, procedures = table.type in FRAMES, stop.names.procedures
        if not self._over and not (is_return and stop.tables.entry_code(table.address) == self._start):
            return True
        is_recursion = self._is_same_function(stop, procedures.around(table.address))
        if self._over and is_recursion and self._is_far_deeper(stop, thread, table, sp):
            return False
        under = _lasting(stop, stop.walker.walk(thread.stack_object, sp))[is_return:]
        if len(under) == self._base:
            # A return point that fails its heap check runs again.
            return not is_return or stop.tables.entry_code(table.address) != self._start
        if len(under) < self._base or not self._over:
            return True
        between = {*under[: len(under) - self._base - 1]}
        return (
            not is_recursion
            and not any(self._is_same_function(stop, procedures.around(info)) for info in between)
            and stop.names.of_table(table).name in self._bindings
        )

    def _is_same_function(self, stop: Stop, procedure: InfoTable | None) -> bool:
        """Whether to be in this code, deeper in the stack, is to be in another call."""
        if procedure is None or procedure == self._procedure:
            return procedure is not None
        name = stop.names.of_table(procedure)
        return procedure.type == ClosureType.FUN_STATIC and name.name in self._bindings and not name.local


def _innermost(stop: Stop, backtrace: Backtrace) -> tuple[int | None, int]:
    """An instruction of the code that a thread is in, and the index of the first frame under that."""
    thread, activation, stack = backtrace
    if activation:
        return instruction(activation), int(holds_running_frame(stop, activation, stack))
    return (stack[0].table.address, 1) if thread.in_foreign_call and len(stack) else (None, 0)


def _is_users_return(stop: Stop, stack: Stack, index: int) -> bool:
    described = describe_frame(stop, stack[index])
    return described.kind is FrameKind.RETURN and described.role is FrameRole.USER_LINE


def _users_closures(stop: Stop, frame: Frame) -> Iterator[tuple[int, InfoTable]]:
    """Where to stop in the functions and thunks that a frame holds."""
    with log.skipping("the closures in a frame", DamageError):
        for field in stop.frames.fields(frame) if frame.table.type in RETURN_POINTS else ():
            table = stop.closures.value_at(field.value).table if field.is_pointer else None
            if (
                table
                and table.type in PROCEDURES
                and (name := stop.names.of_table(table)).is_users
                and name.location
            ):
                yield code_in(stop.memory).past_checks(stop.tables.entry_code(table.address)), table


def _lasting(stop: Stop, stack: Stack, start: int = 0) -> list[int]:
    """The frames' info pointers, but for update frames, which the runtime may merge whenever it pauses."""
    keys = stack.keys[start:]
    updates = {key for key in set(keys) if stop.tables.at(key).type in {*THUNKS, ClosureType.UPDATE_FRAME}}
    return [key for key in keys if key not in updates]
