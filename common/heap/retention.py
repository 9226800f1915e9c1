"""What retains the most: the heap's dominator tree."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .arrays import Column, lookup
from .build import graph_of
from .dominators import move_to_dominators
from .edges import edge_slices
from .groups import GroupedTree, spanning_tree
from .labels import Labels
from .progress import progress

if TYPE_CHECKING:
    from ..stop import Stop
    from .arrays import Array
    from .graph import Graph


class Retention(GroupedTree):
    """Use `stop.shared(Retention)`. A group's bytes are what would become garbage without its heads."""

    def __init__(self, stop: Stop) -> None:
        graph = graph_of(stop)
        with progress(stop, "finding dominators") as advance:
            self.dominators = spanning_tree(graph)
            move_to_dominators(self.dominators, *_other_edges(graph, self.dominators), advance)
        labels = stop.shared(Labels)
        super().__init__(graph, self.dominators, lookup(labels.classes, graph.kind), labels.element_fields)


def _other_edges(graph: Graph, parents: Array) -> tuple[Array, Array]:
    """The edges that could move a node from its place in a spanning tree."""
    sources, targets = Column(np.int32), Column(np.int32)
    for part, holders in edge_slices(graph.starts[: graph.root + 1]):
        held = graph.targets[part]
        above = parents.take(held)
        other = np.flatnonzero((above != holders) & (above != graph.root) & (above != 0))
        other = other[parents.take(holders.take(other)) != 0]
        sources.extend(holders.take(other))
        targets.extend(held.take(other))
    return sources.take(), targets.take()
