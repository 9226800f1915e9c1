"""What some nodes of a graph reach, and by which shortest paths.

The search goes level by level, which touches no garbage. A long list has a level for each cell, so when the
levels stay narrow, the rest is left to `Joins`, whose cost does not depend on depth.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .arrays import distinct
from .edges import edges_from
from .joins import Joins, ShortestPaths

if TYPE_CHECKING:
    from collections.abc import Callable

    from .arrays import Array

LEVEL_COST = 256  # However narrow a level is, `Joins` would take this many nodes in the same time.
_PATIENCE = 1 / 16  # how much of the time of `Joins` may be lost on narrow levels


class Search:
    """Node n has the edges `targets[starts[n]:starts[n + 1]]`. Node 0 is never reached.

    Searches may start from any of `sources`. Only one `with_paths` records them, which takes longer.
    """

    def __init__(
        self, starts: Array, targets: Array, sources: Array, poll: Callable[[], None], *, with_paths: bool
    ) -> None:
        self._starts, self._targets, self._sources, self._poll = starts, targets, sources, poll
        count = len(starts) - 1
        self._seen = np.zeros(count, bool)  # by the levels
        self._has_edges = starts[1:] != starts[:-1]
        self._paths = ShortestPaths(*np.zeros((2, count), np.int32)) if with_paths else None
        self._credit = self._full_credit = count * _PATIENCE
        self._joins: Joins | None = None

    def spread(self, sources: Array) -> None:
        """Search from some sources. What an earlier call has reached keeps its path."""
        level, depth = distinct(sources[~self.reached(sources) & (sources != 0)]), 0
        if self._paths:
            self._paths.parents[level] = len(self._seen) - 1
        if self._joins is None:
            self._seen[0] = self._seen[level] = True
            while len(level) and self._credit > 0:
                depth += 1
                level = self._next_level(level, depth)
                self._credit = min(self._credit + len(level) - LEVEL_COST, self._full_credit)
            self._seen[0] = self._seen[level] = False
            if not len(level):
                return
            sources = np.concatenate([level, self._sources])
            self._joins = Joins(self._starts, self._targets, self._seen, sources, self._paths, self._poll)
        self._joins.spread(level, depth)

    def _next_level(self, level: Array, depth: int) -> Array:
        """Marks the nodes that are one step further, and gives those of them that lead on."""
        found = [level[:0]]
        for nodes, owners, edges in edges_from(self._starts, level):
            self._poll()
            held = self._targets.take(edges).astype(np.intp)
            # Backwards, so that of several holders the first is the one that is recorded.
            new = (~self._seen.take(held)).nonzero()[0][::-1]
            held = held.take(new)
            self._seen[held] = True
            if self._paths:
                self._paths.parents[held], self._paths.depths[held] = nodes.take(owners.take(new)), depth
            found.append(distinct(held.compress(self._has_edges.take(held)).astype(np.int32)))
        return np.concatenate(found)

    def reached(self, nodes: Array | slice = slice(None)) -> Array:
        seen: Array = self._seen[nodes]
        return seen | self._joins.reached(nodes) if self._joins else seen

    def paths(self) -> ShortestPaths:
        """It ends the search."""
        assert self._paths
        if self._joins:
            self._joins.complete_paths()
        return self._paths
