"""Giving each Haskell frame an identity and a caller, in gdb's terms.

Haskell code runs inside one C frame, StgRun's. gdb's frame for the Haskell instruction is followed by one for
each frame of the STG stack, with its return address as pc and its address in Sp, and then by StgRun's caller.
"""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

import gdb

from ghc_common.debugger.debuggee import activation_at
from ghc_common.debugger.thread_frames import EntriesIntoHaskell, ThreadFrames

from .os_threads import kernel_id, register, registers_of
from .session import SESSION
from .settings import LIMIT

if TYPE_CHECKING:
    from ghc_common.cstack.live_sp import Activation
    from ghc_common.cstack.stg_run import StgEntry
    from ghc_common.debugger.debuggee import Debuggee
    from ghc_common.stop import Stop

# Running code moves Sp and jumps between blocks, and is still the same frame to `next` and `until`.
_RUNNING = (0, 0)


class HaskellFrame(NamedTuple):
    frames: ThreadFrames
    number: int
    entry: StgEntry


class _FrameId(NamedTuple):
    sp: gdb.Value
    pc: gdb.Value
    special: gdb.Value


def activation_of(frame: gdb.PendingFrame | gdb.Frame, program: Stop) -> Activation:
    return activation_at(program, kernel_id(gdb.selected_thread()), registers_of(frame, SESSION.debuggee))


class HaskellFrames:
    """Lasts as long as its debuggee."""

    def __init__(self, debuggee: Debuggee) -> None:
        self.debuggee = debuggee
        self._machine = machine = debuggee.machine
        self._key_registers = (machine.pc, machine.c_sp, machine.stg_registers["Sp"])
        self._returns: set[int] = set()  # where `finish` may be waiting
        self._types: dict[str, gdb.Type] = {}
        # The rest is of one stop.
        self._version: tuple[int, int | None] = (-1, None)
        self._entries: dict[int, EntriesIntoHaskell] = {}  # by OS thread
        self._places: dict[tuple[int, ...], HaskellFrame] = {}  # by pc, C stack pointer and Sp

    def _key(self, frame: gdb.PendingFrame | gdb.Frame) -> tuple[int, ...]:
        return tuple(register(frame, name, self._machine) for name in self._key_registers)

    def place_of(self, frame: gdb.Frame) -> HaskellFrame | None:
        with suppress(gdb.error):
            return self._places.get(self._key(frame)) if self._version[0] == SESSION.changes else None
        return None

    def unwind(self, pending: gdb.PendingFrame, *, resumed: bool) -> gdb.UnwindInfo | None:
        pc = register(pending, self._machine.pc, self._machine)
        if pc not in self._returns and not self.debuggee.may_be_haskell(pc):
            return None
        version = (SESSION.changes, LIMIT.value if isinstance(LIMIT.value, int) else None)
        if not resumed and version != self._version:
            self._version, self._entries, self._places, self._returns = version, {}, {}, set()
        key = self._key(pending)
        if not resumed and key in self._places:
            return self._from_place(pending, key)
        entry = self.debuggee.entry(pc, key[1])
        if entry is None:
            return None
        # Stepping needs only the frame's identity and the C frames above, so the STG stack stays unread.
        frames = self._frames_at(pending, entry, resumed) if not resumed or pc in self._returns else None
        if frames and not resumed:
            self._places[key] = HaskellFrame(frames, 0, entry)
            return self._from_place(pending, key)
        return self._answer(
            pending, entry, (pc, frames.identity(key[2])) if frames else _RUNNING, entry.caller
        )

    def _frames_at(self, pending: gdb.PendingFrame, entry: StgEntry, resumed: bool) -> ThreadFrames | None:
        os_thread, known = kernel_id(gdb.selected_thread()), {} if resumed else self._entries
        if os_thread not in known:
            known[os_thread] = EntriesIntoHaskell(SESSION.quiet_program, os_thread, self._version[1])
        return known[os_thread].at(entry.c_sp, activation_of(pending, known[os_thread].program))

    def _from_place(self, pending: gdb.PendingFrame, key: tuple[int, ...]) -> gdb.UnwindInfo:
        (frames, number, entry), (pc, _, sp) = self._places[key], key
        identity = (pc, frames.identity(sp)) if number else _RUNNING
        older = frames.frame(number + 1)
        if older is None:
            return self._answer(pending, entry, identity, entry.caller)
        returns_to = frames.program.tables.entry_code(older.table.address)
        # No real frame has this C stack pointer.
        key = (returns_to, entry.c_sp + self._machine.word_size, older.address)
        self._returns.add(returns_to)
        self._places[key] = HaskellFrame(frames, number + 1, entry)
        return self._answer(pending, entry, identity, dict(zip(self._key_registers, key)))

    def _answer(
        self, pending: gdb.PendingFrame, entry: StgEntry, identity: tuple[int, int], caller: dict[str, int]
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
