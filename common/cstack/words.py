"""The one walk of a C stack: its words, and the return addresses among them."""

from __future__ import annotations

from itertools import compress, count
from typing import TYPE_CHECKING

from ..target.cpu import code_in

if TYPE_CHECKING:
    from array import array
    from collections.abc import Callable, Iterable, Iterator

    from ..target.memory import Memory

_MAX_STACK_BYTES = 64 << 20
_UNLISTED_STACK_BYTES = 1 << 20
_FIRST_PIECE = 1 << 12
_SAME_STACK_BYTES = 512
_THREAD_RECORD_ALIGNMENT = 64


def stack_pieces(memory: Memory, sp: int, others: Iterable[int] = ()) -> Iterator[tuple[int, array[int]]]:
    """The words from `sp` up, after their address, in growing pieces: most searches end in the first.

    After an overflow the pointer is below the stack. Since glibc 2.42 neighbouring threads' stacks may share
    one mapping, so the `others`' stack pointers bound it too.
    """
    word, size = memory.word_size, _FIRST_PIECE
    mapping = memory.mapping_at(sp)
    if mapping is None or "w" not in mapping.permissions:
        mapping = next((m for m in memory.mappings if m.end > sp and "w" in m.permissions), None)
    start = max(sp - sp % word, mapping.start if mapping else 0)
    end = min(mapping.end, start + _MAX_STACK_BYTES) if mapping else start + _UNLISTED_STACK_BYTES
    end = min([end, *(other for other in others if other > max(start, sp + _SAME_STACK_BYTES))])
    step = _THREAD_RECORD_ALIGNMENT // word
    while start < end:
        address, piece = next(memory.pieces(start, min(end, (start + size) & -_FIRST_PIECE)), (0, b""))
        words = memory.machine.words(piece)
        if address != start or not words:
            return
        # Above a thread's stack lies its record, which on x86 starts by pointing to itself.
        for index in range(-start // word % step, len(words) - 2, step):
            if words[index] == start + index * word == words[index + 2]:
                yield start, words[:index]
                return
        yield start, words
        start, size = start + len(words) * word, size * 4


def return_addresses(
    memory: Memory, is_code: Callable[[int], bool], sp: int, others: Iterable[int] = ()
) -> Iterator[tuple[int, int]]:
    """Each slot, with its value, that holds a return address of a call or of a signal handler.

    Many are stale: left by calls that have returned.
    """
    code, seen, returns = code_in(memory), set[int](), set[int]()
    for start, words in stack_pieces(memory, sp, others):
        new = set(words) - seen
        seen |= new
        returns.update(at for at in new if is_code(at) and (code.follows_call(at) or code.is_sigreturn(at)))
        slots = compress(count(), map(returns.__contains__, words))
        yield from ((start + n * memory.word_size, words[n]) for n in slots)
