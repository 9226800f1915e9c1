"""Finding a structure by the magnitudes of its words, at the speed of a byte search."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .machine import Machine
    from .memory import Memory

# No linker puts a program below 2 MiB, so smaller words are counts and larger ones may be pointers.
SMALLEST_ADDRESS = 2 << 20
_SMALL, _LARGE = 1, 2
_LOW_BYTE = bytes([0] + [_SMALL] * 255)
_THIRD_BYTE = bytes([0] + [_SMALL] * 31 + [_LARGE] * 224)
_HIGH_BYTE = bytes([0] + [_LARGE] * 255)
_ZERO_MASK = bytes([255] + [0] * 255)
_LETTERS = b"0sPP".ljust(256)
_OVERLAP_WORDS = 256


def word_classes(data: bytes, machine: Machine) -> bytes:
    """One letter for each word: `0` for zero, `s` below 2 MiB, `P` for the rest."""
    size = machine.word_size
    count = len(data) // size
    classes = 0
    for significance, table in enumerate((_LOW_BYTE, _LOW_BYTE, _THIRD_BYTE, *[_HIGH_BYTE] * (size - 3))):
        first = significance if machine.byte_order == "little" else size - 1 - significance
        classes |= int.from_bytes(data[first : count * size : size].translate(table), "big")
    return classes.to_bytes(count, "big").translate(_LETTERS)


def small_numbers(data: bytes, step: int, machine: Machine) -> bytes:
    """For every `step` bytes, the half-word that starts there if it is below 256, and otherwise 0."""
    half = machine.word_size // 2
    columns = [data[offset::step] for offset in range(half)]
    low, *high = columns if machine.byte_order == "little" else reversed(columns)
    numbers = int.from_bytes(low, "big")
    for column in high:
        numbers &= int.from_bytes(column.translate(_ZERO_MASK), "big")
    return numbers.to_bytes(len(low), "big")


def find_pattern(memory: Memory, start: int, end: int, pattern: bytes) -> Iterator[int]:
    """The addresses in a range at which a regular expression over `word_classes` matches."""
    size = memory.word_size
    search = re.compile(pattern).search
    carried, carried_end, last = b"", 0, -1
    for base, piece in memory.pieces(start + -start % size, end):
        carried = carried if carried_end == base else b""
        classes = carried + word_classes(bytes(piece), memory.machine)
        origin = base - len(carried) * size
        match = search(classes)
        while match:
            address = origin + match.start() * size
            if address > last:
                yield (last := address)
            match = search(classes, match.start() + 1)
        carried, carried_end = classes[-_OVERLAP_WORDS:], base + len(piece)
