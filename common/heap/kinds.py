"""Info tables as small numbers, with their shapes in arrays that those numbers index."""

from __future__ import annotations

import mmap
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..binary.closure_shapes import Role, Shape
from ..binary.closure_types import FRAMES, FUNCTIONS, THUNKS, ClosureType
from ..errors import DamageError
from .arrays import Column, distinct, order_by, run_starts
from .words import Extents, records_at, words_at

if TYPE_CHECKING:
    from collections.abc import Iterable

    from ..binary.info_tables import InfoTable, InfoTables
    from ..loaded import Binary
    from ..target.memory import Memory
    from .arrays import Array

MAX_WORDS = 1 << 16  # of a closure whose info table gives its size
ALIGNMENT = 4
_MAX_GAP = 64 << 20
_MAX_REGION = 1 << 32
_NOT_A_TABLE = -1
_CLOSURE_TYPES = frozenset(ClosureType) - FRAMES


class Tables(NamedTuple):
    """Info tables, as columns."""

    info: Array
    srt: Array
    tag: Array  # of a constructor
    type: Array
    size: Array  # in bytes, without the tail
    # The first run of pointer fields, in words. Nearly every closure has no others.
    first: Array
    fields: Array
    special: Array  # it has others, or a size of its own


def is_among(types: Array, wanted: Iterable[ClosureType]) -> Array:
    table = np.zeros(max(ClosureType) + 2, bool)
    table[list(wanted)] = True
    return table.take(types, mode="clip")


def code_extents(binary: Binary) -> Extents:
    segments = (each for image in binary.images.all for each in image.segments)
    return Extents(((start, end) for start, end, permissions in segments if "x" in permissions), 1)


def read_tables(binary: Binary, infos: Array, longest: int = MAX_WORDS) -> tuple[Tables, Array]:
    """Those of some ascending addresses that are the info pointers of closures of at most `longest` words.

    The rest of the result is those that may be of longer ones. Of all the tables in code that have the same
    type and layout, only one is decoded and checked.
    """
    tables, memory = binary.tables, binary.reader.memory
    word, zero = memory.word_size, np.zeros(len(infos), np.uint64)
    halves = records_at(memory, infos.view(np.int64) + (tables.type_offset - word), 4, word // 2)
    length = halves[0] + zero + halves[1]
    plausible = is_among(halves[2], _CLOSURE_TYPES) & (length <= MAX_WORDS)
    longer = infos[plausible & (length > longest)]
    plausible &= length <= longest
    infos, (pointers, others, types, tags) = infos[plausible], halves[:, plausible].astype(np.int64)
    entries = infos if binary.reader.tables_next_to_code else words_at(memory, infos)
    in_code = binary.shared(code_extents).contain(entries)
    keys = np.where(in_code, (pointers * (MAX_WORDS + 1) + others) * 256 + types, ~np.arange(len(infos)))
    known = distinct(keys)
    groups = known.searchsorted(keys)
    order = order_by(groups)
    models = infos[order[run_starts(groups[order])]]
    shapes = np.array([_columns(tables, info, word) for info in models.tolist()], np.int32).reshape(-1, 5).T
    valid = shapes[0][groups] != 0
    infos, tags, (types, sizes, first, fields, special) = infos[valid], tags[valid], shapes[:, groups[valid]]
    srts = zero[: len(infos)]
    with_srt = np.flatnonzero((tags != 0) & is_among(types, FUNCTIONS | THUNKS))
    if tables.inline_srt:
        srts[with_srt] = infos[with_srt].view(np.int64) + tags[with_srt].astype(np.int32)
    else:
        srts[with_srt] = [_srt(tables, info) for info in infos[with_srt].tolist()]
    tags, types = tags.astype(np.int32), types.astype(np.uint8)
    return Tables(infos, srts, tags, types, sizes, first, fields, special != 0), longer


def _srt(tables: InfoTables, info: int) -> int:
    try:
        return tables.srt(tables.at(info))
    except DamageError:
        return 0


def _columns(tables: InfoTables, info: int, word: int) -> tuple[int, ...]:
    try:
        table = tables.at(info)
        shape = tables.shape(table)
    except DamageError:
        return (0,) * 5
    # Of a thread's fields, some may be null and one is not always a pointer.
    is_thread = table.type == ClosureType.TSO
    pointers = [slot.offset // word for slot in shape.slots if slot.role is Role.POINTER and not is_thread]
    count = sum(offset == pointers[0] + index for index, offset in enumerate(pointers))
    special = is_thread or count < len(pointers) or bool(shape.length or shape.extent)
    size = shape.fixed_size + -shape.fixed_size % word
    return table.type, size, pointers[0] if pointers else 0, count, special


class _Region(NamedTuple):
    """Addresses where info tables may be, and the kind at each: 0 until it has been looked at."""

    start: int
    size: int  # a power of two
    kinds: Array


class Kinds:
    """A *kind* numbers the info table of a closure, and indexes the columns of `Tables`. 0 is no closure.

    A table that both a static closure and an object of the heap have gets a kind for each.
    """

    def __init__(self, binary: Binary, memory: Memory) -> None:
        self._binary = binary
        self.info = self.srt = np.zeros(1, np.uint64)
        self.tag = self.size = self.first = self.fields = np.zeros(1, np.int32)
        self.type, self.special = np.zeros(1, np.uint8), np.zeros(1, bool)
        self._columns = {name: Column(getattr(self, name).dtype, 0, [0]) for name in Tables._fields}
        places = [(m.start, m.end) for m in memory.mappings if "x" in m.permissions] + [
            (start, end)
            for image in binary.images.all
            for start, end, permissions in image.segments
            if "x" in permissions or not binary.reader.tables_next_to_code
        ]
        stretches = Extents(places, ALIGNMENT, _MAX_GAP).stretches
        sizes = ((start, 1 << max(end - start, ALIGNMENT).bit_length()) for start, end in stretches)
        # Only the pages that are touched take memory.
        self._regions = [
            _Region(start, size, np.frombuffer(mmap.mmap(-1, size, access=mmap.ACCESS_COPY), np.int32))
            for start, size in sizes
            if size <= _MAX_REGION and start + size <= 1 << 64
        ]

    def __len__(self) -> int:
        return len(self.info)

    def table(self, kind: int) -> InfoTable:
        return self._binary.tables.at(int(self.info[kind]))

    def shape(self, kind: int) -> Shape:
        return self._binary.tables.shape(self.table(kind))

    def among(self, types: Iterable[ClosureType]) -> Array:
        """By kind: whether it has one of these types."""
        return is_among(self.type, types)

    def add(self, tables: Tables) -> Array:
        for (name, column), values in zip(self._columns.items(), tables):
            column.extend(values)
            setattr(self, name, column.values)
        return np.arange(len(self) - len(tables.info), len(self))

    def of_headers(self, words: Array) -> Array:
        """The kind that each header stands for, or 0."""
        kinds = np.zeros(len(words), np.int64)
        if len(words):
            indices, found = self.headers(words, None, MAX_WORDS)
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
            offsets &= ~np.uint64(region.size - ALIGNMENT)
            inside = offsets == 0
            if wanted is not None:
                inside &= wanted
            indices = np.flatnonzero(inside)
            if len(indices):
                found.append(self._identify(region, indices, words.take(indices), longest))
        if len(found) == 1:
            return found[0]
        indices, kinds = (np.concatenate([np.zeros(0, np.int64), *(f[n] for f in found)]) for n in (0, 1))
        order = order_by(indices)
        order = order[run_starts(indices[order])]  # Regions may overlap.
        return indices[order], kinds[order]

    def _identify(self, region: _Region, indices: Array, infos: Array, longest: int) -> tuple[Array, Array]:
        slots = (infos - np.uint64(region.start)).view(np.int64)
        slots >>= ALIGNMENT.bit_length() - 1
        kinds = region.kinds.take(slots)
        if kinds.min() > 0:
            return indices, kinds.astype(np.int64)
        if len(new := distinct(infos[kinds == 0])):
            tables, longer = read_tables(self._binary, new, longest)
            for some, kind in ((new, _NOT_A_TABLE), (longer, 0), (tables.info, self.add(tables))):
                region.kinds[(some - np.uint64(region.start)) // np.uint64(ALIGNMENT)] = kind
            kinds = region.kinds.take(slots)
        found = np.flatnonzero(kinds > 0)
        return indices.take(found), kinds.take(found).astype(np.int64)
