"""Finding the stack pointer of a running thread, which is in a register or wherever C code has saved it."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from ..errors import DamageError
from ..target import calls
from .words import is_sigreturn, signal_context, stack_words

if TYPE_CHECKING:
    from array import array

    from ..binary.info_tables import InfoTables
    from ..binary.names import Names
    from ..discovery.runtime import Runtime

_MAX_NATIVE_FRAMES = 256
_MAX_NESTED_SIGNALS = 8
_SAVED_REGISTER_WORDS = 12  # how far past a saved link register the other saved registers may lie
_PUSHED_WORDS = 6  # x86-64 has six registers that a callee must preserve
_MAX_COPIES = 64
_PROLOGUE_BYTES = 48
_INSTRUCTION_BYTES = 4  # of the one that resets the C stack pointer after a call
_X86_PUSH_SP = re.compile(rb"(?<!\x41)\x55")  # with that prefix it pushes r13

# These save the thread's stack pointer first and may then move frames, which leaves the register stale.
_STACK_MOVERS = (
    "threadPaused suspendThread raiseExceptionHelper throwToSelf throwToSingleThreaded findRetryFrameHelper "
    "maybePerformBlockedException threadStackUnderflow findAtomicallyFrameHelper captureContinuationAndAbort"
).split()


class Activation(NamedTuple):
    """Where a running thread's Haskell code stands."""

    os_thread: int
    sp: int | None  # None where the saved stack pointer is the right one
    pc: int  # in Haskell code, unless the thread jumped astray; a return address if `c_pc` is set
    c_pc: int | None  # the instruction of the C code that it has called
    c_sp: int  # the C stack pointer of the Haskell code
    registers: dict[str, int]  # those of the Haskell code; empty during a call to C
    found_by: str  # "register", "unwinding" or "search"
    handler_pc: int | None = None  # the instruction of a signal handler that has interrupted all this
    # A search may find several candidates for Sp. Frames below the highest may be stale.
    certain_from: int = 0


class LiveSp:
    def __init__(self, runtime: Runtime, tables: InfoTables, names: Names) -> None:
        self._runtime = runtime
        self._machine = runtime.machine
        self._memory = runtime.memory
        self._tables = tables
        self._names = names
        self._sp_register = runtime.machine.stg_registers["Sp"]

    def find(self, os_thread: int, chunk: range) -> Activation | None:
        """The activation on an OS thread whose Sp lies in `chunk`, the newest of the running thread."""
        registers = self._runtime.backend.registers(os_thread)
        if not {self._machine.pc, self._machine.c_sp, self._sp_register} <= registers.keys():
            return None
        found = self._from_registers(os_thread, registers, chunk, _MAX_NESTED_SIGNALS)
        return self.settled(found) if found else None

    def settled(self, found: Activation) -> Activation:
        """Without its Sp, if that is out of date because the runtime is rewriting the stack."""
        if found.c_pc is not None:
            moving = self.callee(found.pc) in _STACK_MOVERS
        else:
            # It stays stale for an instruction or two after such a call, and on the way to the scheduler.
            symbol = self._runtime.images.symbol_at(found.pc)
            moving = (symbol is not None and symbol.name == "StgReturn") or any(
                self.callee(found.pc - back) in _STACK_MOVERS for back in (0, _INSTRUCTION_BYTES)
            )
        return found._replace(sp=None) if moving else found

    def _from_registers(
        self, thread: int, registers: dict[str, int], chunk: range, signals: int
    ) -> Activation | None:
        pc, c_sp, sp = (registers[name] for name in (self._machine.pc, self._machine.c_sp, self._sp_register))
        if not self._names.is_haskell_code(pc):
            if (
                self._runtime.is_code(pc)
                and signals == _MAX_NESTED_SIGNALS
                and (found := self._unwound(thread, chunk))
            ):
                return found
            if self._runtime.is_code(pc) or self._was_called(registers):
                return self._searched(thread, registers, chunk, signals)
        return Activation(thread, sp, pc, None, c_sp, registers, "register") if sp in chunk else None

    def _was_called(self, registers: dict[str, int]) -> bool:
        """Whether a pc outside code was reached by a call, not by a jump."""
        try:
            link = self._machine.link_register
            return not link and self._follows_call(self._memory.word(registers[self._machine.c_sp]))
        except DamageError:
            return False

    def _unwound(self, thread: int, chunk: range) -> Activation | None:
        frames = self._runtime.backend.native_frames(thread, _MAX_NATIVE_FRAMES, self._names.is_haskell_code)
        if not frames or not self._names.is_haskell_code(frames[-1].pc):
            return None
        last = frames[-1]
        if last.stg_sp is None or last.stg_sp not in chunk:
            return None
        c_pc = frames[0].pc if last.is_caller else None
        handler_pc = (
            None if all(frame.is_caller for frame in frames[1:] if frame.pc != frames[0].pc) else frames[0].pc
        )
        return Activation(thread, last.stg_sp, last.pc, c_pc, last.c_sp, {}, "unwinding", handler_pc)

    def _searched(
        self, thread: int, registers: dict[str, int], chunk: range, signals: int
    ) -> Activation | None:
        """Look up the C stack for the return address into Haskell code, or for a signal's saved registers."""
        pc, c_sp, sp = (registers[name] for name in (self._machine.pc, self._machine.c_sp, self._sp_register))
        word, link = self._machine.word_size, self._machine.link_register
        if link and sp in chunk and self.returns_to_haskell(registers.get(link, 0)):
            return Activation(thread, sp, registers[link], pc, c_sp, {}, "search")
        start, words = stack_words(self._memory, c_sp)
        verdicts: dict[int, bool] = {}
        for index, value in enumerate(words):
            if value not in verdicts:
                verdicts[value] = self._runtime.is_code(value) and (
                    is_sigreturn(self._memory, value) or self.returns_to_haskell(value)
                )
            if not verdicts[value]:
                continue
            if is_sigreturn(self._memory, value):
                context = signal_context(words, index) if signals else {}
                if context and (found := self._from_registers(thread, context, chunk, signals - 1)):
                    c_pc = None if found.c_pc is None else pc
                    return found._replace(c_pc=c_pc, handler_pc=pc, found_by="search")
                continue
            saved = words[: index + (_SAVED_REGISTER_WORDS if link else 1)]
            candidates = self._saved_copies(sp, saved, chunk)
            if not candidates:
                return None
            after_call = start + (index + 1) * word
            return Activation(
                thread, candidates[0], value, pc, after_call, {}, "search", None, max(candidates)
            )
        return None

    def _saved_copies(self, register: int, frames: array[int], chunk: range) -> list[int]:
        """What Sp may have been when the C `frames` were entered, likeliest first."""
        word = self._machine.word_size
        # SpLim, which is saved beside it, also lies in the chunk.
        limit = chunk.start + self._runtime.layout.constants["RESERVED_STACK_WORDS"] * word
        if register in chunk and register != limit:
            return [register]
        places = [at for at in reversed(range(len(frames))) if frames[at] in chunk and not frames[at] % word]
        places = [at for at in places if frames[at] != limit] or places
        # The first callee to use the register pushed it under its own return address. Other copies are stale.
        pushed = []
        for at in places[:_MAX_COPIES]:
            above = range(at + 1, min(at + 1 + _PUSHED_WORDS, len(frames)))
            back = next((index for index in above if self._follows_call(frames[index])), None)
            saves = back is not None and self._may_save_sp(frames[back])
            if saves and back == len(frames) - 1:
                return [frames[at]]
            pushed += [at] if saves else []
        return [frames[at] for at in pushed or places] or [register] * (register in chunk)

    def _may_save_sp(self, return_address: int) -> bool:
        """False if the function that was called has no `push %rbp` among its first instructions."""
        target = calls.callee(self._memory, return_address)
        if target is None or self._machine.link_register:
            return True
        return _X86_PUSH_SP.search(self._memory.bytes_at(target, _PROLOGUE_BYTES)) is not None

    def _follows_call(self, address: int) -> bool:
        return self._runtime.is_code(address) and calls.follows_call(self._memory, address)

    def returns_to_haskell(self, address: int) -> bool:
        return (
            self._follows_call(address)
            and not self._tables.find(address)
            and self._names.is_haskell_code(address)
        )

    def callee(self, return_address: int) -> str | None:
        """The C function that the instruction before a return address calls, if it names one directly."""
        target = calls.callee(self._memory, return_address)
        symbol = self._runtime.images.symbol_at(target) if target is not None else None
        return symbol.name if symbol and symbol.address == target else None
