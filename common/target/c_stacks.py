"""The raw material for finding calls without an unwinder: a C stack's words, and stubs of shared libraries."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from array import array
    from collections.abc import Iterable

    from .machine import Machine
    from .memory import Memory

PLT_STUB_BYTES = 16
_MAX_STACK_BYTES = 64 << 20
_UNLISTED_STACK_BYTES = 1 << 20
_THREAD_RECORD_ALIGNMENT = 64
_X86_64_PLT_STUB = re.compile(rb"(?:\xf3\x0f\x1e\xfa)?\xf2?\xff\x25(....)", re.DOTALL)


def stack_words(memory: Memory, sp: int, other_stacks: Iterable[int] = ()) -> tuple[int, array[int]]:
    """Where the words of a C stack start, and those words. After an overflow the pointer is below the stack.

    Since glibc 2.42 neighbouring threads' stacks may share one mapping, so its end is not enough of a bound.
    """
    size = memory.word_size
    mapping = next((m for m in memory.mappings if m.end > sp and "w" in m.permissions), None)
    start = max(sp - sp % size, mapping.start if mapping else 0)
    end = min(mapping.end, start + _MAX_STACK_BYTES) if mapping else start + _UNLISTED_STACK_BYTES
    end = min([end, *(other for other in other_stacks if other > start)])
    words = memory.as_words(b"")
    for address, piece in memory.pieces(start, end):
        if address == start + len(words) * size:
            words += memory.as_words(piece[: len(piece) - len(piece) % size])
    # Above a thread's stack lies its record, which on x86 starts by pointing to itself.
    step = _THREAD_RECORD_ALIGNMENT // size
    for index in range(-start // size % step, len(words) - 2, step):
        if words[index] == start + index * size == words[index + 2]:
            return start, words[:index]
    return start, words


def plt_slot(machine: Machine, address: int, code: bytes) -> int | None:
    """The slot of the global offset table that the code at an address jumps through, if it is such a stub."""
    stub = _X86_64_PLT_STUB.match(code) if machine.cpu == "x86_64" else None
    return address + stub.end() + int.from_bytes(stub[1], "little", signed=True) if stub else None
