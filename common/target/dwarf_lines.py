"""Source lines from DWARF, for when no debugger is there to look them up."""

from __future__ import annotations

import os
from bisect import bisect_right
from functools import cached_property, partial
from typing import IO, TYPE_CHECKING, Any, cast

from .backend import SourceLine
from .elf_image import ElfImage

if TYPE_CHECKING:
    from collections.abc import Iterable

    from .elf_file import ElfFile
    from .image import Image


class DwarfLines:
    def __init__(self, file: ElfFile) -> None:
        self._file = file
        self._units: dict[int, tuple[list[int], list[SourceLine | None]]] = {}

    @cached_property
    def _dwarf(self) -> Any:
        from elftools.elf.elffile import ELFFile

        return ELFFile(cast("IO[bytes]", self._file.data)).get_dwarf_info(
            relocate_dwarf_sections=False, follow_links=False
        )

    @cached_property
    def _ranges(self) -> Any:
        return self._dwarf.get_aranges()

    def at(self, address: int) -> SourceLine | None:
        try:
            unit = self._ranges.cu_offset_at_addr(address) if self._ranges else None
            if unit is None:
                return None
            if unit not in self._units:
                self._units[unit] = ([], [])
                self._units[unit] = self._rows(unit)
        except Exception:  # Lines are a nicety, and pyelftools raises anything on DWARF that it cannot read.
            self._ranges = None
            return None
        addresses, lines = self._units[unit]
        index = bisect_right(addresses, address) - 1
        return lines[index] if index >= 0 else None

    def _rows(self, unit: int) -> tuple[list[int], list[SourceLine | None]]:
        program = self._dwarf.line_program_for_CU(self._dwarf.get_CU_at(unit))
        states = [entry.state for entry in program.get_entries() if entry.state]
        states.sort(key=lambda state: (state.address, not state.end_sequence))
        files = [os.path.basename(os.fsdecode(entry.name)) for entry in program["file_entry"]]
        first = 0 if program["version"] >= 5 else 1
        lines = [
            None if s.end_sequence or not s.line else SourceLine(files[s.file - first], s.line)
            for s in states
        ]
        return [state.address for state in states], lines


def line_at(images: Iterable[Image], address: int) -> SourceLine | None:
    for image in images:
        if isinstance(image, ElfImage) and image.segment_at(address):
            file = image.debug_file or image.file
            if file.section(".debug_line"):
                return image.remembered("lines", partial(DwarfLines, file)).at(address - image.bias)
    return None
