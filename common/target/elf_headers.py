"""ELF's fixed-size tables. Every command reads them for each library, where pyelftools takes 30 ms."""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from collections.abc import Iterator
    from mmap import mmap

    Data = bytes | bytearray | mmap

_MAX_ENTRIES = 1 << 20
_IN_FIRST_SECTION = 0xFFFF  # a number too large for its field in the file header
_FILE_TYPES = {1: "ET_REL", 2: "ET_EXEC", 3: "ET_DYN", 4: "ET_CORE"}
_MACHINES = {3: "EM_386", 22: "EM_S390", 62: "EM_X86_64", 183: "EM_AARCH64"}
_MACHINES |= {8: "MIPS", 21: "ppc64", 40: "32-bit Arm", 243: "RISC-V", 258: "LoongArch"}
_SEGMENT_TYPES = {1: "PT_LOAD", 2: "PT_DYNAMIC", 4: "PT_NOTE", 0x6474E550: "PT_GNU_EH_FRAME"}
_PERMISSIONS = ("", "x", "w", "wx", "r", "rx", "rw", "rwx")


class ProgramHeader(NamedTuple):
    type: str  # empty for the types that nothing here uses
    address: int
    memory_size: int
    offset: int
    file_size: int
    permissions: str


class SectionHeader(NamedTuple):
    name: str
    address: int
    offset: int
    size: int
    link: int


class Note(NamedTuple):
    owner: bytes
    type: int
    data: memoryview


class ElfHeader:
    """This and its methods raise `struct.error` for a table that is damaged or not all there."""

    def __init__(self, data: Data) -> None:
        self._data = data
        self.word_size = 8 if data[4:5] == b"\2" else 4
        self.byte_order: Literal["little", "big"] = "big" if data[5:6] == b"\2" else "little"
        self._prefix = ">" if self.byte_order == "big" else "<"
        layout = struct.Struct(self._prefix + ("16xHH4xQQQ6x5H" if self.word_size == 8 else "16xHH4xIII6x5H"))
        kind, machine, self.entry, self._segments_at, self._sections_at, *tables = layout.unpack_from(data)
        _, self._segment_count, self._section_size, self._section_count, self._names_index = tables
        self.size = layout.size
        self.type = _FILE_TYPES.get(kind, "")
        self.machine = _MACHINES.get(machine, f"with ELF number {machine}")

    def _table(self, wide: str, narrow: str, start: int, count: int) -> list[tuple[int, ...]]:
        entry = struct.Struct(self._prefix + (wide if self.word_size == 8 else narrow))
        if count > _MAX_ENTRIES or start + count * entry.size > len(self._data):
            raise struct.error("the table does not fit in the file")
        return list(entry.iter_unpack(self._data[start : start + count * entry.size]))

    def _raw_sections(self, count: int) -> list[tuple[int, ...]]:
        return self._table("I12xQQQII16x", "I8xIIIII8x", self._sections_at, count)

    def program_headers(self) -> list[ProgramHeader]:
        count = self._segment_count
        count = self._raw_sections(1)[0][5] if count == _IN_FIRST_SECTION else count
        rows = self._table("IIQQ8xQQ8x", "III4xIII4x", self._segments_at, count)
        if self.word_size == 4:
            rows = [(row[0], row[5], *row[1:5]) for row in rows]
        return [
            ProgramHeader(
                _SEGMENT_TYPES.get(kind, ""), address, memory, offset, size, _PERMISSIONS[flags & 7]
            )
            for kind, flags, offset, address, size, memory in rows
        ]

    def sections(self) -> list[SectionHeader]:
        if not self._sections_at:
            return []
        first = self._raw_sections(1)[0]
        rows = self._raw_sections(self._section_count or first[3])
        index = first[4] if self._names_index == _IN_FIRST_SECTION else self._names_index
        if index >= len(rows):
            raise struct.error("the sections have no names")
        names = rows[index][2]
        return [SectionHeader(string_at(self._data, names + row[0], 256), *row[1:5]) for row in rows]

    def stated_size(self) -> int:
        """How long the file should be."""
        sections_end = self._sections_at + self._section_size * self._section_count
        if self._segment_count == _IN_FIRST_SECTION:
            return int(sections_end)  # The kernel puts that section last.
        ends = (h.offset + h.file_size for h in self.program_headers() if h.file_size)
        return int(max(self.size, sections_end, *ends))

    def notes(self, data: memoryview) -> Iterator[Note]:
        """Up to the first that is empty or cut short."""
        at = 0
        while at + 12 <= len(data):
            name_size, size, kind = struct.unpack_from(self._prefix + "III", data, at)
            start = at + 12 + name_size + -name_size % 4
            if not 0 < name_size < 256 or start + size > len(data):
                return
            yield Note(bytes(data[at + 12 : start]).partition(b"\0")[0], kind, data[start : start + size])
            at = start + size + -size % 4


def string_at(data: Data, offset: int, limit: int) -> str:
    return data[offset : offset + limit].partition(b"\0")[0].decode(errors="replace")
