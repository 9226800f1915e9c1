"""Lines of styled text. Whatever comes from the target stays text: control characters are shown, not sent."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

if TYPE_CHECKING:
    from rich.style import Style

Report = dict[str, Any]
Span = str | tuple[str, str]  # text, or text and one of STYLES
Line = str | list[Span]

_SIZE_UNITS = ("B", "kB", "MB", "GB", "TB")
# gdb's own colours for functions, files and addresses.
STYLES = {
    "name": "yellow",
    "location": "green",
    "address": "blue",
    "type": "cyan",
    "heading": "bold",
    "note": "dim",
    "advice": "none",
    "plain": "none",
    "problem": "bold red",
}

# Controls, line separators, direction overrides, and the surrogates that stand for undecodable bytes.
_UNSAFE = "[\0-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"
_MAX_COLUMN = 60
_MAX_RICH_ROWS = 200  # It takes about half a millisecond over each.
_MIN_RICH_WIDTH = 72


class Display(NamedTuple):
    colour: bool = False
    width: int | None = None  # of a terminal, to which lines are wrapped
    prefix: str = "ghc"  # what the user types before a command's name


def with_prefix(advice: str, prefix: str) -> str:
    """Advice names commands as a debugger has them. In a shell, `ghc` is the compiler."""
    return advice.replace("`ghc ", f"`{prefix} ")


def defuse(text: str) -> str:
    """Text or JSON that no CI runner takes for a command. JSON keeps its meaning.

    GitHub Actions obeys a line that starts with `::`, and ##[...] anywhere; Azure and TeamCity, ##word[...].
    """
    if "::" in text:
        text = re.sub(r"(?m)^((?:[^\S\n]|\x1b\[[\d;]*m)*):(?=:)", r"\1\\u003a", text)
    return re.sub(r"#(?=#\w*\[)", r"\\u0023", text) if "##" in text else text


def printable(text: str) -> str:
    return text if text.isprintable() else re.sub(_UNSAFE, lambda match: ascii(match[0])[1:-1], text)


@cache
def _style(name: str) -> Style:
    from rich.style import Style

    return Style.parse(name)


class _Table(NamedTuple):
    rows: Sequence[Sequence[Line]]
    right: set[int]
    depths: Sequence[int]


class _Row(list[Span]):
    """A line that a terminal shows as part of a table."""

    table: _Table


def styled(line: Line, prefix: str) -> list[tuple[str, str]]:
    pairs = ((span, "plain") if isinstance(span, str) else span for span in spans(line))
    return [
        (printable(with_prefix(text, prefix) if style in ("note", "advice") else text), STYLES[style])
        for text, style in pairs
    ]


def render(line: Line, display: Display) -> str:
    if isinstance(line, str) and not display.width:
        return printable(line)
    parts = styled(line, display.prefix)
    plain = "".join(text for text, _ in parts).rstrip(" ")
    if display.width and len(plain) > display.width:
        from .terminal import wrapped

        return wrapped(parts, display.colour, display.width)
    if display.colour:
        return "".join(_style(style).render(text) for text, style in parts).rstrip(" ")
    return plain


def render_all(lines: Iterable[Line], display: Display) -> Iterator[str]:
    for table, rows in groupby(lines, lambda line: line.table if isinstance(line, _Row) else None):
        if table and display.width and display.width >= _MIN_RICH_WIDTH:
            from . import terminal

            cells = [[styled(cell, display.prefix) for cell in row] for row in table.rows]
            yield terminal.table(cells, table.right, table.depths, display.colour, display.width)
        else:
            yield from (render(row, display) for row in rows)


def width(line: Line) -> int:
    return len(line) if isinstance(line, str) else sum(len(s if isinstance(s, str) else s[0]) for s in line)


def spans(line: Line) -> list[Span]:
    return [line] if isinstance(line, str) else line


def marked(text: str | None, style: str) -> list[Span]:
    """Empty if the text is missing."""
    return [(text, style)] if text else []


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


def table(
    titles: Sequence[str],
    rows: Sequence[Sequence[Line]],
    right: Iterable[int] = (),
    depths: Sequence[int] = (),
) -> Iterator[Line]:
    """Columns under headings. With a depth for each row, the last column is a tree."""
    heading: list[Line] = [[(title, "heading")] for title in titles]
    whole = _Table([heading, *rows], set(right), depths)
    nested = [[*row[:-1], ["  " * depth, *spans(row[-1])]] for row, depth in zip(rows, depths)]
    for line in columns([heading, *(nested or rows)], whole.right):
        if len(rows) <= _MAX_RICH_ROWS:
            line = _Row(line)
            line.table = whole
        yield line


def indented(lines: Iterable[Line], by: int = 2) -> Iterator[Line]:
    return ([" " * by, *spans(line)] for line in lines)


def properties(pairs: Iterable[tuple[str, Line | None]]) -> Iterator[Line]:
    """Labelled values, without those that are missing."""
    return columns([(label, value) for label, value in pairs if value])


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def size(count: int) -> str:
    power = min(max(len(str(abs(count))) - 1, 0) // 3, len(_SIZE_UNITS) - 1)
    return f"{count / 1000**power:.{1 if power else 0}f} {_SIZE_UNITS[power]}"


def percent(part: int, whole: int) -> str:
    return f"{part / whole:.1%}" if whole else ""
