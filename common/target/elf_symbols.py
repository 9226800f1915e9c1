"""An ELF symbol table, searched in place: parsing each entry takes seconds on a large program."""

from __future__ import annotations

import re
import struct
import sys
from array import array
from bisect import bisect_left
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING

from .image import Symbol
from .memory import offsets_of

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .elf_file import ElfFile

_STT_FUNC = 2
_STT_GNU_IFUNC = 10
_SHN_ABS = 0xFFF1
_FEW_SYMBOLS = 2048
_FEW_MATCHES = 16
_KEY_BYTES = 256
_SEARCHES_BEFORE_INDEXING = 64  # Fewer cost less than an index.


class ElfSymbols:
    """Addresses are the file's own, before any load bias."""

    def __init__(self, file: ElfFile) -> None:
        self._machine = machine = file.machine
        table = file.section(".symtab") or file.section(".dynsym")
        self._table = self._names = b""
        self._wide = machine.word_size == 8
        self._entry = struct.Struct(machine.struct_prefix + ("IBBHQQ" if self._wide else "IIIBBH"))
        if table and table.link < len(file.sections):
            entries = file.contents(table)
            self._table = entries[: len(entries) - len(entries) % self._entry.size]
            self._names = file.contents(file.sections[table.link])
        self._bucket_count = 256 if len(self._table) > _FEW_SYMBOLS * self._entry.size else 1
        self._buckets: dict[int, list[tuple[int, int]]] = {}
        self._last_gap = range(0)
        self._last_around: tuple[Symbol | None, Symbol | None] = (None, None)
        self._named: dict[str, Symbol | None] = {}

    def _symbol(self, index: int) -> Symbol | None:
        fields = self._entry.unpack_from(self._table, index * self._entry.size)
        if self._wide:
            name_at, info, _, section, address, size = fields
        else:
            name_at, address, size, info, _, section = fields
        if (info & 15 > _STT_FUNC and info & 15 != _STT_GNU_IFUNC) or section in (0, _SHN_ABS):
            return None
        name = self._names[name_at : self._names.find(b"\0", name_at)].decode(errors="replace")
        # `$x` and `$d` mark code and data on Arm.
        return Symbol(name, address, size) if name and not name.startswith("$") else None

    def _column(self, code: str, offset: int) -> array[int]:
        values = array(code, self._table)
        values = values[offset // values.itemsize :: self._entry.size // values.itemsize]
        if self._machine.byte_order != sys.byteorder:
            values.byteswap()
        return values

    @cached_property
    def _last_offsets(self) -> dict[bytes, int]:
        """By the start of each name."""
        names, offsets = self._names, sorted(self._column("I", 0))
        return {names[at : at + _KEY_BYTES].partition(b"\0")[0]: at for at in offsets}

    def _name_offsets(self, name: bytes) -> Iterator[int]:
        """Last first. A name may be stored as the tail of a longer one."""
        text, at = name + b"\0", len(self._names)
        if len(self._named) > _SEARCHES_BEFORE_INDEXING:
            at = self._last_offsets.get(name[:_KEY_BYTES], -len(text)) + len(text)
        while (at := self._names.rfind(text, 0, at)) >= 0:
            yield at

    def _with_name_at(self, offset: int) -> Iterator[Symbol]:
        places = offsets_of(offset.to_bytes(4, self._machine.byte_order), self._table, self._entry.size)
        return filter(None, (self._symbol(at // self._entry.size) for at in places))

    def named(self, name: str) -> Symbol | None:
        if name not in self._named:
            offsets = self._name_offsets(name.encode(errors="replace")) if name else ()
            self._named[name] = next((symbol for at in offsets for symbol in self._with_name_at(at)), None)
        return self._named[name]

    @cached_property
    def _index_by_name_offset(self) -> dict[int, int]:
        column = self._column("I", 0)
        return dict(zip(column, range(len(column))))

    def containing(self, text: str, ending: str) -> Iterator[Symbol]:
        needle = re.escape(text.encode(errors="replace") or b"_")
        rest = rb"(?=[^\0]*%b\0)" % re.escape(ending.encode()) if ending else b""
        hits = [found.start() for found in re.finditer(needle + rest, self._names)]
        offsets = sorted({*hits, *(self._names.rfind(b"\0", 0, at) + 1 for at in hits)})
        for offset in offsets:
            if len(offsets) <= _FEW_MATCHES:
                yield from self._with_name_at(offset)
            elif (index := self._index_by_name_offset.get(offset)) and (symbol := self._symbol(index)):
                yield symbol

    @cached_property
    def _addresses(self) -> array[int]:
        return self._column(self._machine.word_code, self._machine.word_size)

    @cached_property
    def _bucket_numbers(self) -> bytes:
        """The third byte of each address. Sorting one such bucket at a time is quick, and seldom repeated."""
        word = self._machine.word_size
        numbers = self._table[
            word + (2 if self._machine.byte_order == "little" else word - 3) :: self._entry.size
        ]
        return numbers if self._bucket_count > 1 else bytes(len(numbers))

    def _bucket(self, number: int) -> list[tuple[int, int]]:
        if number not in self._buckets:
            entries, addresses, find = [], self._addresses, self._bucket_numbers.find
            index = find(number)
            while index >= 0:
                entries.append((addresses[index], index))
                index = find(number, index + 1)
            self._buckets[number] = sorted(entries)
        return self._buckets[number]

    def _nearest(self, address: int, step: int) -> Symbol | None:
        """The last symbol at or before an address (step -1), or the first one after it (step 1)."""
        found: list[Symbol] = []
        for page in range(address >> 16, (address >> 16) + step * self._bucket_count, step):
            bucket = self._bucket(page % self._bucket_count)
            position = bisect_left(bucket, (address + 1, 0)) - (step < 0)
            while 0 <= position < len(bucket) and not (
                found and (bucket[position][0] - found[0].address) * step > 0
            ):
                if symbol := self._symbol(bucket[position][1]):
                    found = [*found, symbol] if found and found[0].address == symbol.address else [symbol]
                position += step
            if found and found[0].address >> 16 == page:
                break
        # Of aliases, take one with a size, then the public spelling.
        return min(
            found, key=lambda s: (s.size == 0, s.name.startswith("_"), len(s.name), s.name), default=None
        )

    def around(self, address: int) -> tuple[Symbol | None, Symbol | None]:
        if address not in self._last_gap:
            before, after = self._last_around = self._nearest(address, -1), self._nearest(address, 1)
            self._last_gap = range(before.address if before else 0, after.address if after else 1 << 64)
        return self._last_around


@lru_cache(maxsize=512)
def symbols_of(file: ElfFile) -> ElfSymbols:
    return ElfSymbols(file)
