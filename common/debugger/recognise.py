"""Whether a file holds GHC's runtime. This is asked of every file that a debugger loads, and
importing an ELF library would take longer than gdb takes to start.
"""

from __future__ import annotations

import mmap
import os
import struct

from ..binary import RUNTIME_ANCHOR


def holds_runtime(path: str, *, is_executable: bool) -> bool:
    if os.path.basename(path).startswith("libHSrts"):
        return True
    try:
        with open(path, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            sections = _sections(data)
            if b".comment" in sections:
                return data.find(b"GHC ", *sections[b".comment"]) >= 0
            # Distributions strip that section too.
            return is_executable and data.rfind(RUNTIME_ANCHOR, *sections[b".rodata"]) >= 0
    except (OSError, ValueError, LookupError, OverflowError, struct.error):
        return False


def _sections(data: mmap.mmap) -> dict[bytes, tuple[int, int]]:
    """The start and end of each section in the file."""
    if data[:4] != b"\x7fELF":
        return {}
    order = "<" if data[5] == 1 else ">"
    header, entry = ("40xQ10xHHH", "I20xQQ") if data[4] == 2 else ("32xI10xHHH", "I12xII")
    table, size, count, names = struct.unpack_from(order + header, data)
    rows = [struct.unpack_from(order + entry, data, table + index * size) for index in range(count)]
    strings = rows[names][1]
    return {
        data[strings + name : strings + name + 16].partition(b"\0")[0]: (start, start + length)
        for name, start, length in rows
    }
