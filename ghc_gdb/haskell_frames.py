"""Giving each Haskell frame an identity and a caller, in gdb's terms.

Haskell code runs inside one C frame, StgRun's. gdb's frame for the Haskell instruction is followed by one for
each frame of the STG stack, with its return address as pc and its address in Sp, and then by StgRun's caller.
"""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import gdb

from ghc_common.debugger.segments import Segment, Segments
from ghc_common.debugger.unwinding import HaskellCode

from .backend import kernel_id
from .session import SESSION
from .settings import LIMIT

if TYPE_CHECKING:
    from collections.abc import Callable

    from ghc_common.cstack.live_sp import Activation
    from ghc_common.cstack.stg_run import Entry
    from ghc_common.program import Program

    from .backend import GdbBackend

# Running code moves Sp and jumps between blocks, and is still the same frame to `next` and `until`.
_RUNNING = (0, 0)


class Place(NamedTuple):
    segment: Segment
    number: int
    entry: Entry


class _FrameId(NamedTuple):
    sp: gdb.Value
    pc: gdb.Value
    special: gdb.Value


class Stop:
    def __init__(self, version: tuple[int, int | None], program: Program) -> None:
        self.version = version
        self.program = program
        self.segments: dict[int, Segments] = {}  # by OS thread
        self.places: dict[tuple[int, ...], Place] = {}  # by pc, C stack pointer and Sp


class HaskellFrames:
    """Lasts as long as the backend."""

    def __init__(self, backend: GdbBackend, threads: Callable[[], list[gdb.InferiorThread]]) -> None:
        self.code = HaskellCode(backend)
        self._threads = threads
        self._machine = machine = backend.machine
        self._key_registers = (machine.pc, machine.c_sp, machine.stg_registers["Sp"])
        self._returns: set[int] = set()  # where `finish` may be waiting
        self._types: dict[str, gdb.Type] = {}
        self._stop: Stop | None = None

    def fresh_program(self) -> Program:
        return self.code.fresh_program([kernel_id(thread) for thread in self._threads()])

    @cached_property
    def _for_conditions(self) -> Program:
        return self.fresh_program()

    def closure_reader(self) -> Program:
        """For closures and arguments alone. Conditions are tested often, so this one is reused."""
        self._for_conditions.memory.forget()
        return self._for_conditions

    def current_stop(self) -> Stop:
        limit = LIMIT.value
        version = (SESSION.changes, limit if isinstance(limit, int) else None)
        if self._stop is None or self._stop.version != version:
            self._stop = Stop(version, self.fresh_program())
            self._returns = set()
        return self._stop

    def _read(self, frame: gdb.PendingFrame | gdb.Frame, name: str) -> int:
        return int(frame.read_register(name)) % (1 << 8 * self._machine.word_size)

    def _key(self, frame: gdb.PendingFrame | gdb.Frame) -> tuple[int, ...]:
        return tuple(self._read(frame, name) for name in self._key_registers)

    def place_of(self, frame: gdb.Frame) -> Place | None:
        if self._stop and self._stop.version[0] == SESSION.changes:
            with suppress(gdb.error):
                return self._stop.places.get(self._key(frame))
        return None

    def unwind(self, pending: gdb.PendingFrame, *, resumed: bool) -> gdb.UnwindInfo | None:
        pc = self._read(pending, self._machine.pc)
        if pc not in self._returns and not self.code.may_be_haskell(pc):
            return None
        if not resumed and (place := self.current_stop().places.get(self._key(pending))):
            return self._from_place(pending, place)
        entry = self.code.entry(pc, self._read(pending, self._machine.c_sp))
        if entry is None:
            return None
        if resumed:
            # Stepping needs only the frame's identity and the C frames above, so the STG stack stays unread.
            identity = self._on_return(pending, entry) if pc in self._returns else _RUNNING
            return self._answer(pending, entry, identity, entry.caller)
        stop = self.current_stop()
        if kernel_id(gdb.selected_thread()) not in stop.program.backend.os_threads():
            stop.program = self.fresh_program()
        activation = self.activation(pending, stop.program)
        if activation.os_thread not in stop.segments:
            stop.segments[activation.os_thread] = Segments(
                stop.program, activation.os_thread, stop.version[1]
            )
        segment = stop.segments[activation.os_thread].at(entry.c_sp, activation)
        if segment is None:
            return self._answer(pending, entry, _RUNNING, entry.caller)
        place = stop.places[self._key(pending)] = Place(segment, 0, entry)
        return self._from_place(pending, place)

    def activation(self, frame: gdb.PendingFrame | gdb.Frame, program: Program) -> Activation:
        registers = {}
        for name in (*self._key_registers[:2], *self._machine.stg_registers.values()):
            with suppress(gdb.error):
                registers[name] = self._read(frame, name)
        return self.code.activation(program, kernel_id(gdb.selected_thread()), registers)

    def _on_return(self, pending: gdb.PendingFrame, entry: Entry) -> tuple[int, int]:
        program = self.fresh_program()
        activation = self.activation(pending, program)
        segment = Segments(program, activation.os_thread, None).at(entry.c_sp, activation)
        return (activation.pc, segment.identity(activation.sp or 0)) if segment else _RUNNING

    def _from_place(self, pending: gdb.PendingFrame, place: Place) -> gdb.UnwindInfo:
        (segment, number, entry), (pc, _, sp) = place, self._key(pending)
        identity = (pc, segment.identity(sp)) if number else _RUNNING
        older = segment.frame(number + 1)
        if older is None:
            return self._answer(pending, entry, identity, entry.caller)
        returns_to = segment.program.tables.entry_code(older.table.address)
        # No real frame has this C stack pointer.
        key = (returns_to, entry.c_sp + self._machine.word_size, older.address)
        self._returns.add(returns_to)
        self.current_stop().places[key] = Place(segment, number + 1, entry)
        return self._answer(pending, entry, identity, dict(zip(self._key_registers, key)))

    def _answer(
        self, pending: gdb.PendingFrame, entry: Entry, identity: tuple[int, int], caller: dict[str, int]
    ) -> gdb.UnwindInfo:
        parts = (entry.c_sp + self._machine.word_size, *identity)
        frame_id = _FrameId(*(self._value(pending, self._machine.c_sp, part) for part in parts))
        unwound = pending.create_unwind_info(frame_id)
        for name, value in caller.items():
            unwound.add_saved_register(name, self._value(pending, name, value))
        return unwound

    def _value(self, pending: gdb.PendingFrame, register: str, number: int) -> gdb.Value:
        if register not in self._types:
            self._types[register] = pending.read_register(register).type
        data = self._machine.pack(number % (1 << 8 * self._machine.word_size))
        return gdb.Value(data, self._types[register])
