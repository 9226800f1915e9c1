"""The separate file that holds a stripped ELF file's symbols, looked for where gdb and lldb look."""

from __future__ import annotations

import os
from functools import lru_cache
from typing import TYPE_CHECKING

from ..errors import InspectError
from .elf_file import open_elf

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .elf_file import ElfFile

_DEBUG_FOLDER = "usr/lib/debug"


def find_debug_file(file: ElfFile) -> ElfFile | None:
    """By build ID or `.gnu_debuglink`. A file made from another build is passed over."""
    link = file.section(".gnu_debuglink")
    contents = file.contents(link) if link else b""
    name = os.path.basename(os.fsdecode(contents.partition(b"\0")[0]))
    checksum = int.from_bytes(contents[-4:], file.machine.byte_order)
    for path in filter(os.path.isfile, _places(os.path.realpath(file.path), name, file.build_id)):
        try:
            other = open_elf(path)
        except InspectError:
            continue
        same_build = other.build_id == file.build_id if file.build_id else _checksum(other) == checksum
        if same_build and other.section(".symtab"):
            return other
    return None


def _places(path: str, name: str, build_id: str | None) -> Iterator[str]:
    root = folder = os.path.dirname(path)
    if name:
        yield from (os.path.join(folder, name), os.path.join(folder, ".debug", name))
    # Any folder above may be the root of the system that the file came from.
    while True:
        if build_id:
            yield os.path.join(root, _DEBUG_FOLDER, ".build-id", build_id[:2], f"{build_id[2:]}.debug")
        if name:
            yield os.path.join(root, _DEBUG_FOLDER, os.path.relpath(folder, root), name)
        if root == os.path.dirname(root):
            return
        root = os.path.dirname(root)


@lru_cache(maxsize=512)
def _checksum(file: ElfFile) -> int:
    import zlib

    return zlib.crc32(file.view)
