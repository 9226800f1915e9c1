"""Giving each Haskell frame an identity and a caller, in gdb's terms.

Haskell code runs inside one C frame, StgRun's. gdb's frame for the Haskell instruction is followed by one for
each frame of the STG stack, with its return address as pc and its address in Sp, and then by StgRun's caller.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import gdb

from ghc_common.errors import DamageError, InspectError
from ghc_common.live_sp import Activation
from ghc_common.native.segments import Segment, Segments
from ghc_common.native.stg_run import Entry, StgRun
from ghc_common.native.unwinding_backend import UnwindingBackend
from ghc_common.program import Program

from .session import SESSION
from .settings import LIMIT

if TYPE_CHECKING:
    from collections.abc import Callable

    from .backend import GdbBackend

_CALL_BYTES = 8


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
        self.places: dict[tuple[int, int, int], Place] = {}  # by pc, C stack pointer and Sp


class HaskellFrames:
    """Lasts as long as the backend."""

    def __init__(self, backend: GdbBackend, threads: Callable[[], list[gdb.InferiorThread]]) -> None:
        self.backend = backend
        self._threads = threads
        self._machine = machine = backend.machine
        self._key_registers = (machine.pc, machine.c_sp, machine.stg_registers["Sp"])
        self._is_haskell: dict[int, bool] = {}
        self._returns: set[int] = set()  # where `finish` may be waiting
        self._types: dict[str, gdb.Type] = {}
        self._stop: Stop | None = None
        try:
            self._code: Program | None = self.fresh_program()  # for questions about code, which never changes
            self._stg_run = StgRun(self._code.runtime)
        except InspectError:
            self._code = None

    def fresh_program(self) -> Program:
        """One that can be used while gdb is unwinding, or is evaluating a condition."""
        threads = [_kernel_id(thread) for thread in self._threads()]
        return Program(UnwindingBackend(self.backend, threads))

    def current_stop(self) -> Stop:
        limit = LIMIT.value
        version = (SESSION.changes, limit if isinstance(limit, int) else None)
        if self._stop is None or self._stop.version != version:
            self._stop = Stop(version, self.fresh_program())
            self._returns = set()
        return self._stop

    def _read(self, frame: gdb.PendingFrame | gdb.Frame, name: str) -> int:
        return int(frame.read_register(name)) % (1 << 8 * self._machine.word_size)

    def _key(self, frame: gdb.PendingFrame | gdb.Frame) -> tuple[int, int, int]:
        pc, c_sp, sp = (self._read(frame, name) for name in self._key_registers)
        return pc, c_sp, sp

    def place_of(self, frame: gdb.Frame) -> Place | None:
        try:
            is_current = self._stop and self._stop.version[0] == SESSION.changes
            return self._stop.places.get(self._key(frame)) if self._stop and is_current else None
        except gdb.error:
            return None

    def unwind(self, pending: gdb.PendingFrame, *, resumed: bool) -> gdb.UnwindInfo | None:
        code = self._code
        if code is None:
            return None
        pc = self._read(pending, self._machine.pc)
        if pc not in self._is_haskell:
            # Haskell code that has jumped astray is known by StgRun's frame alone.
            is_astray = self._stg_run.is_known and not code.runtime.is_code(pc)
            self._is_haskell[pc] = is_astray or code.names.is_haskell_code(pc)
        if not self._is_haskell[pc] and not (self._stop and pc in self._returns):
            return None
        key = _, c_sp, sp = self._key(pending)
        if not resumed and (place := self.current_stop().places.get(key)):
            return self._from_place(pending, place, pc, sp)
        entry = self._stg_run.entry(c_sp, in_call=code.runtime.is_code(pc))
        if entry is None and not self._stg_run.is_known:
            entry = Entry(c_sp, {self._machine.pc: 0, self._machine.c_sp: c_sp})
        if entry is None or not self._is_haskell[pc]:
            return None
        if resumed:
            return self._while_resumed(pending, entry, pc, sp)
        stop, thread = self.current_stop(), _kernel_id(gdb.selected_thread())
        if thread not in stop.segments:
            stop.segments[thread] = Segments(stop.program, thread, stop.version[1])
        segment = stop.segments[thread].at(entry.c_sp, self._activation(pending, stop.program, key))
        if segment is None:
            return self._answer(pending, entry, (0, 0), entry.caller)
        stop.places[key] = Place(segment, 0, entry)
        return self._from_place(pending, stop.places[key], pc, sp)

    def _activation(self, pending: gdb.PendingFrame, program: Program, key: tuple[int, int, int]) -> Activation:
        (pc, c_sp, sp), thread = key, _kernel_id(gdb.selected_thread())
        registers, is_caller = {}, False
        try:
            registers = {name: self._read(pending, name) for name in self._machine.stg_registers.values()}
        except gdb.error:
            is_caller = True
        try:
            before = program.memory.read(pc - _CALL_BYTES, _CALL_BYTES)
            is_caller = not program.tables.find(pc) and (is_caller or self._machine.ends_in_call(before))
        except DamageError:
            is_caller = False
        if isinstance(program.backend, UnwindingBackend):
            program.backend.known_registers.setdefault(thread, {**registers, **dict(zip(self._key_registers, key))})
        return Activation(thread, sp, pc, pc if is_caller else None, c_sp, registers, "unwinding")

    def _while_resumed(self, pending: gdb.PendingFrame, entry: Entry, pc: int, sp: int) -> gdb.UnwindInfo:
        """Stepping needs the frame's identity and the C frames above it, so the STG stack is left unread."""
        identity = (0, 0)
        if pc in self._returns:
            thread = _kernel_id(gdb.selected_thread())
            activation = Activation(thread, sp, pc, None, entry.c_sp, {}, "unwinding")
            if segment := Segments(self.fresh_program(), thread, None).at(entry.c_sp, activation):
                identity = (pc, segment.identity(sp))
        return self._answer(pending, entry, identity, entry.caller)

    def _from_place(self, pending: gdb.PendingFrame, place: Place, pc: int, sp: int) -> gdb.UnwindInfo:
        segment, number, entry = place
        # Running code moves Sp and jumps between blocks, and is still the same frame to `next` and `until`.
        identity = (pc, segment.identity(sp)) if number else (0, 0)
        older = segment.frame(number + 1)
        if older is None:
            return self._answer(pending, entry, identity, entry.caller)
        returns_to = segment.program.tables.entry_code(older.table.address)
        key = (returns_to, entry.c_sp + self._machine.word_size, older.address)
        self._returns.add(returns_to)
        self.current_stop().places[key] = Place(segment, number + 1, entry)
        return self._answer(pending, entry, identity, dict(zip(self._key_registers, key)))

    def _answer(
        self, pending: gdb.PendingFrame, entry: Entry, identity: tuple[int, int], caller: dict[str, int]
    ) -> gdb.UnwindInfo:
        parts = (entry.c_sp + self._machine.word_size, *identity)
        unwound = pending.create_unwind_info(_FrameId(*(self._value(pending, self._machine.c_sp, p) for p in parts)))
        for name, value in caller.items():
            unwound.add_saved_register(name, self._value(pending, name, value))
        return unwound

    def _value(self, pending: gdb.PendingFrame, register: str, number: int) -> gdb.Value:
        if register not in self._types:
            self._types[register] = pending.read_register(register).type
        return gdb.Value(self._machine.pack(number % (1 << 8 * self._machine.word_size)), self._types[register])


def _kernel_id(thread: gdb.InferiorThread) -> int:
    pid, lwp, tid = thread.ptid
    return lwp or tid or pid
