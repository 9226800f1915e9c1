"""The stack pointer of a thread that GHCi's interpreter is running: a local variable of `interpretBCO`."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..discovery.runtime import Runtime

_C_STACK_WORDS = 64  # enough for the registers that `allocate` and the like have saved


def interpreter_sp(runtime: Runtime, os_thread: int, chunk: range) -> int | None:
    """Registers may also point to frames that the interpreter is reading, but those lie above Sp."""
    word, registers = runtime.word_size, runtime.backend.registers(os_thread)
    limit = chunk.start + runtime.layout.constants["RESERVED_STACK_WORDS"] * word

    def is_in_stack(value: int) -> bool:
        return limit < value < chunk.stop and not value % word

    if held := list(filter(is_in_stack, registers.values())):
        return min(held)
    data = runtime.memory.bytes_at(registers.get(runtime.machine.c_sp, 0), _C_STACK_WORDS * word)
    return next(filter(is_in_stack, runtime.memory.as_words(data)), None)
