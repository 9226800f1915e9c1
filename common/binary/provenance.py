"""Where in the source an info table comes from."""

from __future__ import annotations

import re
from typing import NamedTuple

_SPAN = re.compile(r"(\d+):(\d+)(?:-(\d+))?|\((\d+),(\d+)\)-\((\d+),(\d+)\)")
_MULTIPLICITY = re.compile(r"%(?:1|'?One|'?Many) (?=->)")


class Provenance(NamedTuple):
    """One IPE entry. Any of the strings may be empty."""

    info: int
    table_name: str
    printed_type: str
    label: str  # the enclosing binding
    unit: str
    module: str
    file: str
    span: str  # as GHC prints it: `3:1-9` or `(3,1)-(4,9)`

    @property
    def type(self) -> str:
        """On one line, and with plain arrows: GHC breaks long types, and marks a constructor's as linear."""
        return _MULTIPLICITY.sub("", " ".join(self.printed_type.split()))

    @property
    def columns(self) -> range:
        """Empty for a span of several lines."""
        (line, first), (last_line, last) = self.extent
        return range(first, last + 1) if 0 < line == last_line else range(0)

    @property
    def lines(self) -> range:
        (first, _), (last, _) = self.extent
        return range(first, last + 1) if first else range(0)

    @property
    def extent(self) -> tuple[tuple[int, int], tuple[int, int]]:
        """The line and column of the first character and of the last; zeros without a span."""
        match = _SPAN.fullmatch(self.span)
        if match is None:
            return (0, 0), (0, 0)
        line, first, last_line, last = match.group(*((1, 2, 1, 3) if match[1] else (4, 5, 6, 7)))
        return (int(line), int(first)), (int(last_line), int(last or first))

    @property
    def location(self) -> str | None:
        """`File.hs:LINE:COLUMNS`, which editors and terminals link."""
        match = _SPAN.fullmatch(self.span)
        if match is None or not self.file:
            return None
        return f"{self.file}:{self.span if match[1] else match.expand(_MULTI_LINE)}"


_MULTI_LINE = r"\4:\5-\6:\7"
_LOCATION = re.compile(r"(.+?):(\d+)(?::(\d+)(?:-(\d+):\d+|-(\d+))?)?")


class SourceSpan(NamedTuple):
    file: str
    line: int
    last_line: int
    column: int  # 1 for a line from DWARF
    last_column: int | None  # None if it runs to the end of its first line


def source_span(location: str | None) -> SourceSpan | None:
    """The parts of a `Provenance.location`, or of `File.hs:LINE`."""
    match = _LOCATION.fullmatch(location or "")
    if match is None:
        return None
    file, line, column, last_line, last_column = match.groups()
    last = int(last_column or column) if column and not last_line else None
    return SourceSpan(file, int(line), int(last_line or line), int(column or 1), last)
