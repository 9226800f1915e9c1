"""Finding the stack pointer of a running thread, which is in a register or wherever C code has saved it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ..target.cpu import code_in
from .words import return_addresses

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
_INSTRUCTION_BYTES = 4  # of the one that resets the C stack pointer after a call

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
        self._code = code_in(runtime.memory)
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
        back = self._memory.word_at(registers[self._machine.c_sp])
        return not self._machine.link_register and self._follows_call(back or 0)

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
        for slot, value in return_addresses(self._memory, self._runtime.is_code, c_sp):
            if self._code.is_sigreturn(value):
                context = self._code.interrupted(slot, thread)[0] if signals else {}
                if context and (found := self._from_registers(thread, context, chunk, signals - 1)):
                    c_pc = None if found.c_pc is None else pc
                    return found._replace(c_pc=c_pc, handler_pc=pc, found_by="search")
            elif self.returns_to_haskell(value):
                end = slot + word * (_SAVED_REGISTER_WORDS if link else 1)
                saved = b"".join(piece for _, piece in self._memory.pieces(c_sp & -word, end))
                copies = self._saved_copies(sp, self._machine.words(saved), chunk)
                found = Activation(thread, None, value, pc, slot + word, {}, "search")
                return found._replace(sp=copies[0], certain_from=max(copies)) if copies else None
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
        target = self._code.callee(return_address)
        return target is None or self._code.may_save_sp(target)

    def _follows_call(self, address: int) -> bool:
        return self._runtime.is_code(address) and self._code.follows_call(address)

    def returns_to_haskell(self, address: int) -> bool:
        return (
            self._follows_call(address)
            and not self._tables.find(address)
            and self._names.is_haskell_code(address)
        )

    def callee(self, return_address: int) -> str | None:
        """The C function that the instruction before a return address calls, if it names one directly."""
        target = self._code.callee(return_address)
        symbol = self._runtime.images.symbol_at(target) if target is not None else None
        return symbol.name if symbol and symbol.address == target else None
