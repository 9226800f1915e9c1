"""The pointers in stack frames and in a function's arguments, which bitmaps lay out."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..binary.closure_types import ClosureType
from ..errors import DamageError
from .arrays import ranges

if TYPE_CHECKING:
    from ..stop import Stop
    from .arrays import Array


class Bitmaps:
    """Collects the *pieces* of one megablock: each is a place, and the number of a list of offsets."""

    def __init__(self, stop: Stop) -> None:
        self._stop = stop
        self._word = stop.runtime.word_size
        self._numbers: dict[tuple[tuple[int, ...], int], int] = {}
        self._offsets: list[int] = []
        self._starts = [0]
        self._srts: list[int] = []
        self._arrays: tuple[Array, Array, Array] | None = None
        self._frames: dict[int, tuple[int, int]] = {}  # by info pointer: size and number
        self._arguments: dict[tuple[int, int], int] = {}  # by a function's info pointer and a count of words
        self._owners: list[int] = []
        self._ends: list[int] = []  # of each owner's pieces
        self._places: list[int] = []
        self._pieces: list[int] = []

    def _number(self, offsets: tuple[int, ...], srt: int = 0) -> int:
        if (offsets, srt) not in self._numbers:
            self._numbers[offsets, srt] = len(self._srts)
            self._offsets += offsets
            self._starts.append(len(self._offsets))
            self._srts.append(srt)
            self._arrays = None
        return self._numbers[offsets, srt]

    def add_frames(self, owner: int, words: memoryview, base: int, index: int, end: int) -> None:
        """The frames in `words[index:end]`, where `base` is the address of `words`."""
        known, add_place, add_piece = self._frames.get, self._places.append, self._pieces.append
        try:
            while index < end:
                size, number = known(words[index]) or self._frame(base + index * self._word)
                if index + size > end:
                    address = base + index * self._word
                    raise DamageError(address, f"the frame at {address:#x} runs past the end of its stack")
                add_place(index)
                add_piece(number)
                index += size
        finally:
            self._owners.append(owner)
            self._ends.append(len(self._places))

    def _frame(self, address: int) -> tuple[int, int]:
        layout = self._stop.frames.layout(address)
        found = layout.size, self._number(layout.pointers, layout.srt)
        if layout.is_fixed:
            self._frames[layout.table.address] = found
        return found

    def add_arguments(self, owner: int, function: int, index: int, count: int) -> None:
        """The first `count` argument words of a function, from `index` on."""
        closures = self._stop.closures
        info = closures.memory.word(function & ~closures.tag_mask)
        number = self._arguments.get((info, count))
        if number is None:
            bitmap = closures.argument_bitmap(function)
            number = self._number(tuple(filter(bitmap.is_pointer, range(min(bitmap.size, count)))))
            code = closures.value_at(function).table
            if code.address == info and code.type != ClosureType.BCO:
                self._arguments[info, count] = number
        self._places.append(index)
        self._pieces.append(number)
        self._owners.append(owner)
        self._ends.append(len(self._places))

    def take(self, words: Array) -> list[tuple[Array, Array]]:
        """The owners and values of the pointers collected, SRTs included."""
        if not self._owners:
            return []
        self._arrays = self._arrays or (
            np.array(self._offsets, np.int64),
            np.array(self._starts),
            np.array(self._srts, np.uint64),
        )
        offsets, starts, srts = self._arrays
        owners = np.repeat(self._owners, np.diff(self._ends, prepend=0))
        places, pieces = np.array(self._places, np.int64), np.array(self._pieces, np.int64)
        self._owners, self._ends, self._places, self._pieces = [], [], [], []
        counts = starts[pieces + 1] - starts[pieces]
        at = np.repeat(places, counts) + offsets[ranges(starts[pieces], counts)]
        with_srt = np.flatnonzero(srts[pieces])
        return [
            (np.repeat(owners, counts), words.take(at, mode="clip")),
            (owners[with_srt], srts[pieces[with_srt]]),
        ]
