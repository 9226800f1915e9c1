"""A Windows executable or DLL at the address where a process loaded it."""

from __future__ import annotations

import struct
from bisect import bisect_right
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pefile

from ..errors import InspectError
from .image import ListedImage, Segment, Symbol

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .matching import Peek

_PERMISSIONS = (("r", 0x40000000), ("w", 0x80000000), ("x", 0x20000000))
_EXCEPTION_DIRECTORY = 3
_FUNCTION = struct.Struct("<III")  # start, end, unwind data
_SYMBOL = struct.Struct("<8sIhHBB")  # name, offset, section, type, storage class, extra records
_EXTERNAL, _STATIC = 2, 3


class PeImage(ListedImage):
    def __init__(self, path: str, text: int) -> None:
        """`text` is the address of the `.text` section."""
        self.path = path
        try:
            self._pe = pefile.PE(path, fast_load=True)
        except Exception as error:  # pefile raises a bare Exception for a file that it cannot open.
            raise InspectError(f"cannot read {path} as a Windows program") from error
        self._data = self._pe.__data__
        self._sections = self._pe.sections
        code = next((s for s in self._sections if s.Name.rstrip(b"\0") == b".text"), None)
        self.start = text - code.VirtualAddress if code else self._pe.OPTIONAL_HEADER.ImageBase
        self.end = self.start + self._pe.OPTIONAL_HEADER.SizeOfImage

    def difference(self, peek: Peek) -> str | None:
        """Compare the size of the code and the entry point, which stripping leaves alone."""
        for field in ("SizeOfCode", "AddressOfEntryPoint"):
            at = self._pe.OPTIONAL_HEADER.get_field_absolute_offset(field)
            if bytes(peek(self.start + at, 4)) not in (b"", self._data[at : at + 4]):
                return "its headers differ"
        return None

    @cached_property
    def segments(self) -> list[Segment]:
        return [
            Segment(
                self.start + section.VirtualAddress,
                self.start + section.VirtualAddress + section.Misc_VirtualSize,
                "".join(letter for letter, bit in _PERMISSIONS if section.Characteristics & bit),
            )
            for section in self._sections
        ]

    @staticmethod
    def _extent(section: Any) -> range:
        """Where in the file a section's bytes are."""
        start = section.PointerToRawData
        return range(start, start + min(section.SizeOfRawData, section.Misc_VirtualSize))

    def file_bytes(self, address: int, size: int) -> bytes | None:
        for section in self._sections:
            inside = address - self.start - section.VirtualAddress
            if inside >= 0 and (wanted := self._extent(section)[inside : inside + size]):
                return bytes(self._data[wanted.start : wanted.stop])
        return None

    def constants_around(self, text: bytes, radius: int) -> bytes | None:
        for section, segment in zip(self._sections, self.segments):
            extent = self._extent(section)
            if segment.permissions == "r" and (at := self._data.rfind(text, extent.start, extent.stop)) >= 0:
                return bytes(self._data[max(at - radius, 0) : at + radius])
        return None

    @cached_property
    def _functions(self) -> list[tuple[int, ...]]:
        """The C functions that have unwind data, in order. GHC emits none."""
        directories = self._pe.OPTIONAL_HEADER.DATA_DIRECTORY[_EXCEPTION_DIRECTORY:]
        table = directories and self.file_bytes(
            self.start + directories[0].VirtualAddress, directories[0].Size
        )
        return list(_FUNCTION.iter_unpack(table[: len(table) - len(table) % _FUNCTION.size])) if table else []

    def function_before(self, address: int) -> range | None:
        index = bisect_right(self._functions, (address - self.start + 1,)) - 1
        start, end, _ = self._functions[index] if index >= 0 else (0, 0, 0)
        return range(self.start + start, self.start + end) or None

    @property
    def has_unwind_tables(self) -> bool:
        return bool(self._functions)

    def read_symbols(self) -> Iterator[Symbol]:
        """COFF records no sizes, but the unwind data gives those of C functions."""
        for name, address in self._addresses().items():
            function = self.function_around(address)
            yield Symbol(name, address, function.stop - address if function else 0)

    def _addresses(self) -> dict[str, int]:
        """The COFF symbol table, which pefile does not read, and then the exports."""
        header, data = self._pe.FILE_HEADER, self._data
        first = header.PointerToSymbolTable
        names = first + header.NumberOfSymbols * _SYMBOL.size
        starts = {number: segment.start for number, segment in enumerate(self.segments, 1)}
        found, skip = {}, 0
        for name, offset, section, _, storage, extra in _SYMBOL.iter_unpack(
            data[first:names] if first and names <= len(data) else b""
        ):
            if skip:
                skip -= 1
                continue
            skip = extra
            if section in starts and storage in (_EXTERNAL, _STATIC):
                if name.startswith(b"\0\0\0\0"):
                    at = names + int.from_bytes(name[4:], "little")
                    name = data[at : max(at, data.find(b"\0", at))]
                if not name.startswith(b"."):
                    found[name.rstrip(b"\0").decode(errors="replace")] = starts[section] + offset
        return found or self._exports()

    def _exports(self) -> dict[str, int]:
        self._pe.parse_data_directories([pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_EXPORT"]])
        table = getattr(self._pe, "DIRECTORY_ENTRY_EXPORT", None)
        return {
            export.name.decode(errors="replace"): self.start + export.address
            for export in (table.symbols if table else ())
            if export.name and not export.forwarder
        }
