"""Whether a file is the one that a process loaded. A stripped or unstripped copy of the same build is."""

from __future__ import annotations

from array import array
from typing import TYPE_CHECKING

from .elf_file import build_id_in

if TYPE_CHECKING:
    from collections.abc import Callable

    from .backend import Bytes
    from .elf_image import ElfImage
    from .machine import Machine

    # Up to that many of the process's own bytes, never filled in from a file.
    Peek = Callable[[int, int], Bytes]

_PAGE = 4096
_SAMPLE_BYTES = 1 << 16
_FEW_POINTERS = 8


def difference(image: ElfImage, machine: Machine, peek: Peek) -> str | None:
    """Why the file is not the one in memory, or None if nothing says so."""
    file = image.file
    if not file.is_for(machine):
        return "it is for another CPU"
    if not file.loads:
        return "it is not a linked program"
    if any("x" in load.permissions and load.file_size < load.memory_size for load in file.loads):
        return "it holds only debug information"
    if any(load.offset + load.file_size > len(file.data) for load in file.loads if load.file_size):
        return "it is cut short"
    head = bytes(peek(image.bias + file.base, _PAGE))
    if head.startswith(b"\x7fELF"):
        loaded = build_id_in(head, machine.byte_order)
        if loaded and file.build_id:
            return None if loaded == file.build_id else f"its build ID is {file.build_id}, not {loaded}"
        # Stripping rewrites what the file header says about sections, and nothing else that is loaded.
        first, end = file.header.size, min(len(head), file.loads[0].file_size)
        if head[first:end] != file.data[first:end]:
            return "its headers differ"
    elif head:
        return "its headers differ"
    return None if _code_pointers_agree(image, machine, peek) else "its contents differ"


def _code_pointers_agree(image: ElfImage, machine: Machine, peek: Peek) -> bool:
    """Every core has the writable data. A program changes few of the code addresses that it starts with."""
    file = image.file
    code = [range(h.address, h.address + h.memory_size) for h in file.loads if "x" in h.permissions]
    same = total = 0
    for load in file.loads:
        if "w" not in load.permissions:
            continue
        skip = -load.address % machine.word_size
        address, size = load.address + skip, min(load.file_size - skip, _SAMPLE_BYTES)
        now = _words(peek(address + image.bias, size), machine) if size > 0 else ()
        for before, after in zip(_words(file.bytes_at(address, size), machine), now):
            # An entry of the GOT that has been bound points out of the file.
            bound = after and not image.start <= after < image.end
            if before >= _PAGE and not bound and any(before in span for span in code):
                total += 1
                same += after == before + image.bias
    return total < _FEW_POINTERS or 4 * same >= 3 * total


def _words(data: Bytes, machine: Machine) -> array[int]:
    return machine.words(data[: len(data) - len(data) % machine.word_size])
