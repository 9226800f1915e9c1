"""Info tables as small numbers, with their shapes in arrays that those numbers index."""

from __future__ import annotations

import mmap
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..closure_shapes import Role, Shape
from ..closure_types import ClosureType
from ..errors import DamageError
from .arrays import distinct, runs

if TYPE_CHECKING:
    from collections.abc import Iterable

    from ..info_tables import InfoTable
    from ..program import Program
    from .arrays import Array
    from .space import Space

_MAX_GAP = 64 << 20
_MAX_REGION = 1 << 32
_ALIGNMENT = 4
_NOT_A_TABLE = -1
_WORTH_FILTERING = 256
_COLUMNS = ("type", "size", "first", "count", "special", "srt")


class _Region(NamedTuple):
    """Addresses where info tables may be, and the kind at each: 0 until it has been looked at."""

    start: int
    size: int  # a power of two
    kinds: Array


class Kinds:
    """A *kind* numbers the info table of a closure. Kind 0 stands for no closure."""

    def __init__(self, program: Program, space: Space) -> None:
        self._program = program
        self._space = space
        self._numbers: dict[int, int] = {}
        self.tables: list[InfoTable | None] = [None]
        self.shapes = [Shape(0, ())]
        self.type = np.zeros(1, np.uint8)
        self.size = np.zeros(1, np.int64)  # in bytes, without the tail
        # The first run of pointer fields, in words. Nearly every closure has no others.
        self.first = np.zeros(1, np.int64)
        self.count = np.zeros(1, np.int64)
        self.special = np.zeros(1, bool)  # it has others, or a size of its own
        self.srt = np.zeros(1, np.uint64)
        self._regions = self._find_regions()

    def __len__(self) -> int:
        return len(self.tables)

    def table(self, kind: int) -> InfoTable:
        table = self.tables[kind]
        if table is None:
            raise ValueError("kind 0 has no table")
        return table

    def among(self, types: Iterable[ClosureType]) -> Array:
        """By kind: whether it has one of these types."""
        return np.isin(self.type[: len(self)], list(types))

    def _find_regions(self) -> list[_Region]:
        runtime = self._program.runtime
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
            table = self._program.tables.find(info)
            try:
                self._numbers[info] = self._add(table) if table else 0
            except DamageError:
                self._numbers[info] = 0
        return self._numbers[info]

    def _add(self, table: InfoTable) -> int:
        shape, srt = self._program.closures.shape(table), self._program.tables.srt(table)
        word, kind = self._space.word, len(self)
        # Of a thread's fields, some may be null and one is not always a pointer.
        is_thread = table.type == ClosureType.TSO
        pointers = [
            slot.offset // word for slot in shape.slots if slot.role is Role.POINTER and not is_thread
        ]
        count = sum(offset == pointers[0] + index for index, offset in enumerate(pointers))
        if kind == len(self.type):
            for name in _COLUMNS:
                column = getattr(self, name)
                setattr(self, name, np.concatenate([column, np.zeros_like(column)]))
        self.tables.append(table)
        self.shapes.append(shape)
        self.type[kind], self.size[kind] = table.type, shape.fixed_size + -shape.fixed_size % word
        self.first[kind], self.count[kind] = pointers[0] if pointers else 0, count
        self.special[kind] = is_thread or count < len(pointers) or bool(shape.length or shape.extent)
        self.srt[kind] = srt % (1 << 64)
        return kind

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
        for info in self._plausible(new.astype(np.uint64) * np.uint64(_ALIGNMENT) + np.uint64(region.start)):
            table = self._program.tables.find(info)
            too_long = table and table.pointers + table.non_pointers > longest
            region.kinds[(info - region.start) // _ALIGNMENT] = (
                0 if too_long else self.of_info(info) or _NOT_A_TABLE
            )
        kinds = region.kinds.take(slots)
        return indices[kinds > 0], kinds[kinds > 0].astype(np.int64)

    def _plausible(self, infos: Array) -> list[int]:
        """Numbers in the heap can look like millions of addresses in code. Few have a closure type there."""
        if len(infos) < _WORTH_FILTERING:
            return list(infos.tolist())
        space, kept = self._space, []
        fields = infos.view(np.int64) + self._program.tables.type_offset
        for _, run in runs(fields >> 20):
            start = int(fields[run.start]) // space.word * space.word
            if start < 0:
                continue
            at = fields[run] - start
            words = space.read(start, int(at[-1]) // space.word + 1)[at // space.word]
            halves = [space.part(words, offset, space.word // 2) for offset in (0, space.word // 2)]
            types = np.where(at % space.word, halves[1], halves[0])
            kept += infos[run][(types > 0) & (types <= max(ClosureType))].tolist()
        return kept
