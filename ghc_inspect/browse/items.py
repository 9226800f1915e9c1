"""What the browser shows: lines that open into more lines."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

from ghc_common.render.text import Line, Report

FIRST_BATCH = 200

type Items = Callable[[], Iterable[Item]]


@dataclass(frozen=True)
class Item:
    line: Line
    children: Items | None = None
    holders: Items | None = None
    address: int | None = None
    location: str | None = None
    is_open: bool = False  # from the start


def note(text: str) -> Item:
    return Item([(text, "note")])


def in_growing_batches(ask: Callable[[int], list[Report]], key: str) -> Iterator[Report]:
    """All the rows of an analysis that takes a limit, asking for more only when they are wanted."""
    limit, seen = FIRST_BATCH, set[object]()
    while fresh := [row for row in ask(limit) if row[key] not in seen]:
        yield from fresh
        seen.update(row[key] for row in fresh)
        limit *= 8
