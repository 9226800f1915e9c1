"""An ELF file on disk, mapped."""

from __future__ import annotations

import mmap
import os
import re
import stat
import struct
from functools import cached_property, lru_cache
from typing import IO, Literal

from ..errors import InspectError
from .elf_headers import ElfHeader, SectionHeader
from .machine import Machine, machine_named

_NOTES_BYTES = 4096


class ElfFile:
    def __init__(self, path: str, stream: IO[bytes], *, is_expanded: bool = False) -> None:
        self.path = path
        self.location = path  # where another process can open the same bytes
        if is_expanded:
            import weakref

            descriptor = os.dup(stream.fileno())
            weakref.finalize(self, os.close, descriptor)
            self.location = f"/proc/{os.getpid()}/fd/{descriptor}"
        self.data = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
        try:
            self.header = ElfHeader(self.data)
            self.program_headers = self.header.program_headers()
        except struct.error as error:
            raise InspectError(f"{path} is cut short, or its ELF headers are damaged") from error
        self.view = memoryview(self.data)
        self.loads = [header for header in self.program_headers if header.type == "PT_LOAD"]
        # The link-time address of the file's first byte.
        self.base = self.loads[0].address - self.loads[0].offset if self.loads else 0

    @cached_property
    def machine(self) -> Machine:
        machine = machine_named(self.header.machine)
        if (machine.word_size, machine.byte_order) != (self.header.word_size, self.header.byte_order):
            raise InspectError(f"{self.path} is for a variant of {machine.cpu} that is not supported")
        return machine

    def is_for(self, machine: Machine) -> bool:
        try:
            return self.machine.cpu == machine.cpu
        except InspectError:
            return False

    @cached_property
    def build_id(self) -> str | None:
        spans = (
            (h.offset, min(h.file_size, _NOTES_BYTES)) for h in self.program_headers if h.type == "PT_NOTE"
        )
        notes = (self.data[start : start + size] for start, size in spans)
        return next(filter(None, (build_id_in(note, self.machine.byte_order) for note in notes)), None)

    @cached_property
    def sections(self) -> list[SectionHeader]:
        """Empty when the section table is absent or damaged: nothing that runs needs it."""
        try:
            return self.header.sections()
        except struct.error:
            return []

    def section(self, name: str) -> SectionHeader | None:
        return next((section for section in self.sections if section.name == name), None)

    def contents(self, section: SectionHeader) -> bytes:
        return self.data[section.offset : section.offset + section.size]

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


def open_elf(path: str, *, keep: bool = True) -> ElfFile:
    """Open a file that may be compressed. With `keep`, it is parsed once until it changes."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise InspectError(f"{path} is not a regular file")
        return _kept(path, status.st_ino, status.st_size, status.st_mtime_ns) if keep else _open(path)
    except OSError as error:
        raise InspectError(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise InspectError(f"cannot read {path!r}: {error}") from error


@lru_cache(maxsize=512)
def _kept(path: str, *_version: int) -> ElfFile:
    return _open(path)


def _open(path: str) -> ElfFile:
    with open(path, "rb") as stream:
        if stream.read(4) == b"\x7fELF":
            return ElfFile(path, stream)
        from .compressed import expanded

        with expanded(path, stream) as plain:
            return ElfFile(path, plain, is_expanded=True)
