"""The search of `References`, for heaps of any size. Importing this loads numpy."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...heap.build import graph_of  # isort: skip  # First, since it keeps numpy from starting threads.
import numpy as np

from ...binary.closure_types import ClosureType
from ...heap.arrays import ranges
from ...heap.search import Search

if TYPE_CHECKING:
    from collections.abc import Collection

    from ...stop import Stop


class WholeHeap:
    def __init__(self, stop: Stop, sources: Collection[int], wanted: Collection[int]) -> None:
        """Searches may start from any of `sources`, and report which of `wanted` they have reached."""
        self._graph = graph = graph_of(stop)
        self.intact = graph.looks_intact
        # To know a thread is not to have what is on its stack.
        threads = graph.live_among([ClosureType.TSO, ClosureType.BLOCKING_QUEUE])
        targets = graph.targets.copy()
        targets[ranges(graph.starts[threads], graph.starts[threads + 1] - graph.starts[threads])] = 0
        first = graph.nodes_at(np.fromiter(sources, np.uint64))
        self._search = Search(graph.starts, targets, first, stop.backend.poll_interrupt, with_paths=False)
        self._wanted = np.fromiter(wanted, np.uint64)
        self._nodes = graph.nodes_at(self._wanted)

    def spread(self, starts: Collection[int]) -> list[int]:
        """The wanted closures that these lead to, and that no earlier call has found."""
        self._search.spread(self._graph.nodes_at(np.fromiter(starts, np.uint64)))
        reached = self._search.reached(self._nodes)
        found: list[int] = self._wanted[reached].tolist()
        self._wanted, self._nodes = self._wanted[~reached], self._nodes[~reached]
        return found
