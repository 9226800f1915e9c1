"""A core file and the files that it names, as a backend."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from ghc_common.errors import InspectError
from ghc_common.target.backend import Backend, Bytes, Fault, Mapping, SourceLine
from ghc_common.target.core_file import CoreFile
from ghc_common.target.core_memory import CoreMemory
from ghc_common.target.elf_image import ElfImage

if TYPE_CHECKING:
    from ghc_common.target.image import Image


class CoreBackend(Backend):
    def __init__(self, core: str, executable: str | None = None, sysroot: str | None = None) -> None:
        self.core = CoreFile(core)
        self.machine = self.core.machine
        self._sysroot = sysroot
        self._missing: list[str] = []
        starts: dict[str, int] = {}
        for file in self.core.files:
            if file.offset == 0:
                starts.setdefault(file.path, file.start)
        entry = self.core.entry_point or 0
        named = next((file.path for file in self.core.files if file.start <= entry < file.end), "")
        libraries = [
            image for path, start in starts.items() if path != named and (image := self._library(path, start))
        ]
        self.executable = self._executable(executable, named, starts.get(named))
        self._memory = CoreMemory(self.core, self.executable, libraries)

    def _local(self, path: str) -> str:
        path = path.removesuffix(" (deleted)")
        return os.path.join(self._sysroot, path.lstrip("/")) if self._sysroot else path

    def _executable(self, given: str | None, named: str, start: int | None) -> ElfImage:
        path = given or self._local(named)
        if not given and not (named and os.path.exists(path)):
            what = (
                f"the core was made by {named}, which is not here"
                if named
                else "the core names no executable"
            )
            raise InspectError(f"{what}; give the program with --exe")
        image = ElfImage.mapped_at(path, start or 0)
        if image.file.elf["e_type"] == "ET_CORE":
            raise InspectError(f"{path} is a core; --exe takes the program that made it")
        if image.file.elf["e_type"] == "ET_EXEC":
            return ElfImage(image.file, 0)
        return (
            image if start else ElfImage(image.file, (self.core.entry_point or 0) - image.file.elf["e_entry"])
        )

    def _library(self, path: str, start: int) -> ElfImage | None:
        head = self.core.dumped(start, 4)
        if head and head != b"\x7fELF":
            return None
        try:
            return ElfImage.mapped_at(self._local(path), start)
        except InspectError:
            if head:
                self._missing.append(f"{path} is not here; --sysroot names a folder with the process's files")
            return None

    def read(self, address: int, size: int) -> Bytes:
        return self._memory.read(address, size)

    def mappings(self) -> list[Mapping]:
        return self._memory.mappings()

    def images(self) -> list[Image]:
        return list(self._memory.images)

    def os_threads(self) -> list[int]:
        return list(self.core.registers)

    def registers(self, thread: int) -> dict[str, int]:
        return self.core.registers[thread]

    def fault(self) -> Fault | None:
        return self.core.fault

    def source_line(self, address: int) -> SourceLine | None:
        for image in self._memory.images:
            if image.segment_at(address) and image.file.section(".debug_line"):
                from .dwarf_lines import lines_of

                return lines_of(image.file).at(address - image.bias)
        return None

    def caveats(self) -> list[str]:
        return self._missing + self._memory.caveats
