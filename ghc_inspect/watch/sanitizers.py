"""Programs that must not be traced: LeakSanitizer traces them itself as they exit."""

import re

from ghc_common.errors import InspectError
from ghc_common.target import proc
from ghc_common.target.elf_file import open_elf

_PRELOADED = re.compile(rb"\0LD_PRELOAD=[^\0]*(?:lib|clang_rt\.)[al]san")
_NAMES = (b"libasan.so", b"liblsan.so", b"libclang_rt.asan", b"__asan_", b"__lsan_", b"__interceptor_malloc")
_known: dict[object, bool] = {}


def checks_for_leaks(pid: int, program: object) -> bool:
    """Of a process that has just called exec, given its `program_id`."""
    try:
        if program not in _known:
            file = open_elf(f"/proc/{pid}/exe", keep=False)
            names = file.section(".dynstr")
            span = (names.offset, names.offset + names.size) if names else (0, 0)
            _known[program] = any(file.data.find(name, *span) >= 0 for name in _NAMES)
    except OSError, InspectError:
        return False
    return _known[program] or _PRELOADED.search(b"\0" + proc.read(pid, "environ")) is not None
