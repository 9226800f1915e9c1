"""The places where live objects pile up.

Each object is counted under its shortest path from a root, so what two containers share is found in one
of them. In the dominator tree it would hang from neither.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...binary.closure_types import FUNCTIONS, SMALL_ARRAYS, UNEVALUATED, ClosureType
from ..arrays import lookup, slices
from ..edges import edge_slices
from ..forest import climb
from ..groups import LONGEST_PERIOD, Group, GroupedTree, spanning_tree

if TYPE_CHECKING:
    from ..arrays import Array
    from ..graph import Graph
    from ..labels import Labels

HASH_MAPS = ("Data.HashMap.Internal", "Data.HashMap.Base")
SEQUENCES = ("Data.Sequence.Internal",)
CLOSURES = FUNCTIONS | {ClosureType.PAP}
_MAX_PILES = 64
_MAX_BRANCHES = 20
_MAX_SINGLES = 48  # objects one below another; more are a recursion with no steady period
_LINE_LENGTH = 12
_HEAVY = 0.25  # of what its holder holds


class Pile(NamedTuple):
    line: list[Group]  # from its top, each time into the group that holds the most
    # By kind, of all that it holds:
    counts: Array
    sizes: Array
    shared: int  # how many pointers lead into it from outside, besides those of the shortest paths
    other_holder: int  # a node that has one of them


class Piles:
    """Those of at least `least` bytes. One may lie inside another, and then counts only for itself."""

    def __init__(self, graph: Graph, labels: Labels, least: float) -> None:
        self._graph, self._least = graph, least
        parents = spanning_tree(graph)
        self._classes = _structure_classes(graph, labels, parents)
        self.tree = GroupedTree(graph, parents, self._classes, labels.element_fields)
        self._recursive: set[int] = set()
        tops = self._find_tops()
        lines = [self._line(top) for top in tops]
        for top in tops:
            parents[top.heads] = top.heads
        climb(parents)
        numbers = np.zeros(len(parents), np.uint8)
        for number, top in enumerate(tops, 1):
            numbers[top.heads] = number
        self.number_of = lookup(numbers, parents)  # by node: its pile, from 1
        del parents, numbers
        self.all = [
            Pile(*columns) for columns in zip(lines, *self._totals(len(tops)), *self._sharing(len(tops)))
        ]

    def _find_tops(self) -> list[Group]:
        """Go down through single objects, to where the bytes spread out among many."""
        tree, least = self.tree, self._least
        tops: list[Group] = []
        trails = [[group] for group in tree.children(tree.top, _MAX_PILES, least).groups]
        while trails and len(tops) < _MAX_PILES:
            trail = trails.pop(max(range(len(trails)), key=lambda index: trails[index][-1].bytes))
            group = trail[-1]
            classes = [int(self._classes[each.node]) for each in trail]
            periods = range(LONGEST_PERIOD + 1, len(trail) // 2 + 1)
            period = next((n for n in periods if classes[-n:] == classes[-2 * n : -n]), 0)
            if period or len(trail) > _MAX_SINGLES:
                repeating = classes[-(period or _MAX_SINGLES // 2) :]
                first = next(each for each, its in zip(trail, classes) if its in repeating)
                self._recursive.add(first.node)
                tops += [first] * all(top.node != first.node for top in tops)
                continue
            below = tree.children(group, _MAX_BRANCHES, least).groups if len(group.heads) == 1 else []
            singles = [each for each in below if len(each.heads) == 1]
            trails += [[*trail, each] for each in singles]
            if group.bytes - sum(each.bytes for each in singles) >= least:
                tops.append(group)
        return tops

    def _line(self, top: Group) -> list[Group]:
        line, held = [top], top.bytes
        while len(line) < _LINE_LENGTH:
            below = self.tree.children(line[-1], _MAX_BRANCHES).groups
            if len(line) == 1 == len(top.heads) and top.node not in self._recursive:
                elsewhere = [each for each in below if len(each.heads) == 1 and each.bytes >= self._least]
                held -= sum(each.bytes for each in elsewhere)
                below = [each for each in below if not any(each is other for other in elsewhere)]
            if not below or below[0].bytes < _HEAVY * held:
                break
            line.append(below[0])
            held = below[0].bytes
        return line

    def _totals(self, count: int) -> tuple[Array, Array]:
        graph = self._graph
        kinds = int(graph.kind[: graph.heap_end].max()) + 1
        flat = np.zeros((count + 1) * kinds, np.int64)
        for part in slices(graph.heap_end):
            np.add.at(flat, self.number_of[part].astype(np.int64) * kinds + graph.kind[part], 1)
        counts = flat.reshape(-1, kinds)
        sizes = counts * graph.kinds.size[:kinds]
        np.add.at(sizes, (self.number_of[graph.sized_nodes], graph.kind[graph.sized_nodes]), graph.tail_bytes)
        return counts[1:], sizes[1:]

    def _sharing(self, count: int) -> tuple[list[int], list[int]]:
        graph = self._graph
        shared, holders = np.zeros(count + 1, np.int64), np.zeros(count + 1, np.int64)
        is_box = (graph.kinds.fields == 0) & ~graph.kinds.special  # Sharing an Int says nothing.
        for part, own in edge_slices(graph.starts[: graph.heap_end + 1]):
            into = self.number_of.take(graph.targets[part])
            edges = np.flatnonzero((into != self.number_of.take(own)) & (into != 0))
            edges = edges[~is_box.take(graph.kind.take(graph.targets[part].take(edges)))]
            above = graph.parents.take(graph.targets[part].take(edges))
            edges = edges[
                (above != own.take(edges)) & (above != graph.root) & graph.live.take(own.take(edges))
            ]
            np.add.at(shared, into.take(edges), 1)
            holders[into.take(edges)] = own.take(edges)
        return shared[1:].tolist(), holders[1:].tolist()


def _structure_classes(graph: Graph, labels: Labels, parents: Array) -> Array:
    """By node. All the parts of one container are of one class, as are all thunks, and all functions."""
    classes, kinds = labels.classes.copy(), graph.kinds
    thunks, closures, hash_maps, sequences = range(int(classes.max()) + 1, int(classes.max()) + 5)
    classes[kinds.among(UNEVALUATED)], classes[kinds.among(CLOSURES)] = thunks, closures
    for kind, own in labels.live_constructors.items():
        if own.module in HASH_MAPS + SEQUENCES:
            classes[kind] = hash_maps if own.module in HASH_MAPS else sequences
    by_node = lookup(classes, graph.kind)
    if hash_maps in classes:
        arrays = graph.live_among(SMALL_ARRAYS)
        by_node[arrays[by_node[parents[arrays]] == hash_maps]] = hash_maps
    return by_node
