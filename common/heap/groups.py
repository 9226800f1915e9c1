"""A tree over the live heap with like objects gathered, so that it can be read."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..binary.closure_types import ClosureType
from .arrays import Column, indices_of, largest, lookup, marked, ranges, slices
from .forest import add_up, climb

if TYPE_CHECKING:
    from .arrays import Array
    from .graph import Graph

LONGEST_PERIOD = 3  # of a recursive structure: a Chan alternates between two sorts of object
_STANDS_ALONE = 0.05  # an object that holds this much of the heap is not gathered with its like
EVALUATED = (ClosureType.IND, ClosureType.BLACKHOLE)


class Group(NamedTuple):
    """Objects of one class under the same group, each of them the *head* of any like it below."""

    node: int  # the head that holds the most
    objects: int
    bytes: int  # with all that is below them
    heads: Array


class Children(NamedTuple):
    groups: list[Group]  # largest first
    omitted: int
    omitted_bytes: int


def spanning_tree(graph: Graph) -> Array:
    """Static closures hang from the root, since code that refers to one is nothing that could be dropped."""
    parents = graph.parents.copy()
    statics = parents[graph.heap_end :]
    statics[statics != 0] = graph.root
    return parents


class GroupedTree:
    """`parents` and `classes` are by node. Garbage hangs from node 0."""

    def __init__(self, graph: Graph, parents: Array, classes: Array, element_fields: Array) -> None:
        self._classes, self._class_count = classes, int(classes.max()) + 1
        folded = _continuations(graph, parents, classes, element_fields)
        self._head_of = heads = np.where(folded, parents, np.arange(len(parents), dtype=np.int32))
        climb(heads)
        self._objects = np.ones(len(parents), np.int32)
        owners = np.empty_like(heads)
        for part in slices(len(parents)):
            heads.take(parents[part], out=owners[part], mode="wrap")
            alike = folded[part] & (classes[part] == classes.take(heads[part]))
            np.add.at(self._objects, heads[part][alike], np.int32(1))
        self._bytes = add_up(owners, graph.sizes())
        is_member = ~folded & (self._bytes > 0) & (owners != 0) & (owners != heads)
        pairs, starts = Column(np.int64, len(parents)), np.zeros(len(parents) + 1, np.int32)
        for part in slices(len(parents)):
            members = np.flatnonzero(is_member[part]) + part.start
            above = owners.take(members).astype(np.int64)
            np.add.at(starts, above + 1, np.int32(1))
            pairs.extend(above << 32 | members)
        del owners, folded, is_member
        (ordered := pairs.take()).sort()
        # The heads that are right below node n are `_members[_starts[n]:_starts[n + 1]]`.
        self._starts, self._members = np.cumsum(starts, out=starts), ordered.astype(np.int32)
        self.top = Group(graph.root, 1, int(self._bytes[graph.root]), np.array([graph.root], np.int32))

    def children(self, group: Group, limit: int = 0, least: float = 0) -> Children:
        """At most `limit` groups, unless that is 0, and only those that hold `least` bytes."""
        found = Column(np.int32, len(self._members))
        for part in slices(len(group.heads)):
            first, last = (self._starts.take(group.heads[part] + n) for n in (0, 1))
            found.extend(
                self._members[slice(first[0], last[0]) if len(first) == 1 else ranges(first, last - first)]
            )
        heads = found.take()
        keys, classes = lookup(self._classes, heads), self._class_count
        sums, alone = np.zeros(classes + int(1 / _STANDS_ALONE) + 1, np.int64), classes
        for part in slices(len(heads)):
            held = self._bytes.take(heads[part])
            large = np.flatnonzero(held >= self.top.bytes * _STANDS_ALONE)
            keys[part][large] = np.arange(alone, alone := alone + len(large))
            np.add.at(sums, keys[part], held)
        present = np.flatnonzero(sums)
        chosen = [key for key in present[largest(sums[present], limit)].tolist() if sums[key] >= least]
        groups = [self._group(heads[keys == key], int(sums[key])) for key in chosen]
        return Children(groups, len(present) - len(chosen), int(sums.sum() - sums[chosen].sum()))

    def parts(self, group: Group) -> Array:
        """Its heads, and all that continues their structures."""
        return indices_of(lookup(marked(group.heads, len(self._head_of)), self._head_of))

    def is_part(self, nodes: Array) -> Array:
        """Whether each only continues a structure."""
        result: Array = self._head_of[nodes] != nodes
        return result

    def _group(self, heads: Array, held: int) -> Group:
        parts = [heads[part] for part in slices(len(heads))]
        node = max((part[self._bytes.take(part).argmax()] for part in parts), key=self._bytes.__getitem__)
        return Group(int(node), sum(int(self._objects.take(part).sum()) for part in parts), held, heads)


def _continuations(graph: Graph, parents: Array, classes: Array, element_fields: Array) -> Array:
    """By node: whether it only continues the recursive structure that its parent is in."""
    folded, is_evaluated = np.empty(len(parents), bool), graph.kinds.among(EVALUATED)
    for part in slices(len(parents)):
        above, line = parents[part].astype(np.int64), [classes[part]]
        for _ in range(2 * LONGEST_PERIOD - 1):
            line.append(classes.take(above))
            above = parents.take(above).astype(np.int64)
        found = np.zeros(len(above), bool)
        for period in range(1, LONGEST_PERIOD + 1):
            found |= np.logical_and.reduce([line[n] == line[n + period] for n in range(period)])
        # A String in a list is made of the same cells, but is another list.
        nodes = np.flatnonzero(found)
        holders = parents[part].take(nodes)
        fields, first = element_fields.take(graph.kind.take(holders)), graph.starts.take(holders)
        for index in range(int(fields.max(initial=0))):
            found[
                nodes[
                    (index < fields) & (graph.targets.take(first + index, mode="clip") == nodes + part.start)
                ]
            ] = False
        found |= is_evaluated.take(graph.kind[part])
        folded[part] = found & (parents[part] != graph.root) & (parents[part] != 0)
    return folded
