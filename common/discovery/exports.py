"""The table of its own symbols that the runtime keeps for its linker (`rts/RtsSymbols.c`).

It is data, so `strip` leaves it. A program has it unless the system's linker discarded the runtime's.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ..errors import DamageError
from .static_data import windows

if TYPE_CHECKING:
    from .anchors import Anchors

_KNOWN_ENTRY = "__stg_gc_enter_1"  # each capability holds its address
_NEXT_ENTRY = "stg_gc_unpt_r1"
_ENTRY_WORDS = (2, 3, 4)  # a name, an address, and attributes that depend on the release
_MAX_ENTRIES = 8192
_ALIAS = re.compile(r"__(?!stg_)")  # the C compiler's helpers, which may stand for the runtime's own
_IDENTIFIER = re.compile(r"[A-Za-z_][\w$.@]*", re.ASCII)


def exported_addresses(runtime: Anchors) -> dict[str, int]:
    known = runtime.field(runtime.capabilities[0], "Capability.f.stgGCEnter1")
    word = runtime.word_size
    for window in windows(runtime.image.writable[::-1]):
        for slot in runtime.memory.find_word(known, window):
            entry = slot - word
            name = _name(runtime, entry)
            prefix = name.removesuffix(_KNOWN_ENTRY)  # Mach-O's leading underscore
            for words in _ENTRY_WORDS if prefix != name else ():
                if _name(runtime, entry + words * word) == prefix + _NEXT_ENTRY:
                    found = _entries(runtime, entry, -words * word) | _entries(runtime, entry, words * word)
                    named = {name.removeprefix(prefix): address for name, address in found.items()}
                    return {name: address for name, address in named.items() if not _ALIAS.match(name)}
    return {}


def _name(runtime: Anchors, entry: int) -> str:
    try:
        name = runtime.memory.c_string(runtime.memory.word(entry), 256)
    except DamageError:
        return ""
    return name if _IDENTIFIER.fullmatch(name) else ""


def _entries(runtime: Anchors, first: int, step: int) -> dict[str, int]:
    found = {}
    for entry in range(first, first + step * _MAX_ENTRIES, step):
        name = _name(runtime, entry)
        if not name:
            break
        found[name] = runtime.memory.word(entry + runtime.word_size)
    return found
