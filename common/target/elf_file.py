"""An ELF file on disk, mapped, with its structure read by pyelftools."""

from __future__ import annotations

import mmap
import os
import re
import stat
from functools import cached_property, lru_cache
from typing import IO, Any, Literal, NamedTuple, cast

from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from ..errors import InspectError
from .machine import Machine, machine_named

# What pyelftools lets through when it meets a damaged header.
PARSE_ERRORS = (ELFError, ValueError, OverflowError, LookupError, AssertionError, TypeError)
_MAX_HEADERS = 1 << 20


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
                for index in _indexes(self.elf.num_segments())
            ]
        except PARSE_ERRORS as error:
            raise InspectError(f"{path} is cut short, or its ELF headers are damaged") from error
        self.view = memoryview(self.data)
        self.loads = [header for header in self.program_headers if header.type == "PT_LOAD"]
        # The link-time address of the file's first byte.
        self.base = self.loads[0].address - self.loads[0].offset if self.loads else 0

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
        machine = machine_named(str(self.elf["e_machine"]))
        if (8 * machine.word_size, machine.byte_order == "little") != (
            self.elf.elfclass,
            self.elf.little_endian,
        ):
            raise InspectError(f"{self.path} is for a variant of {machine.cpu} that is not supported")
        return machine

    def is_for(self, machine: Machine) -> bool:
        try:
            return self.machine.cpu == machine.cpu
        except InspectError:
            return False

    @cached_property
    def build_id(self) -> str | None:
        notes = (
            self.data[h.offset : h.offset + h.file_size] for h in self.program_headers if h.type == "PT_NOTE"
        )
        return next(filter(None, (build_id_in(note, self.machine.byte_order) for note in notes)), None)

    @cached_property
    def sections(self) -> list[SectionHeader]:
        """Empty when the section table is absent or damaged: nothing that runs needs it."""
        try:
            raw = [
                self._header(self.elf.structs.Elf_Shdr, "e_shoff", "e_shentsize", index)
                for index in _indexes(self.elf.num_sections())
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


def build_id_in(data: bytes, order: Literal["little", "big"]) -> str | None:
    """The first NT_GNU_BUILD_ID note among some bytes, in hex."""
    name_size, kind = (re.escape(number.to_bytes(4, order)) for number in (4, 3))
    note = re.search(name_size + b"(....)" + kind + b"GNU\0", data, re.DOTALL)
    return data[note.end() :][: min(int.from_bytes(note[1], order), 64)].hex() if note else None


def _indexes(count: int) -> range:
    if count > _MAX_HEADERS:
        raise ELFError("too many headers")
    return range(count)


def _program_header(raw: Any) -> ProgramHeader:
    permissions = "".join(letter for letter, bit in zip("rwx", (4, 2, 1)) if raw.p_flags & bit)
    return ProgramHeader(raw.p_type, raw.p_vaddr, raw.p_memsz, raw.p_offset, raw.p_filesz, permissions)


def open_elf(path: str, *, keep: bool = True) -> ElfFile:
    """Open a file that may be compressed. With `keep`, it is parsed once until it changes."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise InspectError(f"{path} is not a regular file")
        return _kept(path, status.st_ino, status.st_size, status.st_mtime_ns) if keep else _open(path)
    except OSError as error:
        raise InspectError(f"cannot read {path}: {error.strerror}") from error


@lru_cache(maxsize=512)
def _kept(path: str, *_version: int) -> ElfFile:
    return _open(path)


def _open(path: str) -> ElfFile:
    with open(path, "rb") as stream:
        if stream.read(4) == b"\x7fELF":
            return ElfFile(path, stream)
        from .compressed import expanded

        with expanded(path, stream) as plain:
            return ElfFile(path, plain)
