"""The words of a C stack, and the registers that a signal leaves among them."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from array import array
    from collections.abc import Iterable

    from ..target.memory import Memory

_MAX_STACK_BYTES = 64 << 20
_UNLISTED_STACK_BYTES = 1 << 20
_THREAD_RECORD_ALIGNMENT = 64
# A handler returns to code that calls rt_sigreturn. After that return address lies a ucontext_t.
_SIGRETURN = b"\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05"
_CONTEXT_WORD = 6
_CONTEXT = (
    "r8 r9 r10 r11 r12 r13 r14 r15 rdi rsi rbp rbx rdx rax rcx rsp rip eflags cs err trapno oldmask cr2"
).split()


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


def is_sigreturn(memory: Memory, address: int) -> bool:
    """Whether a signal handler would return to this code. Known on x86-64 only."""
    return memory.machine.cpu == "x86_64" and memory.bytes_at(address, len(_SIGRETURN)) == _SIGRETURN


def signal_context(words: array[int], index: int) -> dict[str, int]:
    """What the kernel saved above a handler's return address; empty if the stack ends too soon."""
    saved = words[index + _CONTEXT_WORD :][: len(_CONTEXT)]
    return dict(zip(_CONTEXT, saved)) if len(saved) == len(_CONTEXT) else {}
