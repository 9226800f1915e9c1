"""Live objects, counted in groups."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..errors import DamageError, InspectError
from ..rts.cost_centres import cost_centres
from .arrays import distinct, slices, totals
from .build import graph_of
from .labels import Label, Labels

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..stop import Stop

_SHOWN_CENTRES = 3


class Row(NamedTuple):
    name: str
    location: str | None
    objects: int
    bytes: int


def census(stop: Stop, by: str = "constructor") -> list[Row]:
    """Largest first. `by` is "constructor", "type", "site", "module" or "cost-centre"."""
    sums: dict[Label, tuple[int, int]] = {}
    for label, count, size in _by_cost_centre(stop) if by == "cost-centre" else _by_kind(stop, by):
        before = sums.get(label, (0, 0))
        sums[label] = before[0] + count, before[1] + size
    rows = [Row(label.name, label.location, *both) for label, both in sums.items()]
    return sorted(rows, key=lambda row: (-row.bytes, row.name, row.location or ""))


def kind_totals(stop: Stop) -> list[tuple[int, int, int]]:
    """The count and bytes of each kind that has live objects in the heap."""
    graph = graph_of(stop)
    counts = graph.live_counts
    live = graph.live[graph.sized_nodes]
    sizes = counts * graph.kinds.size
    sizes += totals(graph.kind[graph.sized_nodes[live]], graph.tail_bytes[live], len(counts))
    return [(kind, int(counts[kind]), int(sizes[kind])) for kind in np.flatnonzero(counts).tolist()]


def _by_kind(stop: Stop, by: str) -> Iterator[tuple[Label, int, int]]:
    kinds, labels = graph_of(stop).kinds, stop.shared(Labels)
    for kind, count, size in stop.shared(kind_totals):
        if by == "constructor":
            label = Label(labels.constructor(kind))
        elif by == "type":
            label = Label(kinds.table(kind).type.name)
        elif by == "module":
            label = Label(labels.of_kind(kind).module or "(no module)")
        else:
            label = labels.of_kind(kind)._replace(module=None)
        yield label, count, size


def _by_cost_centre(stop: Stop) -> Iterator[tuple[Label, int, int]]:
    if not stop.runtime.way.profiled:
        raise InspectError("only a program built with -prof has cost centres; try --by site")
    graph = graph_of(stop)
    for part in slices(graph.heap_end):
        nodes = np.flatnonzero(graph.live[part]) + part.start
        stacks = graph.space.field(graph.positions[nodes], "StgHeader.prof.ccs")
        known = distinct(stacks)
        groups = known.searchsorted(stacks)
        counts, sizes = (totals(groups, weights, len(known)) for weights in (None, graph.sizes_of(nodes)))
        for stack, count, size in zip(known.tolist(), counts.tolist(), sizes.tolist()):
            yield _stack_label(stop, stack), count, size


def _stack_label(stop: Stop, stack: int) -> Label:
    try:
        centres = cost_centres(stop, stack)
    except DamageError:
        centres = []
    if not centres:
        return Label("(no cost centre)")
    # Every stack ends in MAIN.
    names = [f"{centre.module}.{centre.label}" for centre in centres[:-1] or centres]
    more = ["..."] if len(names) > _SHOWN_CENTRES else []
    return Label(" < ".join(names[:_SHOWN_CENTRES] + more), centres[0].location)
