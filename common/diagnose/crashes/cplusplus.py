"""The type of a C++ exception that nothing caught, by the Itanium ABI's record of it."""

from __future__ import annotations

import re
from itertools import islice
from typing import TYPE_CHECKING

from ... import log
from ...cstack.words import stack_pieces
from ...errors import DamageError

if TYPE_CHECKING:
    from ...cstack.process import Process

# An `_Unwind_Exception` starts with its maker's mark, whose last byte is 1 after `std::rethrow_exception`.
_MARKS = {
    int.from_bytes(maker + b"C++" + last, "big") for maker in (b"GNUC", b"CLNG") for last in (b"\0", b"\1")
}
_UNWIND_BYTES = 32  # The thrown object follows.
_TYPE_WORDS, _HANDLER_COUNT_WORDS = 10, 5  # how far before it `__cxa_exception` has these, with 64 bits
_BUILT_IN = {"i": "int", "l": "long", "j": "unsigned", "d": "double", "b": "bool", "PKc": "const char *"}


def exception_type(process: Process, sp: int) -> str | None:
    """The C++ runtime's frames, just above `sp`, have saved pointers to its record."""
    memory, word = process.memory, process.machine.word_size
    words = [value for _, piece in islice(stack_pieces(memory, sp), 2 * (word == 8)) for value in piece]
    offsets = (0, -_UNWIND_BYTES, _TYPE_WORDS * word)
    for header in dict.fromkeys(value + offset for value in words for offset in offsets):
        with log.skipping("a C++ exception", DamageError):
            # `std::terminate` counts as its handler. Those that were caught earlier have none.
            if memory.word_at(header) in _MARKS and memory.integer(header - _HANDLER_COUNT_WORDS * word, 4):
                info = memory.word(header - _TYPE_WORDS * word)
                if memory.word(header) & 1:  # That was the object that was thrown first.
                    info = memory.word(info - _UNWIND_BYTES - _TYPE_WORDS * word)
                return _demangled(memory.c_string(memory.word(info + word), 256).lstrip("*"))
    return None


def _demangled(name: str) -> str:
    """Templates' arguments are left out, and what is not a plain name stays mangled."""
    rest, parts = name.removeprefix("N"), []
    while piece := re.match(r"St|(\d+)", rest):
        end = piece.end() + int(piece[1] or 0)
        parts.append(rest[piece.end() : end] or "std")
        rest = rest[end:]
    plain = "::".join(part for part in parts if not part.startswith(("__cxx11", "_GLOBAL__N")))
    return plain + "<...>" * rest.startswith("I") if parts else _BUILT_IN.get(name, name)
