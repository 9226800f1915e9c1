"""Lines of styled text. Whatever comes from the target stays text: control characters are shown, not sent."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, Union

if TYPE_CHECKING:
    from rich.style import Style

Report = dict[str, Any]
Span = Union[str, tuple[str, str]]  # text, or text and one of STYLES
Line = Union[str, list[Span]]

# gdb's own colours for functions, files and addresses.
STYLES = {
    "name": "yellow",
    "location": "green",
    "address": "blue",
    "type": "cyan",
    "heading": "bold",
    "note": "dim",
    "problem": "bold red",
}

# Controls, line separators, direction overrides, and the surrogates that stand for undecodable bytes.
_UNSAFE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MAX_COLUMN = 60


def printable(text: str) -> str:
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


@cache
def _style(name: str) -> Style:
    from rich.style import Style

    return Style.parse(STYLES[name])


def render(line: Line, colour: bool) -> str:
    if isinstance(line, str):
        return printable(line)
    return "".join(_render_span(span, colour) for span in line).rstrip(" ")


def _render_span(span: Span, colour: bool) -> str:
    if isinstance(span, str):
        return printable(span)
    return _style(span[1]).render(printable(span[0])) if colour and span[0] else printable(span[0])


def width(line: Line) -> int:
    return len(line) if isinstance(line, str) else sum(len(s if isinstance(s, str) else s[0]) for s in line)


def spans(line: Line) -> list[Span]:
    return [line] if isinstance(line, str) else line


def columns(rows: Sequence[Sequence[Line]], right: Iterable[int] = ()) -> Iterator[Line]:
    """Rows with their cells aligned. A row's last cell, or a very wide one, does not widen its column."""
    right = set(right)
    widths: dict[int, int] = {}
    for row in rows:
        for index, cell in enumerate(row):
            if index in right or (index < len(row) - 1 and width(cell) <= _MAX_COLUMN):
                widths[index] = max(widths.get(index, 0), width(cell))
    for row in rows:
        line: list[Span] = []
        for index, cell in enumerate(row):
            padding = " " * (widths.get(index, 0) - width(cell))
            line += [padding, *spans(cell), "  "] if index in right else [*spans(cell), padding, "  "]
        yield line


def indented(lines: Iterable[Line], by: int = 2) -> Iterator[Line]:
    return ([" " * by, *spans(line)] for line in lines)


def properties(pairs: Iterable[tuple[str, Line | None]]) -> Iterator[Line]:
    """Labelled values, without those that are missing."""
    return columns([(label, value) for label, value in pairs if value])


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
