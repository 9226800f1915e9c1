"""A page with one flame graph."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from . import html_page

# These bound the page's size, and the browser's recursion.
_MAX_BOXES = 20_000
_MAX_DEPTH = 1000


class FlameFrame(NamedTuple):
    name: str
    location: str | None = None
    kind: str = ""  # Each kind has a colour, and an entry in the legend.


def flame_graph_page(
    title: str,
    notes: Sequence[str],
    stacks: Iterable[tuple[Sequence[FlameFrame], float]],
    unit: Literal["samples", "bytes", "seconds"],
) -> str:
    """Each stack runs from its root to its leaf, and has a weight in `unit`."""
    numbers: dict[tuple[int, FlameFrame], int] = {(-1, FlameFrame("all")): 0}
    weights = [0.0]
    for frames, weight in stacks:
        box = 0
        weights[box] += weight
        for frame in frames[:_MAX_DEPTH]:
            box = numbers.setdefault((box, frame), len(weights))
            if box == len(weights):
                weights.append(0)
            weights[box] += weight
    # The sort is stable, and a parent is older and no lighter than its children: so it is kept before them.
    kept = sorted(range(len(weights)), key=lambda box: -weights[box])[:_MAX_BOXES]
    places, keys = {-1: -1} | {box: place for place, box in enumerate(kept)}, list(numbers)
    boxes = [
        {"parent": places[keys[box][0]], "weight": weights[box], **keys[box][1]._asdict()} for box in kept
    ]
    if len(kept) < len(weights):
        notes = [*notes, f"The lightest {len(weights) - len(kept):,} boxes are counted in their callers."]
    data = {"notes": notes, "unit": unit, "boxes": boxes}
    return html_page(title, "flame_graph.html", data, "flame_graph.js")
