"""A dead process's memory: the core, filled in from the files that were mapped."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from ..errors import UnreadableError

if TYPE_CHECKING:
    from .backend import Bytes, Mapping
    from .core_file import CoreFile
    from .elf_image import ElfImage

_PATH_MAX = 4096


class CoreMemory:
    def __init__(self, core: CoreFile, images: list[ElfImage]) -> None:
        self._core = core
        self._images = images

    def read(self, address: int, size: int) -> Bytes:
        parts = []
        while size:
            parts.append(self._part(address, size))
            address, size = address + len(parts[-1]), size - len(parts[-1])
        return parts[0] if len(parts) == 1 else b"".join(parts)

    def path_at(self, address: int) -> str:
        return os.fsdecode(bytes(self._part(address, _PATH_MAX)).partition(b"\0")[0])

    def _part(self, address: int, size: int) -> Bytes:
        if dumped := self._core.dumped(address, size):
            return dumped
        load = self._core.load_at(address)
        lost = load is not None and address < load.address + load.file_size
        for image in self._images:
            segment = image.segment_at(address)
            # The file's copy of a page that was dumped is out of date, unless nothing could write to it.
            if (
                segment
                and not (lost and "w" in segment.permissions)
                and (data := image.file_bytes(address, self._core.before_next_load(address, size)))
            ):
                return data
        if lost:
            raise UnreadableError(address, "lies in the part of the core that was cut off")
        for file in self._core.files:
            if file.start <= address < file.end:
                raise UnreadableError(address, f"is in {os.path.basename(file.path)}, and not in the core")
        if load and load.permissions:
            raise UnreadableError(address, "was left out of the core; see coredump_filter in `man core`")
        raise UnreadableError(address)

    def mappings(self) -> list[Mapping]:
        return [self._completed(mapping) for mapping in self._core.mappings()]

    def _completed(self, mapping: Mapping) -> Mapping:
        """`gcore` leaves out read-only file mappings, so those take their permissions from the files."""
        if mapping.path and not mapping.permissions:
            for image in self._images:
                if segment := image.segment_at(mapping.start) or image.segment_at(mapping.end - 1):
                    return mapping._replace(permissions=segment.permissions)
        return mapping
