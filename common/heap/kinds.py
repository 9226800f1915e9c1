"""Info tables as small numbers, with their shapes in arrays that those numbers index."""

from __future__ import annotations

import mmap
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..binary.closure_shapes import Role, Shape
from ..binary.closure_types import CONSTRUCTORS, ClosureType
from ..errors import DamageError
from .arrays import distinct, run_starts

if TYPE_CHECKING:
    from collections.abc import Iterable

    from ..binary.info_tables import InfoTable
    from ..stop import Stop
    from .arrays import Array
    from .space import Space

_MAX_GAP = 64 << 20
_MAX_REGION = 1 << 32
_ALIGNMENT = 4
_NOT_A_TABLE = -1
_WORTH_FILTERING = 256
_COLUMNS = ("type", "size", "first", "count", "special", "srt", "info", "like")


class _Region(NamedTuple):
    """Addresses where info tables may be, and the kind at each: 0 until it has been looked at."""

    start: int
    size: int  # a power of two
    kinds: Array


class Kinds:
    """A *kind* numbers the info table of a closure. Kind 0 stands for no closure."""

    def __init__(self, stop: Stop, space: Space) -> None:
        self._stop = stop
        self._space = space
        self._numbers: dict[int, int] = {}
        self._length = 1
        self.info = np.zeros(1, np.uint64)
        self.like = np.zeros(1, np.int32)  # a kind whose table differs at most in a constructor's name
        self.type = np.zeros(1, np.uint8)
        self.size = np.zeros(1, np.int64)  # in bytes, without the tail
        # The first run of pointer fields, in words. Nearly every closure has no others.
        self.first = np.zeros(1, np.int64)
        self.count = np.zeros(1, np.int64)
        self.special = np.zeros(1, bool)  # it has others, or a size of its own
        self.srt = np.zeros(1, np.uint64)
        self._regions = self._find_regions()

    def __len__(self) -> int:
        return self._length

    def table(self, kind: int) -> InfoTable:
        return self._stop.tables.at(int(self.info[kind]))

    def shape(self, kind: int) -> Shape:
        return self._stop.closures.shape(self.table(int(self.like[kind])))

    def among(self, types: Iterable[ClosureType]) -> Array:
        """By kind: whether it has one of these types."""
        return np.isin(self.type[: len(self)], list(types))

    def _find_regions(self) -> list[_Region]:
        runtime = self._stop.runtime
        places = [(m.start, m.end) for m in runtime.memory.mappings if "x" in m.permissions] + [
            (start, end)
            for image in runtime.images.all
            for start, end, permissions in image.segments
            if "x" in permissions or not runtime.tables_next_to_code
        ]
        merged: list[list[int]] = []
        for start, end in sorted(places):
            if merged and start - merged[-1][1] <= _MAX_GAP:
                merged[-1][1] = max(end, merged[-1][1])
            else:
                merged.append([start - start % _ALIGNMENT, end])
        sizes = ((start, 1 << max(end - start, _ALIGNMENT).bit_length()) for start, end in merged)
        # Only the pages that are touched take memory.
        return [
            _Region(start, size, np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), np.int32))
            for start, size in sizes
            if size <= _MAX_REGION and start + size <= 1 << 64
        ]

    def of_info(self, info: int) -> int:
        """The kind that a header stands for, or 0."""
        if info not in self._numbers:
            table = self._stop.tables.find(info)
            try:
                self._numbers[info] = self._add(table) if table else 0
            except DamageError:
                self._numbers[info] = 0
        return self._numbers[info]

    def _add(self, table: InfoTable) -> int:
        shape, srt = self._stop.closures.shape(table), self._stop.tables.srt(table)
        word, kind = self._space.word, len(self)
        # Of a thread's fields, some may be null and one is not always a pointer.
        is_thread = table.type == ClosureType.TSO
        pointers = [
            slot.offset // word for slot in shape.slots if slot.role is Role.POINTER and not is_thread
        ]
        count = sum(offset == pointers[0] + index for index, offset in enumerate(pointers))
        self._grow(1)
        self.info[kind], self.like[kind] = table.address, kind
        self.type[kind], self.size[kind] = table.type, shape.fixed_size + -shape.fixed_size % word
        self.first[kind], self.count[kind] = pointers[0] if pointers else 0, count
        self.special[kind] = is_thread or count < len(pointers) or bool(shape.length or shape.extent)
        self.srt[kind] = srt
        return kind

    def _grow(self, count: int) -> None:
        self._length += count
        if self._length > len(self.type):
            for name in _COLUMNS:
                column = getattr(self, name)
                setattr(self, name, np.concatenate([column, np.zeros(self._length, column.dtype)]))

    def _add_like(self, model: int, infos: Array) -> Array:
        """-fdistinct-constructor-tables makes too many copies of a table to read them one by one."""
        kinds = np.arange(len(self), len(self) + len(infos))
        self._grow(len(infos))
        for name in _COLUMNS:
            getattr(self, name)[kinds] = getattr(self, name)[model]
        self.info[kinds] = infos
        self._numbers.update(zip(infos.tolist(), kinds.tolist()))
        return kinds

    def of_headers(self, words: Array) -> Array:
        """As `of_info`, for many."""
        kinds = np.zeros(len(words), np.int64)
        if len(words):
            indices, found = self.headers(words, None, _MAX_REGION)
            kinds[indices] = found
        return kinds

    def headers(self, words: Array, wanted: Array | None, longest: int) -> tuple[Array, Array]:
        """The indices of the `wanted` words that are a closure's info pointer, and their kinds.

        No object among them has more than `longest` words.
        """
        found, highest = [], int(words.max())
        for region in self._regions:
            if region.start > highest:
                break
            offsets = words - np.uint64(region.start)
            offsets &= ~np.uint64(region.size - _ALIGNMENT)
            inside = offsets == 0
            if wanted is not None:
                inside &= wanted
            indices = np.flatnonzero(inside)
            if len(indices):
                found.append(self._identify(region, indices, words.take(indices), longest))
        if len(found) == 1:
            return found[0]
        indices, kinds = (np.concatenate([np.zeros(0, np.int64), *(f[n] for f in found)]) for n in (0, 1))
        indices, first = np.unique(indices, return_index=True)  # Regions may overlap.
        return indices, kinds[first]

    def _identify(self, region: _Region, indices: Array, infos: Array, longest: int) -> tuple[Array, Array]:
        slots = (infos - np.uint64(region.start)).view(np.int64)
        slots >>= _ALIGNMENT.bit_length() - 1
        kinds = region.kinds.take(slots)
        if kinds.min() > 0:
            return indices, kinds.astype(np.int64)
        new = distinct(slots[kinds == 0])
        region.kinds[new] = _NOT_A_TABLE
        infos = new.astype(np.uint64) * np.uint64(_ALIGNMENT) + np.uint64(region.start)
        for group in self._alike(infos):
            info, *copies = infos[group].tolist()
            table = self._stop.tables.find(info)
            if table and table.pointers + table.non_pointers > longest:
                region.kinds[new[group]] = 0
            elif kind := self.of_info(info):
                region.kinds[new[group]] = [kind, *self._add_like(kind, infos[group[1:]])] if copies else kind
        kinds = region.kinds.take(slots)
        return indices[kinds > 0], kinds[kinds > 0].astype(np.int64)

    def _alike(self, infos: Array) -> list[Array]:
        """The indices of those that may be tables, in groups that are constructors with equal tables.

        Numbers in the heap can look like millions of addresses in code. Few have a closure type there.
        """
        space, runtime = self._space, self._stop.runtime
        if len(infos) < _WORTH_FILTERING:
            return list(np.arange(len(infos))[:, None])
        fields = infos.view(np.int64) + self._stop.tables.type_offset
        words = space.words_at(fields - fields % space.word)
        halves = [space.part(words, offset, space.word // 2) for offset in (0, space.word // 2)]
        types = np.where(fields % space.word, halves[1], halves[0])
        plausible = (types > 0) & (types <= max(ClosureType))
        copied = np.isin(types, list(CONSTRUCTORS)) & (fields % space.word == 0) & runtime.tables_next_to_code
        copied &= space.in_images(infos, "x")
        copied[copied] = [info not in self._numbers for info in infos[copied].tolist()]
        indices = np.flatnonzero(copied)
        keys = words[indices], space.words_at(fields[indices] - space.word)
        order = np.lexsort(keys)
        starts = np.flatnonzero(run_starts(keys[0][order]) | run_starts(keys[1][order]))
        return [*np.flatnonzero(plausible & ~copied)[:, None], *np.split(indices[order], starts)[1:]]
