"""An ELF file at the address where a process loaded it."""

from __future__ import annotations

import struct
from functools import cached_property
from typing import TYPE_CHECKING

from .. import log
from .debug_files import find_debug_file
from .elf_file import ElfFile, open_elf
from .elf_headers import string_at
from .elf_symbols import ElfSymbols, symbols_of
from .elf_unwind import UnwindIndex, unwind_index
from .image import Image, Segment, Symbol

if TYPE_CHECKING:
    from collections.abc import Iterator

_SYMBOL_BYTES = 24


class ElfImage(Image):
    def __init__(self, file: ElfFile, bias: int) -> None:
        self.file = file
        self.path = file.path
        self.bias = bias
        self.start = min((load.address for load in file.loads), default=0) + bias
        self.end = max((load.address + load.memory_size for load in file.loads), default=0) + bias

    @classmethod
    def with_text_at(cls, path: str, text: int) -> ElfImage:
        """From the address of `.text`, which both debuggers report."""
        file = open_elf(path)
        section = file.section(".text")
        return cls(file, text - section.address if section else 0)

    @cached_property
    def segments(self) -> list[Segment]:
        return [
            Segment(load.address + self.bias, load.address + load.memory_size + self.bias, load.permissions)
            for load in self.file.loads
        ]

    @cached_property
    def debug_file(self) -> ElfFile | None:
        """The separate file with the symbols and DWARF that were stripped from this one."""
        return None if self.file.section(".debug_info") else find_debug_file(self.file)

    @cached_property
    def _with_symbols(self) -> ElfFile:
        return self.file if self.file.section(".symtab") else self.debug_file or self.file

    @property
    def symbol_file(self) -> str:
        return self._with_symbols.path

    @cached_property
    def _symbols(self) -> ElfSymbols:
        return symbols_of(self._with_symbols)

    def _placed(self, symbol: Symbol) -> Symbol:
        return Symbol(symbol.name, symbol.address + self.bias, symbol.size)

    def symbol_named(self, name: str) -> Symbol | None:
        symbol = self._symbols.named(name)
        return self._placed(symbol) if symbol else None

    def symbols_around(self, address: int) -> tuple[Symbol | None, Symbol | None]:
        before, after = self._symbols.around(address - self.bias)
        return (self._placed(before) if before else None, self._placed(after) if after else None)

    def symbols_containing(self, text: str, ending: str = "") -> Iterator[Symbol]:
        return map(self._placed, self._symbols.containing(text, ending))

    def file_bytes(self, address: int, size: int) -> memoryview:
        return self.file.bytes_at(address - self.bias, size)

    def constants_around(self, text: bytes, radius: int) -> bytes | None:
        data = self.file.data
        for load in reversed(self.file.loads):
            at = (
                -1 if "w" in load.permissions else data.rfind(text, load.offset, load.offset + load.file_size)
            )
            if at >= 0:
                return data[max(at - radius, 0) : at + radius]
        return None

    def imported_at(self, slot: int) -> str | None:
        """The symbol that fills a slot of the global offset table. Only on x86-64."""
        file = self.file
        for table in filter(None, map(file.section, (".rela.plt", ".rela.dyn"))):
            relocations = file.contents(table)
            if (at := relocations.find(file.machine.pack(slot - self.bias))) >= 0:
                with log.skipping("the name of an import", IndexError, OverflowError, struct.error):
                    symbols = file.sections[table.link]
                    (number,) = struct.unpack_from("<12xI", relocations, at)
                    (name,) = struct.unpack_from("<I", file.data, symbols.offset + number * _SYMBOL_BYTES)
                    return string_at(file.data, file.sections[symbols.link].offset + name, 4096) or None
        return None

    def compiler_notes(self) -> bytes:
        section = self.file.section(".comment")
        return self.file.contents(section) if section else b""

    @cached_property
    def _unwind(self) -> UnwindIndex | None:
        return unwind_index(self.file)

    @property
    def has_unwind_tables(self) -> bool:
        return self._unwind is not None

    def function_before(self, address: int) -> range | None:
        function = self._unwind and self._unwind.function_before(address - self.bias)
        return range(function.start + self.bias, function.stop + self.bias) if function else None
