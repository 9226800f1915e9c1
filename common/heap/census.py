"""Live objects, counted in groups."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..errors import DamageError, InspectError
from ..rts.cost_centres import cost_centres
from .arrays import indices_of, runs
from .build import graph_of
from .labels import Label, Labels

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..stop import Stop
    from .arrays import Array

NO_MODULE = "(no module)"
NO_COST_CENTRE = "(no cost centre)"
_SHOWN_CENTRES = 3


class Row(NamedTuple):
    name: str
    location: str | None
    objects: int
    bytes: int
    kinds: list[int]  # none for a cost centre


def census(stop: Stop, by: str = "constructor") -> list[Row]:
    """Largest first. `by` is "constructor", "type", "site", "module" or "cost-centre"."""
    rows: dict[tuple[str, str | None], Row] = {}
    for row in _by_cost_centre(stop) if by == "cost-centre" else _by_kind(stop, by):
        if same := rows.get(row[:2]):
            same.kinds.extend(row.kinds)
            row = same._replace(objects=same.objects + row.objects, bytes=same.bytes + row.bytes)
        rows[row[:2]] = row
    return sorted(rows.values(), key=lambda row: (-row.bytes, row.name, row.location or ""))


def _by_kind(stop: Stop, by: str) -> Iterator[Row]:
    graph, labels = graph_of(stop), stop.shared(Labels)
    for kind in np.flatnonzero(graph.live_kinds).tolist():
        if by == "constructor":
            label = Label(labels.name(kind))
        elif by == "type":
            label = Label(graph.kinds.table(kind).type.name)
        elif by == "module":
            label = Label(labels.of_kind(kind).module or NO_MODULE)
        else:
            label = labels.of_kind(kind)
        yield Row(
            label.name, label.location, int(graph.live_counts[kind]), int(graph.live_bytes[kind]), [kind]
        )


def _by_cost_centre(stop: Stop) -> Iterator[Row]:
    if not stop.runtime.way.profiled:
        raise InspectError("only a program built with -prof has cost centres; try --by site")
    for label, nodes in cost_centre_stacks(stop):
        yield Row(label.name, label.location, len(nodes), int(graph_of(stop).sizes_of(nodes).sum()), [])


def cost_centre_stacks(stop: Stop) -> Iterator[tuple[Label, Array]]:
    """Each with the live nodes that were allocated under it."""
    graph = graph_of(stop)
    nodes = indices_of(graph.live[: graph.heap_end])
    stacks = graph.field(nodes, "StgHeader.prof.ccs")
    order = np.argsort(stacks, kind="stable")
    for stack, run in runs(stacks[order]):
        yield _stack_label(stop, stack), nodes[order[run]]


def _stack_label(stop: Stop, stack: int) -> Label:
    try:
        centres = cost_centres(stop, stack)
    except DamageError:
        centres = []
    if not centres:
        return Label(NO_COST_CENTRE)
    # Every stack ends in MAIN.
    names = [f"{centre.module}.{centre.label}" for centre in centres[:-1] or centres]
    more = ["..."] if len(names) > _SHOWN_CENTRES else []
    return Label(" < ".join(names[:_SHOWN_CENTRES] + more), centres[0].location)
