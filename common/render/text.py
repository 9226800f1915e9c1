"""Lines of styled text. Whatever comes from the target stays text: control characters are shown, not sent."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from rich.style import Style

Report = dict[str, Any]
Span = str | tuple[str, str]  # text, or text and one of STYLES
Line = str | list[Span]

# gdb's own colours for functions, files and addresses.
STYLES = {
    "name": "yellow",
    "location": "green",
    "address": "blue",
    "type": "cyan",
    "heading": "bold",
    "note": "dim",
    "advice": "none",
    "problem": "bold red",
}

# Controls, line separators, direction overrides, and the surrogates that stand for undecodable bytes.
_UNSAFE = re.compile("[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_MAX_COLUMN = 60
_HANGING = 4


class Display(NamedTuple):
    colour: bool = False
    width: int | None = None  # of a terminal, to which lines are wrapped
    prefix: str = "ghc"  # what the user types before a command's name


def with_prefix(advice: str, prefix: str) -> str:
    """Advice names commands as a debugger has them. In a shell, `ghc` is the compiler."""
    return advice.replace("`ghc ", f"`{prefix} ")


def printable(text: str) -> str:
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


@cache
def _style(name: str) -> Style:
    from rich.style import Style

    return Style.parse(STYLES[name])


def render(line: Line, display: Display) -> str:
    if isinstance(line, str) and not display.width:
        return printable(line)
    parts = [
        (with_prefix(span[0], display.prefix), span[1]) if _is_ours(span) else span for span in spans(line)
    ]
    rows = _wrapped(parts, display.width) if display.width and width(parts) > display.width else [parts]
    return "\n".join("".join(_render_span(span, display.colour) for span in row).rstrip(" ") for row in rows)


def _is_ours(span: Span) -> bool:
    return not isinstance(span, str) and span[1] in ("note", "advice")


def _wrapped(parts: list[Span], columns: int) -> Iterator[list[Span]]:
    """Broken at spaces, so that addresses and locations stay whole, with later rows indented."""
    row: list[Span] = []
    used = indent = 0
    for span in parts:
        text, style = (span, None) if isinstance(span, str) else span
        for word in re.findall(" +|[^ ]+", text):
            if word.isspace():
                indent = indent if used else len(word)
            elif used + len(word) > columns and used > indent + _HANGING:
                yield row
                row, used = [" " * (indent + _HANGING)], indent + _HANGING
            row.append((word, style) if style and not word.isspace() else word)
            used += len(word)
    yield row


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
