"""What retains the most: the heap's dominator tree, with like objects gathered so that it can be read."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..binary.closure_types import ClosureType
from .arrays import Column, chain_tops, largest, lookup, runs, slices, totals
from .dominators import immediate_dominators, tour
from .graph import Graph
from .labels import Label, Labels
from .progress import progress

if TYPE_CHECKING:
    from ..stop import Stop
    from .arrays import Array

_LONGEST_PERIOD = 3  # of a recursive structure: a Chan alternates between two sorts of object
_STANDS_ALONE = 0.05  # an object that retains this much of the heap is not gathered with its like
_PLUMBING = (ClosureType.IND, ClosureType.BLACKHOLE)


class Entry(NamedTuple):
    """Objects of one sort under the same entry, with the recursive structures that they head."""

    label: Label
    node: int  # the one that retains most
    objects: int
    retained: int
    children: list[Entry]


class Retention:
    """Use `program.shared(Retention)`. Arrays are by *rank*, a live node's place in the search from the root.

    A static closure counts as a root, since the code that refers to it is not an object that one could drop.
    """

    def __init__(self, stop: Stop) -> None:
        self._graph = graph = stop.shared(Graph)
        self._labels = stop.shared(Labels)
        with progress(stop, "finding dominators") as advance:
            self.nodes, above = graph.whole
            self._ranks = np.full(len(above), -1, np.int32)
            self._ranks[self.nodes] = np.arange(len(self.nodes), dtype=np.int32)
            above = np.where(above < 0, graph.root, above)
            above[graph.heap_end :] = graph.root
            parents = lookup(self._ranks, lookup(above, self.nodes))
            walk = tour(parents)
            self.dominators = immediate_dominators(parents, walk, *self._other_edges(above), advance)
            advance(0.9)
            walk = walk if self.dominators is parents else tour(self.dominators)
            self.retained = walk.subtree_sums(lookup(graph.sizes(), self.nodes))
        self._gather()

    def _other_edges(self, above: Array) -> tuple[Array, Array]:
        """The edges that could move a node from where the search found it."""
        graph, sources, targets = self._graph, Column(np.int32), Column(np.int32)
        above[0] = graph.root
        for part in slices(len(above)):
            starts = graph.starts[part.start : part.stop + 1]
            holders = np.repeat(np.arange(part.start, part.stop, dtype=np.int32), np.diff(starts))
            held = graph.targets[starts[0] : starts[-1]]
            found_by = lookup(above, held)
            other = np.flatnonzero((found_by != holders) & (found_by != graph.root))
            other = other[self._ranks[holders[other]] >= 0]
            sources.extend(self._ranks[holders[other]])
            targets.extend(self._ranks[held[other]])
        return sources.take(), targets.take()

    def _gather(self) -> None:
        """Fold each recursive structure into its first object, its *head*."""
        graph, above = self._graph, self.dominators
        classes = lookup(lookup(self._labels.classes, graph.kind), self.nodes)
        folded = lookup(graph.kinds.among(_PLUMBING), classes)
        line = [classes]
        for _ in range(2 * _LONGEST_PERIOD - 1):
            line.append(lookup(line[-1], above))
        for period in range(1, _LONGEST_PERIOD + 1):
            folded |= np.logical_and.reduce([line[n] == line[n + period] for n in range(period)])
        del line
        folded &= above > 0
        tops = chain_tops(np.where(folded, above, np.arange(len(above), dtype=np.int32)))[0]
        self._heads = np.flatnonzero(~folded & (self.retained > 0) & (self.nodes != graph.root)).astype(
            np.int32
        )
        self._head_classes = lookup(classes, self._heads)
        self._head_owners = lookup(tops, lookup(above, self._heads))
        alike = tops[folded & (classes == lookup(classes, tops))]
        self._head_objects = lookup(totals(alike, None, len(tops)), self._heads) + 1

    def retained_by(self, node: int) -> int:
        return int(self.retained[self._ranks[node]]) if self._ranks[node] >= 0 else 0

    def tree(self, depth: int, width: int, least: float) -> list[Entry]:
        """To `depth`, the `width` largest entries under each that retain the fraction `least` or more."""
        top: list[Entry] = []
        level, entry_of_rank = [top], np.full(len(self.nodes), -1, np.int32)
        entry_of_rank[0] = 0
        for _ in range(depth):
            owners = lookup(entry_of_rank, self._head_owners)
            entry_of_rank[:] = -1
            heads = np.flatnonzero(owners >= 0)
            heads = heads[np.argsort(owners[heads], kind="stable")]
            following: list[list[Entry]] = []
            for owner, run in runs(owners[heads]):
                for members in self._groups(heads[run], width, least):
                    level[owner].append(self._entry(members))
                    entry_of_rank[self._heads[members]] = len(following)
                    following.append(level[owner][-1].children)
            if not (level := following):
                break
        return top

    def _groups(self, heads: Array, width: int, least: float) -> list[Array]:
        retained, keys = self.retained[self._heads[heads]], self._head_classes[heads].astype(np.int64)
        alone = np.flatnonzero(retained >= self.retained[0] * _STANDS_ALONE)
        keys[alone] = len(self._graph.kinds) + np.arange(len(alone))
        sums = totals(keys, retained, len(self._graph.kinds) + len(alone))
        chosen = np.flatnonzero(sums >= max(self.retained[0] * least, 1))
        return [heads[keys == key] for key in chosen[largest(sums[chosen], width)]]

    def _entry(self, heads: Array) -> Entry:
        graph, ranks = self._graph, self._heads[heads]
        retained = self.retained[ranks]
        node = int(self.nodes[ranks[np.argmax(retained)]])
        label = self._labels.of_node(node)
        if len(heads) > 1:
            several: dict[int, str] = {ClosureType.TSO: "threads", ClosureType.IND_STATIC: "CAFs"}
            label = Label(several[graph.type(node)]) if graph.type(node) in several else label
            if np.any(graph.kind[self.nodes[ranks]] != graph.kind[node]):
                label = Label(label.name)  # They come from several places.
        return Entry(label, node, int(self._head_objects[heads].sum()), int(retained.sum()), [])
