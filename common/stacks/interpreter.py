"""The stack pointer of a thread that GHCi's interpreter is running: a local variable of `interpretBCO`."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..discovery.runtime import Runtime

_C_STACK_WORDS = 64  # enough for the registers that `allocate` and the like have saved
# GHC keeps these in registers that C preserves across calls. The others hold leftovers.
_PRESERVED = ("BaseReg", "Sp", "Hp", "SpLim", "R1", "R2")


def interpreter_sps(runtime: Runtime, os_thread: int, chunk: range) -> list[int]:
    """What it may be, likeliest first. Pointers to frames that the interpreter is reading lie above it."""
    machine, word, registers = runtime.machine, runtime.word_size, runtime.backend.registers(os_thread)
    limit = chunk.start + runtime.layout.constants["RESERVED_STACK_WORDS"] * word
    preserved = sorted(registers.get(machine.stg_registers.get(role, ""), 0) for role in _PRESERVED)
    saved = machine.words(runtime.memory.bytes_at(registers.get(machine.c_sp, 0), _C_STACK_WORDS * word))
    values = dict.fromkeys([*preserved, *saved, *registers.values()])
    return [value for value in values if limit < value < chunk.stop and not value % word]
