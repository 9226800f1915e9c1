"""What the user means by a word on the command line: a line of source, an address or a name."""

from __future__ import annotations

import re

from .target.backend import SourceLine

_SOURCE_LINE = r"(.+\.\w+):(\d{1,9})(?::[\d:-]*)?"
# Not `(,)` or `(:|)`, which are constructors.
_ADDRESS = r"\d[^:]*|[$*&][\w(].*|\(\s*[a-z\d$*&].*"


def source_line(query: str) -> SourceLine | None:
    """`File.hs:LINE`, with any columns after it."""
    match = re.fullmatch(_SOURCE_LINE, query)
    return SourceLine(match[1].removeprefix("./"), int(match[2])) if match else None


def is_surely_address(query: str) -> bool:
    """Whether it is a number, a register or a debugger's expression, and so cannot be a Haskell name."""
    return re.fullmatch(_ADDRESS, query) is not None
