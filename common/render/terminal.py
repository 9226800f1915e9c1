"""Output for a terminal, through rich. Importing rich costs more than a simple command, so pipes avoid it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rich import box
from rich.console import Console, RenderableType
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text
from rich.tree import Tree

if TYPE_CHECKING:
    from collections.abc import Collection, Iterator, Sequence

Styled = list[tuple[str, str]]  # printable text, and its style in rich's words

_HANGING = 4


def _console(colour: bool, width: int) -> Console:
    return Console(color_system="standard" if colour else None, width=width, height=1, force_terminal=True)


def _captured(console: Console, content: RenderableType) -> str:
    with console.capture() as capture:
        console.print(content)
    return "\n".join(row.rstrip(" ") for row in capture.get().splitlines())


def wrapped(line: Styled, colour: bool, width: int) -> str:
    """Broken at spaces, so that addresses and locations stay whole, with later rows indented."""
    console, text = _console(colour, width), Text.assemble(*line)
    indent = min(len(text) - len(text.plain.lstrip(" ")) + _HANGING, width // 2)
    rest = text[len(text.wrap(console, width)[0]) :]
    first, rest = text[: -len(rest) or None], rest[len(rest) - len(rest.plain.lstrip(" ")) :]
    first.rstrip()
    return "\n".join(_captured(console, part) for part in (first, Padding(rest, (0, 0, 0, indent)))).rstrip()


def table(
    rows: Sequence[list[Styled]], right: Collection[int], depths: Sequence[int], colour: bool, width: int
) -> str:
    """The first row is the heading. The last column wraps, and is a tree if the rows have depths."""
    console = _console(colour, width)
    (*titles, last), *body = ([Text.assemble(*cell) for cell in row] for row in rows)
    fixed = (
        Column(title, justify="right" if n in right else "left", no_wrap=True)
        for n, title in enumerate(titles)
    )
    grid = Table(
        *fixed, Column(last, overflow="fold"), box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0)
    )
    for row, guide in zip(body, _guides(console, depths) if depths else [""] * len(body)):
        grid.add_row(*row[:-1], Text(guide) + row[-1])
    return _captured(console, grid)


def _guides(console: Console, depths: Sequence[int]) -> Iterator[str]:
    path = [Tree("", hide_root=True)]
    for depth in depths:
        path[depth + 1 :] = [path[depth].add("*")]
    options = console.options.update(width=4 * max(depths) + 8, height=None)
    for line in console.render_lines(path[0], options):
        yield "".join(segment.text for segment in line).partition("*")[0]
