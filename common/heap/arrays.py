"""Array idioms that the heap analyses share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from numpy.typing import DTypeLike

Array = np.ndarray[Any, np.dtype[Any]]

_SLICE = 1 << 16  # items whose temporaries stay in the processor's cache
_GOLDEN_RATIO = 0.6180339887


class Column:
    """An array that grows at its end. Room that is `expected`, and never used, takes no memory."""

    def __init__(self, dtype: DTypeLike, expected: int = 0, first: Sequence[int] = ()) -> None:
        self._data, self._length = np.empty(expected, dtype), 0
        self.extend(first)

    def __len__(self) -> int:
        return self._length

    @property
    def values(self) -> Array:
        return self._data[: self._length]

    def extend(self, values: Array | Sequence[int]) -> None:
        end = self._length + len(values)
        if end > len(self._data):
            self._move_to(np.empty(2 * end, self._data.dtype))
        self._data[self._length : end], self._length = values, end

    def widen(self, dtype: DTypeLike) -> None:
        if dtype != self._data.dtype:
            self._move_to(np.empty(len(self._data), dtype))

    def _move_to(self, data: Array) -> None:
        data[: self._length] = self.values
        self._data = data

    def take(self) -> Array:
        """Everything so far, which leaves the column empty."""
        data, self._data, self._length = self.values, np.empty(0, self._data.dtype), 0
        return data

    def take_with(self, places: Array, values: Array | int) -> Array:
        """As `np.insert` into `take()`, for ascending places, and again without a second copy."""
        length = len(self)
        self.extend(places)
        data, values = self.take(), np.broadcast_to(values, len(places))
        for part in reversed(list(slices(length + 1))):
            first, last = places.searchsorted([part.start, part.stop]).tolist()
            piece = data[part.start : min(part.stop, length)]
            if last > first:
                piece = np.insert(piece, places[first:last] - part.start, values[first:last])
            data[part.start + first :][: len(piece)] = piece
        return data


class Ranks:
    """The number of each of some ascending keys, and 0 for any other. It takes two bits a possible key."""

    def __init__(self, limit: int) -> None:
        # For each 32 keys: a bit for each, and the number of the last key before them.
        self._bits, self._before = np.zeros((limit >> 5) + 2, np.uint32), np.zeros((limit >> 5) + 2, np.int32)

    def add(self, keys: Array, first: int) -> None:
        """Number keys from `first`. They lie beyond the next multiple of 32 after those of earlier calls."""
        if not len(keys):
            return
        for part in slices(len(keys)):
            np.add.at(self._bits, keys[part] >> 5, np.uint32(1) << (keys[part] & 31).astype(np.uint32))
        low = keys[0] >> 5
        np.cumsum(np.bitwise_count(self._bits[low:-1]), dtype=np.int32, out=self._before[low + 1 :])
        self._before[low] = 0
        self._before[low:] += first - 1

    def of(self, keys: Array) -> Array:
        words = (keys >> 5).astype(np.intp)
        bits = self._bits.take(words, mode="clip")
        bits <<= ~keys.astype(np.uint32) & 31  # The key's own bit is now the highest, above those before it.
        numbers: Array = self._before.take(words, mode="clip")
        numbers += np.bitwise_count(bits)
        numbers &= bits.view(np.int32) >> 31
        return numbers


def renumber(values: Array, keys: Array) -> None:
    """Replace each value by its index among some ascending keys, or by 0 if it is not among them."""
    numbers = Ranks(int(keys[-1]))
    numbers.add(keys, 0)
    for part in slices(len(values)):
        values[part] = numbers.of(values[part])


def slices(end: int, first: int = 0) -> Iterator[slice]:
    return (slice(start, min(start + _SLICE, end)) for start in range(first, end, _SLICE))


def lookup(table: Array, indices: Array) -> Array:
    """`table[indices]`, without widening all the indices at once."""
    result = np.empty(len(indices), table.dtype)
    for part in slices(len(indices)):
        table.take(indices[part], out=result[part], mode="wrap")
    return result


def ranges(starts: Array, counts: Array) -> Array:
    """`range(start, start + count)` for each pair, end to end."""
    ends = np.cumsum(counts, dtype=np.int64)
    result: Array = np.repeat(starts - ends + counts, counts)
    result += np.arange(len(result))
    return result


def runs(keys: Array) -> Iterator[tuple[int, slice]]:
    """Each run of equal keys."""
    starts = np.flatnonzero(run_starts(keys)).tolist()
    return ((int(keys[start]), slice(start, end)) for start, end in zip(starts, [*starts[1:], len(keys)]))


def run_starts(keys: Array) -> Array:
    starts = np.ones(len(keys), bool)
    np.not_equal(keys[1:], keys[:-1], out=starts[1:])
    return starts


def distinct(values: Array) -> Array:
    """As `np.unique`, which in some releases hashes, and is many times slower."""
    ordered = np.sort(values)
    return ordered.compress(run_starts(ordered))


def totals(groups: Array, weights: Array | None, length: int) -> Array:
    """The sum of the weights in each group, or the number of its members."""
    result = np.zeros(length, np.int64)
    for part in slices(len(groups)):
        np.add.at(result, groups[part], 1 if weights is None else weights[part].astype(np.int64, copy=False))
    return result


def starts_of(groups: Array, length: int) -> Array:
    """Where each group would start if its members were put in order, and where the last would end."""
    starts = np.zeros(length + 1, np.int32)
    for part in slices(len(groups)):
        np.add.at(starts[1:], groups[part], np.int32(1))
    return np.cumsum(starts, out=starts)


def largest(values: Array, count: int) -> Array:
    """The indices of the largest values, largest first; of all of them if `count` is 0."""
    chosen = np.argpartition(values, -count)[-count:] if 0 < count < len(values) else np.arange(len(values))
    result: Array = chosen[np.lexsort((chosen, -values[chosen]))]
    return result


def even_sample(count: int) -> Array:
    """Fractions, one in each equal part of the whole. Equal steps might follow a pattern in the heap."""
    steps = np.arange(count)
    fractions: Array = (steps + steps * _GOLDEN_RATIO % 1) / count
    return fractions


def order_by(keys: Array) -> Array:
    """A stable `argsort` of 32-bit keys. Only plain sorts use vector instructions, and so are far quicker."""
    packed = np.empty(len(keys), np.int64)
    for part in slices(len(keys)):
        packed[part] = keys[part].astype(np.int64) << 32 | np.arange(part.start, part.stop)
    packed.sort()
    return packed.astype(np.int32)


def indices_of(mask: Array) -> Array:
    """As `np.flatnonzero`, in half the memory."""
    found = Column(np.int32, int(np.count_nonzero(mask)))
    for part in slices(len(mask)):
        found.extend(np.flatnonzero(mask[part]) + part.start)
    return found.take()


def marked(indices: Array, length: int) -> Array:
    """A mask that is true at these indices."""
    mask = np.zeros(length, bool)
    for part in slices(len(indices)):
        mask[indices[part]] = True
    return mask
