"""Whether a file is the one that a process loaded. A stripped or unstripped copy of the same build is."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .elf_file import build_id_in

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from .backend import Bytes
    from .elf_image import ElfImage
    from .machine import Machine

    # Up to that many of the process's own bytes, never filled in from a file.
    Peek = Callable[[int, int], Bytes]

_PAGE = 4096
_SAMPLE_BYTES = 1 << 15
_FEW_POINTERS = 24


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
    """Every core has the writable data, and a program changes few of the code addresses in it.

    Evaluated CAFs change many, but all to the same two or three.
    """
    pairs = list(_code_pointers(image, machine, peek))
    changed = [now for first, now in pairs if now != first]
    moved = {now for now in changed if image.start <= now < image.end}
    return len(moved) <= _FEW_POINTERS and len(changed) <= _FEW_POINTERS + len(pairs) // 2


def _code_pointers(image: ElfImage, machine: Machine, peek: Peek) -> Iterator[tuple[int, int]]:
    """The first and the present value of the words, at both ends of `.data`, that start out as code."""
    file, data = image.file, image.file.section(".data")
    code = [range(h.address, h.address + h.memory_size) for h in file.loads if "x" in h.permissions]
    if data is None:
        return
    size = min(data.size // 2, _SAMPLE_BYTES)
    for start in (data.address, data.address + data.size - size):
        start -= start % machine.word_size
        present = machine.words(peek(start + image.bias, size))
        for first, now in zip(machine.words(file.bytes_at(start, size)), present):
            if first >= _PAGE and any(first in span for span in code):
                yield first + image.bias, now
