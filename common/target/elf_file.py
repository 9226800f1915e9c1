"""An ELF file on disk, mapped, with its structure read by pyelftools."""

from __future__ import annotations

import mmap
import os
import stat
from functools import cached_property, lru_cache
from typing import IO, Any, NamedTuple, cast

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from ..errors import InspectError
from .machine import Machine, machine_named

# What pyelftools lets through when it meets a damaged header.
PARSE_ERRORS = (ELFError, ValueError, OverflowError, LookupError, AssertionError, TypeError)


class ProgramHeader(NamedTuple):
    type: str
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


class ElfFile:
    def __init__(self, path: str, stream: IO[bytes]) -> None:
        self.path = path
        try:
            self.data = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
            self.elf = ELFFile(cast("IO[bytes]", self.data))
            self.program_headers = [
                _program_header(self._header(self.elf.structs.Elf_Phdr, "e_phoff", "e_phentsize", index))
                for index in range(self.elf.num_segments())
            ]
        except PARSE_ERRORS as error:
            raise InspectError(f"{path} is not an ELF file, or its headers are damaged") from error
        self.view = memoryview(self.data)
        self.loads = [header for header in self.program_headers if header.type == "PT_LOAD"]

    def _header(self, struct: Any, table: str, entry_size: str, index: int) -> Any:
        # The bare header: pyelftools' own segment and section objects parse far more than is needed here.
        start = self.elf[table] + index * self.elf[entry_size]
        self.data.seek(start)
        try:
            if self.elf[entry_size] >= struct.sizeof():
                return struct.parse_stream(self.data)
        except Exception as error:
            raise ELFError(error) from error
        raise ELFError("header entries overlap")

    @cached_property
    def machine(self) -> Machine:
        return machine_named(str(self.elf["e_machine"]))

    @cached_property
    def sections(self) -> list[SectionHeader]:
        """Empty when the section table is absent or damaged: nothing that runs needs it."""
        try:
            raw = [
                self._header(self.elf.structs.Elf_Shdr, "e_shoff", "e_shentsize", index)
                for index in range(self.elf.num_sections())
            ]
            names = raw[self.elf.get_shstrndx()].sh_offset
            return [
                SectionHeader(self.string_at(names + s.sh_name), s.sh_addr, s.sh_offset, s.sh_size, s.sh_link)
                for s in raw
            ]
        except PARSE_ERRORS:
            return []

    def section(self, name: str) -> SectionHeader | None:
        return next((section for section in self.sections if section.name == name), None)

    def contents(self, section: SectionHeader) -> bytes:
        return self.data[section.offset : section.offset + section.size]

    def string_at(self, offset: int) -> str:
        return self.data[offset : max(offset, self.data.find(b"\0", offset))].decode(errors="replace")

    def bytes_at(self, address: int, size: int) -> memoryview:
        """Up to `size` file bytes for a link-time address."""
        for load in self.loads:
            inside = address - load.address
            if 0 <= inside < load.file_size:
                return self.view[load.offset + inside : load.offset + min(inside + size, load.file_size)]
        return memoryview(b"")


def _program_header(raw: Any) -> ProgramHeader:
    permissions = "".join(letter for letter, bit in zip("rwx", (4, 2, 1)) if raw.p_flags & bit)
    return ProgramHeader(raw.p_type, raw.p_vaddr, raw.p_memsz, raw.p_offset, raw.p_filesz, permissions)


def open_elf(path: str) -> ElfFile:
    """Open a file that may be compressed. It is parsed once for as long as it does not change."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise InspectError(f"{path} is not a regular file")
        return _open_version(path, status.st_ino, status.st_size, status.st_mtime_ns)
    except OSError as error:
        raise InspectError(f"cannot read {path}: {error.strerror}") from error


@lru_cache(maxsize=512)
def _open_version(path: str, *_version: int) -> ElfFile:
    with open(path, "rb") as stream:
        if stream.read(4) == b"\x7fELF":
            return ElfFile(path, stream)
        from .compressed import expanded

        with expanded(path, stream) as plain:
            return ElfFile(path, plain)
