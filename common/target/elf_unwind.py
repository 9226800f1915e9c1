"""Where an ELF file's C functions start and end, from its unwind tables, which survive `strip`."""

from __future__ import annotations

import struct
from bisect import bisect_right
from functools import lru_cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Sequence

    from .elf_file import ElfFile

# Version 1, with a 4-byte count and a sorted table of 4-byte offsets: what every linker writes.
_EH_FRAME_HDR = bytes([0x01, 0x1B, 0x03, 0x3B])
_FIRST_OFFSET = 12


class UnwindIndex:
    """Addresses are the file's own. `starts` and `entries` count from `base`."""

    def __init__(self, file: ElfFile, base: int, starts: Sequence[int], entries: Sequence[int]) -> None:
        self._file = file
        self._base = base
        self._starts = starts
        self._entries = entries

    def function_before(self, address: int) -> range | None:
        index = bisect_right(self._starts, address - self._base) - 1
        if index < 0:
            return None
        # An entry is its length, its CIE, and the function's start and size, four bytes each.
        size = self._file.bytes_at(self._base + self._entries[index] + 12, 4)
        start = self._base + self._starts[index]
        return range(start, start + int.from_bytes(size, self._file.machine.byte_order))


@lru_cache(maxsize=512)
def unwind_index(file: ElfFile) -> UnwindIndex | None:
    header = next((h for h in file.program_headers if h.type == "PT_GNU_EH_FRAME"), None)
    if header is None or file.bytes_at(header.address, 4) != _EH_FRAME_HDR:
        return _from_entries(file)
    table = file.bytes_at(header.address + _FIRST_OFFSET, max(0, header.file_size - _FIRST_OFFSET))
    offsets = struct.unpack_from(f"{file.machine.struct_prefix}{len(table) // 8 * 2}i", table)
    return UnwindIndex(file, header.address, offsets[::2], offsets[1::2])


def _from_entries(file: ElfFile) -> UnwindIndex | None:
    """gcc asks for no index when it links statically."""
    section = file.section(".eh_frame")
    if section is None:
        return None
    data, unpack = file.contents(section), struct.Struct(file.machine.struct_prefix + "IIi").unpack_from
    functions, at = [], 0
    while at + 12 <= len(data):
        length, common_entry, start = unpack(data, at)
        if length and common_entry:
            functions.append((at + 8 + start, at))
        at += 4 + length
    functions.sort()
    return UnwindIndex(file, section.address, [start for start, _ in functions], [at for _, at in functions])
