"""The closures that the compiler laid out in the program's data, found once for all stops."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..binary.closure_types import CONSTRUCTORS, ClosureType
from .arrays import Column, order_by, ranges, run_starts, slices
from .kinds import ALIGNMENT, Kinds, code_extents, is_among, read_tables
from .words import Extents, read_words, words_at

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..loaded import Binary
    from ..target.memory import Memory
    from .arrays import Array

T = ClosureType
_STATIC_TYPES = CONSTRUCTORS | {T.FUN_STATIC, T.THUNK_STATIC, T.IND_STATIC, T.WHITEHOLE, T.ARR_WORDS}
_MAX_DATA = 1 << 28  # A larger segment is mostly C's zeroed variables, which come last.


class Statics:
    """Use `binary.shared(Statics)`. As in the heap, every info pointer is taken for a header."""

    def __init__(self, binary: Binary) -> None:
        memory, segments = binary.reader.memory, [s for image in binary.images.all for s in image.segments]
        word = memory.word_size
        data = ((s.start, min(s.end, s.start + _MAX_DATA)) for s in segments if "w" in s.permissions)
        self.extents = Extents(data, word)
        homes = binary.shared(code_extents)
        if not binary.reader.tables_next_to_code:
            homes = Extents(((each.start, each.end) for each in segments), 1)
        places, headers = Column(np.uint64), Column(np.uint64)
        for start, end in self.extents.stretches:
            for part in slices((end - start) // word):
                words = read_words(memory, start + part.start * word, part.stop - part.start)
                found = np.flatnonzero(words & np.uint64(ALIGNMENT - 1) == 0)
                found = found[homes.contain(words.take(found))]
                places.extend((found + part.start).astype(np.uint64) * np.uint64(word) + np.uint64(start))
                headers.extend(words.take(found))
        infos = headers.take()
        offsets = homes.positions(infos)
        order = order_by(offsets) if homes.words < 1 << 31 else np.argsort(offsets)
        is_first = run_starts(offsets[order])
        candidates = infos[order[is_first]]
        self._tables = tables = read_tables(binary, candidates)[0]
        numbers = np.full(len(candidates), -1, np.int32)
        static = np.flatnonzero(is_among(tables.type, _STATIC_TYPES))
        numbers[candidates.searchsorted(tables.info[static])] = static
        table_of = np.empty(len(infos), np.int32)
        table_of[order] = numbers[np.cumsum(is_first) - 1]
        self._addresses, self._table_of = places.take()[table_of >= 0], table_of[table_of >= 0]

    def at_stop(self, memory: Memory, kinds: Kinds) -> tuple[Array, Array]:
        """The addresses of the closures, ascending, and their kinds. A CAF's changes when it is entered."""
        headers = words_at(memory, self._addresses)
        changed = np.flatnonzero(headers != self._tables.info[self._table_of])
        now = kinds.of_headers(headers[changed])
        kind = kinds.add(self._tables)[self._table_of]
        kind[changed] = now
        intact = kinds.among(_STATIC_TYPES)[kind]
        return self._addresses[intact], kind[intact]


def static_pointers(
    memory: Memory, kinds: Kinds, addresses: Array, kind: Array
) -> Iterator[tuple[Array, Array]]:
    """In slices: how many pointers each static closure holds, its SRT included, and those pointers."""
    word = memory.word_size
    for part in slices(len(kind)):
        own = kind[part]
        counts = np.where(kinds.type[own] == T.CONSTR_NOCAF, 0, kinds.fields[own])
        fields = ranges((addresses[part] // np.uint64(word)).view(np.int64) + kinds.first[own], counts)
        srts = kinds.srt[own]
        with_srt = np.flatnonzero(srts)
        pointers = np.insert(words_at(memory, fields * word), np.cumsum(counts)[with_srt], srts[with_srt])
        yield counts + (srts != 0), pointers
