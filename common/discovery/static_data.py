"""The part of a program's data that holds the runtime's globals, for when no symbol names them."""

from __future__ import annotations

from functools import cached_property
from itertools import chain, islice
from typing import TYPE_CHECKING

from ..target.memory import offsets_of
from ..target.scan import SMALLEST_ADDRESS

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..target.image import Image
    from ..target.memory import Memory

_WINDOW = 1 << 16
_MAX_POINTERS = 1 << 19
_PAGE = 4096
# The runtime's zero-initialised globals take some tens of kilobytes, and the linker keeps them together.
_REACH = 1 << 18


def zero_filled(image: Image) -> list[range]:
    """The writable ranges that start as zeros (`.bss`), last first: the runtime is linked last."""
    return [range(_file_end(image, data), data.stop) for data in reversed(image.writable)]


def _file_end(image: Image, data: range) -> int:
    # PE rounds a section's file bytes up, so the zeros may start a little before they end.
    stored = len(image.file_bytes(data.start, data.stop - data.start) or b"")
    return max(data.start, (data.start + stored - 1) // _PAGE * _PAGE)


def windows(ranges: list[range]) -> Iterator[range]:
    for extent in ranges:
        for start in reversed(range(extent.start, extent.stop, _WINDOW)):
            yield range(start, min(start + _WINDOW, extent.stop))


def every_pointer(memory: Memory, image: Image) -> Iterator[tuple[int, int]]:
    """The address and value of each zero-initialised word that now looks like a pointer, up to a limit."""
    each = (GlobalWords(memory, [window]).pointers.items() for window in windows(zero_filled(image)))
    return islice(chain.from_iterable(each), _MAX_POINTERS)


def around(ranges: list[range], address: int) -> list[range]:
    """The neighbourhood of one global, or everything if it lies elsewhere."""
    near = [
        range(max(extent.start, address - _REACH), min(extent.stop, address + _REACH))
        for extent in ranges
        if address in extent
    ]
    return near or [range(max(extent.start, extent.stop - 2 * _REACH), extent.stop) for extent in ranges]


class GlobalWords:
    def __init__(self, memory: Memory, ranges: list[range]) -> None:
        self._memory = memory
        self._ranges = ranges

    @cached_property
    def _pieces(self) -> list[tuple[int, bytes]]:
        word = self._memory.word_size
        return [
            (base, bytes(piece))
            for extent in self._ranges
            for base, piece in self._memory.pieces(extent.start + -extent.start % word, extent.stop)
        ]

    @cached_property
    def words(self) -> dict[int, int]:
        """The value of each word that is not zero, by its address."""
        size = self._memory.word_size
        return {
            base + index * size: value
            for base, piece in self._pieces
            if piece.strip(b"\0")
            for index, value in enumerate(self._memory.machine.words(piece))
            if value
        }

    @cached_property
    def pointers(self) -> dict[int, int]:
        """The words that could point to a C structure."""
        size = self._memory.word_size
        return {
            at: value for at, value in self.words.items() if value >= SMALLEST_ADDRESS and not value % size
        }

    def counters(self, value: int) -> Iterator[int]:
        """The addresses of the 32-bit integers that equal `value`."""
        needle = value.to_bytes(4, self._memory.machine.byte_order)
        return (base + at for base, piece in self._pieces for at in offsets_of(needle, piece, 4))
