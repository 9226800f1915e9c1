"""Typed, cached reads of the target's memory."""

from __future__ import annotations

import struct
from bisect import bisect_right
from functools import cached_property
from operator import itemgetter
from typing import TYPE_CHECKING, Any, TypeVar

from ..errors import UnreadableError

if TYPE_CHECKING:
    from array import array
    from collections.abc import Iterator, Sequence

    from .backend import Backend, Bytes, Mapping

E = TypeVar("E", bound=tuple[Any, ...])

_START = itemgetter(0)
_PAGE = 4096
_MAX_CACHED_PAGES = 16384
_SEGMENT_GAP = 1 << 17  # A linker leaves less than this between a file's segments.
_SEARCH_STEP = 1 << 22


def holding(extents: Sequence[E], address: int) -> E | None:
    """Among tuples that begin with a start and an end, and are in order."""
    index = bisect_right(extents, address, key=_START) - 1
    return extents[index] if index >= 0 and address < extents[index][1] else None


def offsets_of(needle: bytes, data: bytes, step: int) -> Iterator[int]:
    """Where some bytes occur, at multiples of `step`."""
    at = -1
    while (at := data.find(needle, at + 1)) >= 0:
        if at % step == 0:
            yield at


class Memory:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self.machine = machine = backend.machine
        self.word_size = machine.word_size
        self._limit = 1 << 8 * machine.word_size
        self._unpack_word = struct.Struct(machine.struct_prefix + machine.word_code).unpack_from
        self._pages: dict[int, bytes] = {}

    def forget(self) -> None:
        """Drop all that is cached, because the process has run."""
        self._pages.clear()
        vars(self).pop("mappings", None)

    def has_changed(self) -> bool:
        """Whether a cached page is out of date, for a debugger that does not report writes."""
        try:
            return any(page and page != self._backend.read(at, _PAGE) for at, page in self._pages.items())
        except UnreadableError:
            return True

    def view(self, address: int, size: int) -> Bytes:
        """An uncached read for bulk work. From a core it copies nothing."""
        if address < 0 or size < 0 or address + size > self._limit:
            raise UnreadableError(address % self._limit)
        self._backend.poll_interrupt()
        return self._backend.read(address, size) if size else b""

    def read(self, address: int, size: int) -> bytes:
        offset = address % _PAGE
        if 0 <= size <= _PAGE - offset:
            data = self._page(address - offset)[offset : offset + size]
            if len(data) == size:
                return data
        return bytes(self.view(address, size))

    def _page(self, start: int) -> bytes:
        """Empty unless the whole page is readable, which leaves the rest to an exact read."""
        page = self._pages.get(start)
        if page is None:
            if len(self._pages) >= _MAX_CACHED_PAGES:
                self._pages.clear()
            try:
                page = bytes(self.view(start, _PAGE))
            except UnreadableError:
                page = b""
            self._pages[start] = page
        return page

    def bytes_at(self, address: int, size: int) -> bytes:
        """Empty if they cannot be read."""
        try:
            return self.read(address, size)
        except UnreadableError:
            return b""

    def word_at(self, address: int) -> int | None:
        try:
            return self.word(address)
        except UnreadableError:
            return None

    def is_readable(self, address: int) -> bool:
        return bool(self.bytes_at(address, 1))

    def word(self, address: int) -> int:
        offset = address % _PAGE
        try:
            value: int = self._unpack_word(self._pages[address - offset], offset)[0]
        except (KeyError, struct.error):
            value = self._unpack_word(self.read(address, self.word_size))[0]
        return value

    def unpack(self, layout: struct.Struct, address: int) -> tuple[int, ...]:
        offset = address % _PAGE
        try:
            return layout.unpack_from(self._pages[address - offset], offset)
        except (KeyError, struct.error):
            return layout.unpack(self.read(address, layout.size))

    def integer(self, address: int, size: int, *, signed: bool = False) -> int:
        return int.from_bytes(self.read(address, size), self.machine.byte_order, signed=signed)

    def words(self, address: int, count: int) -> array[int]:
        return self.machine.words(self.read(address, count * self.word_size))

    def c_bytes(self, address: int, limit: int = 4096) -> bytes:
        """The bytes before the first NUL, at most `limit` of them."""
        data = b""
        while len(data) < limit and b"\0" not in data[-_PAGE:]:
            here = address + len(data)
            data += self._page(here - here % _PAGE)[here % _PAGE :] or self.read(here, 1)
        return data.partition(b"\0")[0][:limit]

    def c_string(self, address: int, limit: int = 4096) -> str:
        return self.c_bytes(address, limit).decode(errors="replace")

    def pieces(self, start: int, end: int) -> Iterator[tuple[int, Bytes]]:
        """The readable parts of a range, a few megabytes at a time."""
        while start < end:
            size = min(end - start, _SEARCH_STEP)
            try:
                yield start, self.view(start, size)
            except UnreadableError as error:
                hole = error.address if start <= error.address < start + size else start
                yield from self.pieces(start, hole)
                start = self._after_hole(hole, start + size, end)
            else:
                start += size

    def _after_hole(self, hole: int, step_end: int, end: int) -> int:
        if not self.mappings:
            nearby = range(hole - hole % _PAGE + _PAGE, min(hole + _SEGMENT_GAP, step_end), _PAGE)
            return next(filter(self.is_readable, nearby), step_end)
        following = bisect_right(self.mappings, hole, key=_START)
        return self.mappings[following].start if following < len(self.mappings) else end

    def find_word(self, value: int, *extents: range) -> Iterator[int]:
        """The aligned addresses in some ranges that hold `value`."""
        needle, word = self.machine.pack(value), self.word_size
        for extent in extents:
            for base, piece in self.pieces(extent.start & -word, extent.stop):
                yield from (base + at for at in offsets_of(needle, bytes(piece), word))

    @cached_property
    def mappings(self) -> list[Mapping]:
        return self._backend.mappings()

    def mapping_at(self, address: int) -> Mapping | None:
        return holding(self.mappings, address)
