"""Reading many words of the target at once."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..errors import UnreadableError
from .arrays import runs

if TYPE_CHECKING:
    from collections.abc import Iterable

    from ..target.memory import Memory
    from .arrays import Array

_READ_BITS = 18


def read_words(memory: Memory, address: int, count: int, size: int = 0) -> Array:
    """Words, or integers of another size, not copied if they are in a core. Missing ones read as 0."""
    item = np.dtype(f"{memory.machine.struct_prefix}u{size or memory.word_size}")
    try:
        data = memory.view(address, count * item.itemsize)
    except UnreadableError:
        whole = bytearray(count * item.itemsize)
        for start, piece in memory.pieces(address, address + len(whole)):
            whole[start - address : start - address + len(piece)] = piece
        data = memoryview(whole)
    values = np.frombuffer(data, item)
    return values if size else values.astype(np.uint64, copy=False)


def records_at(memory: Memory, addresses: Array, count: int, size: int) -> Array:
    """For each of `count` integers of a size, its value at every aligned address."""
    order = None if np.all(addresses[1:] >= addresses[:-1]) else np.argsort(addresses)
    ordered = (addresses if order is None else addresses[order]).astype(np.uint64, copy=False)
    result = np.empty((count, len(addresses)), f"u{size}")
    for _, run in runs(ordered >> np.uint64(_READ_BITS)):
        indices = (ordered[run] - ordered[run.start] >> np.uint64(size.bit_length() - 1)).view(np.int64)
        values = read_words(memory, int(ordered[run.start]), int(indices[-1]) + count, size)
        for number in range(count):
            result[number][run if order is None else order[run]] = values[number:].take(indices)
    return result


def words_at(memory: Memory, addresses: Array) -> Array:
    result: Array = records_at(memory, addresses, 1, memory.word_size)[0].astype(np.uint64, copy=False)
    return result


class Extents:
    """Stretches of memory, with their words numbered from 0. Such a number is a *position*."""

    def __init__(self, stretches: Iterable[tuple[int, int]], word: int, max_gap: int = 0) -> None:
        self.stretches: list[list[int]] = []
        for start, end in sorted(stretches):
            if self.stretches and start - self.stretches[-1][1] <= max_gap:
                self.stretches[-1][1] = max(end, self.stretches[-1][1])
            elif end < 1 << 64:
                self.stretches.append([start - start % word, end])
        self._shift = np.uint64(word.bit_length() - 1)
        self._starts, ends = np.array(self.stretches or [[0, 0]], np.uint64).T.copy()
        self._lengths = ends - self._starts >> self._shift
        self._firsts = np.cumsum(self._lengths) - self._lengths
        self.words = int(self._lengths.sum())

    def positions(self, pointers: Array) -> Array:
        """Where possibly tagged pointers lead; `words` for those that lead outside."""
        outside = np.uint64(self.words)
        if len(self._starts) == 1:
            result: Array = np.subtract(pointers, self._starts[0], dtype=np.uint64)
            result >>= self._shift
            np.minimum(result, outside, out=result)
        else:
            extent = np.searchsorted(self._starts, pointers, "right") - 1
            inside = (pointers - self._starts[extent]) >> self._shift
            result = np.where(inside < self._lengths[extent], inside + self._firsts[extent], outside)
        return result.view(np.int64)

    def contain(self, pointers: Array) -> Array:
        result: Array = self.positions(pointers) != self.words
        return result

    def addresses(self, positions: Array) -> Array:
        positions = positions.astype(np.uint64)
        extent = np.searchsorted(self._firsts, positions, "right") - 1 if len(self._starts) > 1 else 0
        result: Array = ((positions - self._firsts[extent]) << self._shift) + self._starts[extent]
        return result
