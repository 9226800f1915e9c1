"""Array idioms that the heap analyses share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import breadth_first_order

if TYPE_CHECKING:
    from collections.abc import Iterator

    from numpy.typing import ArrayLike, DTypeLike

Array = np.ndarray[Any, np.dtype[Any]]

_SLICE = 1 << 16  # items whose temporaries stay in the processor's cache
_RANK_BITS = 15


class Column:
    """An array that grows at its end, without the second copy that concatenating would take."""

    def __init__(self, dtype: DTypeLike) -> None:
        self._dtype = np.dtype(dtype)
        self._bytes = bytearray()

    def __len__(self) -> int:
        return len(self._bytes) // self._dtype.itemsize

    def extend(self, values: ArrayLike) -> None:
        self._bytes += np.ascontiguousarray(values, self._dtype).data

    def take(self) -> Array:
        """Everything so far, which leaves the column empty."""
        data, self._bytes = self._bytes, bytearray()
        return np.frombuffer(data, self._dtype)


class Ranks:
    """The number of each of some ascending keys, and 0 for any other. It takes two bytes a possible key."""

    def __init__(self, limit: int) -> None:
        self._before = np.zeros((limit >> _RANK_BITS) + 1, np.int32)  # by stretch of keys
        self._within = np.zeros(limit, np.uint16)

    def add(self, keys: Array, first: int) -> None:
        """Number keys from `first`. They share no stretch with those of another call."""
        if not len(keys):
            return
        stretches = np.arange(keys[0] >> _RANK_BITS, (keys[-1] >> _RANK_BITS) + 1, dtype=keys.dtype)
        self._before[stretches] = np.searchsorted(keys, stretches << _RANK_BITS) + first - 1
        for part in slices(len(keys)):
            wide = keys[part].astype(np.int64)
            numbers = np.arange(first + part.start, first + part.stop, dtype=np.int32)
            self._within[wide] = numbers - self._before.take(wide >> _RANK_BITS)

    def of(self, keys: Array) -> Array:
        wide = keys.astype(np.int64)
        within = self._within.take(wide)
        numbers: Array = self._before.take(wide >> _RANK_BITS)
        numbers += within
        numbers *= within != 0
        return numbers


def slices(length: int) -> Iterator[slice]:
    return (slice(start, min(start + _SLICE, length)) for start in range(0, length, _SLICE))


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
    result: Array = ordered[run_starts(ordered)]
    return result


def totals(groups: Array, weights: Array | None, length: int) -> Array:
    """The sum of the weights in each group, or the number of its members."""
    result = np.zeros(length, np.int64)
    step = max(length, 4 * _SLICE)
    for start in range(0, len(groups), step):
        part = slice(start, start + step)
        result += np.bincount(groups[part], None if weights is None else weights[part], length).astype(
            np.int64
        )
    return result


def largest(values: Array, count: int) -> Array:
    """The indices of the largest values, largest first; of all of them if `count` is 0."""
    chosen = np.argpartition(values, -count)[-count:] if 0 < count < len(values) else np.arange(len(values))
    result: Array = chosen[np.lexsort((chosen, -values[chosen]))]
    return result


def chain_tops(links: Array) -> tuple[Array, Array]:
    """Follow links until one leads to itself. The result is where each chain ends, and after how many."""
    tops = links.copy()
    steps = (tops != np.arange(len(tops), dtype=tops.dtype)).astype(np.int32)
    # Links lead to lower numbers, so each slice builds on finished ones.
    for part in slices(len(tops)):
        active = np.flatnonzero(steps[part]) + part.start
        while len(active):
            above = tops.take(active)
            further = steps.take(above)
            steps[active] += further
            tops[active] = tops.take(above)
            active = active[further > 0]
    return tops, steps


def matrix(starts: Array, targets: Array) -> Any:
    """The graph whose node n has the edges `targets[starts[n]:starts[n + 1]]`, sharing both arrays."""
    size = len(starts) - 1
    graph: Any = csr_matrix((size, size))
    # The constructor would check and copy these, and the weights need take no memory.
    graph.indptr, graph.indices, graph.data = starts, targets, np.broadcast_to(1.0, len(targets))
    return graph


def breadth_first(starts: Array, targets: Array, source: int) -> tuple[Array, Array]:
    """The nodes reached, nearest first, and each node's predecessor: negative for the source and the rest."""
    order, parents = breadth_first_order(matrix(starts, targets), source, return_predecessors=True)
    return order, parents
