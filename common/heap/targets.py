"""The objects that a name stands for: any that the census prints, or a line of source."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..errors import InspectError
from ..query import is_surely_address, source_line
from .arrays import marked
from .build import graph_of
from .census import NO_COST_CENTRE, NO_MODULE, census, cost_centre_stacks
from .labels import Labels, constructors_named

if TYPE_CHECKING:
    from ..stop import Stop
    from .arrays import Array
    from .graph import Graph


def nodes_named(stop: Stop, target: str) -> Array | None:
    """The live ones, and static closures only if the heap has none. None if it is no such name."""
    if is_surely_address(target) and target not in (NO_MODULE, NO_COST_CENTRE):
        return None
    graph, target = graph_of(stop), " ".join(target.split())
    kinds = _census_kinds(stop, target) or _kinds_of_line(stop, target) or _other_constructors(stop, target)
    if not kinds:
        return _under_cost_centre(stop, target) if stop.runtime.way.profiled else None
    nodes = graph.live_of(kinds)
    return nodes if len(nodes) else graph.live_of(kinds, with_statics=True)


def _census_kinds(stop: Stop, target: str) -> list[int]:
    graph, labels = graph_of(stop), stop.shared(Labels)
    live = np.flatnonzero(graph.live_kinds).tolist()
    found = [*constructors_named(labels.live_constructors, target)]
    found = found or [kind for kind in live if graph.kinds.table(kind).type.name == target]
    for by in ("constructor", "site", "module"):
        if found:
            break
        for row in census(stop, by):
            module = labels.of_kind(row.kinds[0]).module
            if target in (row.name, f"{row.name} {row.location}", row.name.replace(f" {module}.", " ")):
                found += row.kinds
    return found


def _other_kinds(graph: Graph) -> Array:
    """By kind: whether garbage or a live static closure has it."""
    result: Array = marked(graph.kind[: graph.heap_end], len(graph.kinds)) | graph.live_static_kinds
    return result


def _other_constructors(stop: Stop, target: str) -> list[int]:
    """A large program has very many of these, so the name of a variable is not looked for."""
    if target.rpartition(".")[2][:1].islower():
        return []
    return [*constructors_named(stop.shared(Labels).constructors(_other_kinds(graph_of(stop))), target)]


def _kinds_of_line(stop: Stop, target: str) -> list[int]:
    if not source_line(target):
        return []
    if not len(stop.ipe):
        raise InspectError(
            "this program has no provenance; build it with -finfo-table-map, or name a constructor"
        )
    entries = stop.ipe.search(target)
    exact = [entry for entry in entries if (entry.location or "").endswith(target)]
    infos = np.array([entry.info for entry in exact or entries], np.uint64)
    graph = graph_of(stop)
    found: list[int] = np.flatnonzero(_other_kinds(graph) & np.isin(graph.kinds.info, infos)).tolist()
    if not found:
        raise InspectError(f"nothing in the heap was allocated at {target}; see `heap census --by site`")
    return found


def _under_cost_centre(stop: Stop, target: str) -> Array | None:
    found = [
        nodes
        for label, nodes in cost_centre_stacks(stop)
        if target in (label.name, f"{label.name} {label.location}")
    ]
    return np.concatenate(found) if found else None
