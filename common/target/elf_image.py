"""An ELF file at the address where a process loaded it."""

from __future__ import annotations

import struct
from functools import cached_property
from typing import TYPE_CHECKING

from .elf_file import ElfFile, open_elf
from .elf_symbols import ElfSymbols, symbols_of
from .image import Image, Segment, Symbol

if TYPE_CHECKING:
    from collections.abc import Iterator

# Version 1, with a 4-byte count and a sorted table of 4-byte offsets: what every linker writes.
_EH_FRAME_HDR = bytes([0x01, 0x1B, 0x03, 0x3B])


class ElfImage(Image):
    def __init__(self, file: ElfFile, bias: int) -> None:
        self.file = file
        self.path = file.path
        self.bias = bias
        self.start = min((load.address for load in file.loads), default=0) + bias
        self.end = max((load.address + load.memory_size for load in file.loads), default=0) + bias

    @classmethod
    def mapped_at(cls, path: str, start: int) -> ElfImage:
        """From the address at which the file's first byte is mapped."""
        file = open_elf(path)
        return cls(file, start - (file.loads[0].address - file.loads[0].offset if file.loads else 0))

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
    def _symbols(self) -> ElfSymbols:
        return symbols_of(self.file)

    def _placed(self, symbol: Symbol) -> Symbol:
        return Symbol(symbol.name, symbol.address + self.bias, symbol.size)

    def symbol_named(self, name: str) -> Symbol | None:
        symbol = self._symbols.named(name)
        return self._placed(symbol) if symbol else None

    def symbols_around(self, address: int) -> tuple[Symbol | None, Symbol | None]:
        before, after = self._symbols.around(address - self.bias)
        return (self._placed(before) if before else None, self._placed(after) if after else None)

    def symbols_containing(self, text: str) -> Iterator[Symbol]:
        return map(self._placed, self._symbols.containing(text))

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

    def has_c_unwind_data(self, address: int) -> bool | None:
        file = self.file
        header = next((h for h in file.program_headers if h.type == "PT_GNU_EH_FRAME"), None)
        if header is None or file.bytes_at(header.address, 4) != _EH_FRAME_HDR:
            return None
        pair = struct.Struct(file.machine.struct_prefix + "ii")
        table = file.bytes_at(header.address + 12, header.file_size - 12)
        wanted = address - self.bias - header.address
        low, high = 0, len(table) // pair.size
        while low < high:
            middle = (low + high) // 2
            if pair.unpack_from(table, middle * pair.size)[0] <= wanted:
                low = middle + 1
            else:
                high = middle
        if low == 0:
            return False
        function, entry = pair.unpack_from(table, (low - 1) * pair.size)
        # An entry is its length, its CIE, and the function's start and size, four bytes each.
        size = int.from_bytes(file.bytes_at(header.address + entry + 12, 4), file.machine.byte_order)
        return bool(wanted < function + size)
