"""Stack pointers that the runtime's C code keeps in local variables, while the saved one is stale."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..target.signals import crash_of

if TYPE_CHECKING:
    from ..discovery.runtime import Runtime

_C_STACK_WORDS = 64  # enough for the registers that `allocate` and the like have saved
# GHC keeps these in registers that C preserves across calls. The others hold leftovers.
_PRESERVED = ("BaseReg", "Sp", "Hp", "SpLim", "R1", "R2")


def interpreter_sps(runtime: Runtime, os_thread: int, chunk: range) -> list[int]:
    """What that of `interpretBCO` may be, likeliest first. Pointers to frames that it reads lie above it."""
    machine, word, registers = runtime.machine, runtime.word_size, runtime.backend.registers(os_thread)
    limit = chunk.start + runtime.layout.constants["RESERVED_STACK_WORDS"] * word
    preserved = sorted(registers.get(machine.stg_registers.get(role, ""), 0) for role in _PRESERVED)
    saved = machine.words(runtime.memory.bytes_at(registers.get(machine.c_sp, 0), _C_STACK_WORDS * word))
    values = dict.fromkeys([*preserved, *saved, *registers.values()])
    return [value for value in values if limit < value < chunk.stop and not value % word]


def raising_sps(runtime: Runtime, stack_object: int, chunk: range) -> list[int]:
    """`raiseAsync` writes a handler's frames over the old ones, and only then saves its pointer to them."""
    for registers in map(runtime.backend.registers, runtime.backend.os_threads()):
        values = registers.values()
        if stack_object in values and runtime.image.function_around(registers.get(runtime.machine.pc, 0)):
            inside = sorted(value for value in values if value in chunk and not value % runtime.word_size)
            return [] if crash_of(runtime.backend) else inside
    return []
