"""The C frame that Haskell code runs in: that of StgRun (`rts/StgCRun.c`), which has no unwind data."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ..target.cpu import code_in

if TYPE_CHECKING:
    from ..discovery.runtime import Runtime

_MAX_PUSHED_WORDS = 64  # Haskell code pushes padding and arguments for a call to C
_SAVED_WORDS = range(4, 32)  # between the reserved space and the return address, with any alignment


class StgEntry(NamedTuple):
    """One entry from C into Haskell."""

    c_sp: int  # while Haskell code is not calling C
    caller: dict[str, int]  # the registers of StgRun's caller


class StgRun:
    """Keeps nothing but facts about code, so it stays right while the process runs."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._code = code_in(runtime.memory)
        self._reserved = runtime.layout.constants["RESERVED_C_STACK_BYTES"]
        self.is_known = runtime.machine.system != "windows" and self._code.is_stg_run(None, 0) is not None
        self._callees: dict[int, int] = {}  # by the return address of each call that was seen

    def entry(self, c_sp: int, *, in_call: bool = True) -> StgEntry | None:
        """The entry that Haskell code with this C stack pointer runs in."""
        memory, machine = self._runtime.memory, self._runtime.machine
        word, pushed = machine.word_size, _MAX_PUSHED_WORDS * in_call
        for index in range(_SAVED_WORDS.start, _SAVED_WORDS.stop + pushed) if self.is_known else ():
            slot = c_sp + self._reserved + index * word
            back = memory.word_at(slot)
            if back and (function := self._stg_run_called_before(back)):
                frame = self._code.stg_run_frame(function, self._reserved, slot)
                if frame and 0 <= frame.c_sp - c_sp <= pushed * word:
                    saved = {name: memory.word_at(address) or 0 for name, address in frame.saved.items()}
                    return StgEntry(frame.c_sp, {**saved, machine.pc: back, machine.c_sp: slot + word})
        return None

    def _stg_run_called_before(self, address: int) -> int | None:
        if address not in self._callees and self._runtime.images.segment_at(address):
            function = self._code.callee(address)
            if function and self._code.is_stg_run(function, self._reserved):
                self._callees[address] = function
        return self._callees.get(address)
