"""A dead process's memory: the core, filled in from the files that were mapped."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from ..errors import InspectError, UnreadableError

if TYPE_CHECKING:
    from .backend import Bytes, Mapping
    from .core_file import CoreFile
    from .elf_image import ElfImage


class CoreMemory:
    def __init__(self, core: CoreFile, executable: ElfImage, libraries: list[ElfImage]) -> None:
        self._core = core
        entry_point = executable.file.elf["e_entry"] + executable.bias
        # A program started through the dynamic loader has the loader's entry point.
        entered_elsewhere = core.entry_point is not None and not any(
            library.segment_at(core.entry_point) for library in libraries
        )
        if not self._matches(executable) or (entered_elsewhere and core.entry_point != entry_point):
            raise InspectError(
                f"{executable.path} is not the program that made {core.path}; use the very build that crashed"
            )
        self.images = [executable]
        self.caveats = []
        for library in libraries:
            if self._matches(library):
                self.images.append(library)
            else:
                self.caveats.append(
                    f"{library.path} is not the file that the process loaded, and was left out"
                )
        if core.missing_bytes:
            self.caveats.append(f"the core is cut short by {core.missing_bytes:,} bytes")

    def _matches(self, image: ElfImage) -> bool:
        """Compare the notes, which hold the build ID, and the program headers. Stripping changes neither."""
        if image.file.machine.cpu != self._core.machine.cpu:
            return False
        for header in image.file.program_headers:
            if header.type in ("PT_NOTE", "PT_PHDR"):
                dumped = self._core.dumped(header.address + image.bias, header.file_size)
                if dumped != image.file.bytes_at(header.address, len(dumped)):
                    return False
        return True

    def read(self, address: int, size: int) -> Bytes:
        parts = []
        while size:
            parts.append(self._part(address, size))
            address, size = address + len(parts[-1]), size - len(parts[-1])
        return parts[0] if len(parts) == 1 else b"".join(parts)

    def _part(self, address: int, size: int) -> Bytes:
        if dumped := self._core.dumped(address, size):
            return dumped
        load = self._core.load_at(address)
        lost = load is not None and address < load.address + load.file_size
        for image in self.images:
            segment = image.segment_at(address)
            # The file's copy of a page that was dumped is out of date, unless nothing could write to it.
            if (
                segment
                and not (lost and "w" in segment.permissions)
                and (data := image.file_bytes(address, size))
            ):
                return data
        if lost:
            raise UnreadableError(address, "lies in the part of the core that was cut off")
        for file in self._core.files:
            if file.start <= address < file.end:
                raise UnreadableError(address, f"is in {os.path.basename(file.path)}, and not in the core")
        raise UnreadableError(address, "is not in the core" if load and load.permissions else "is not mapped")

    def mappings(self) -> list[Mapping]:
        """`gcore` leaves out read-only file mappings, so those take their permissions from the files."""
        return [self._with_permissions(mapping) for mapping in self._core.mappings()]

    def _with_permissions(self, mapping: Mapping) -> Mapping:
        if mapping.path and not mapping.permissions:
            for image in self.images:
                if segment := image.segment_at(mapping.start):
                    return mapping._replace(permissions=segment.permissions)
        return mapping
