"""A tree over the live heap with like objects gathered, so that it can be read."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..binary.closure_types import INDIRECTIONS
from .arrays import Column, indices_of, largest, lookup, marked, order_by, renumber, slices, starts_of
from .edges import edges_from
from .forest import add_up, climb

if TYPE_CHECKING:
    from .arrays import Array
    from .graph import Graph

LONGEST_PERIOD = 3  # of a recursive structure: a Chan alternates between two sorts of object
_STANDS_ALONE = 0.05  # an object that holds this much of the heap is not gathered with its like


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
        folded = _continuations(graph, parents, classes, element_fields)
        is_head = ~folded & (parents != 0)
        is_head[0] = True
        # By node: the number of its head. That of garbage is 0.
        self._head_of = head_of = np.empty_like(parents)
        for part in slices(len(parents)):
            head_of[part] = np.where(is_head[part], np.arange(part.start, part.stop), parents[part])
        climb(head_of)
        # By head:
        self._nodes = indices_of(is_head)
        del is_head
        renumber(head_of, self._nodes)
        self._classes, count = lookup(classes, self._nodes), len(self._nodes)
        self._class_count = int(self._classes.max()) + 1
        owners = lookup(head_of, lookup(parents, self._nodes))
        self._bytes = add_up(owners, graph.bytes_by(head_of, count))
        owners *= self._bytes > 0
        owners[head_of[graph.root]] = 0
        # The heads that are right below head n are `_members[_starts[n]:_starts[n + 1]]`.
        self._members, self._starts = order_by(owners), starts_of(owners, count)
        del owners
        self._repeats = np.zeros(count, np.int32)  # how many of its own class continue it
        for part in slices(len(parents)):
            heads = head_of[part].compress(folded[part])
            alike = classes[part].compress(folded[part]) == self._classes.take(heads)
            np.add.at(self._repeats, heads, alike.astype(np.int32))
        self.top = Group(graph.root, 1, int(self._bytes[-1]), np.array([graph.root], np.int32))

    def children(self, group: Group, limit: int = 0, least: float = 0) -> Children:
        """At most `limit` groups, unless that is 0, and only those that hold `least` bytes."""
        found = Column(np.int32, len(self._members))
        for _, _, places in edges_from(self._starts, lookup(self._head_of, group.heads)):
            found.extend(self._members.take(places))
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
        wanted = marked(lookup(self._head_of, group.heads), len(self._nodes))
        return indices_of(lookup(wanted, self._head_of))

    def is_part(self, nodes: Array) -> Array:
        """Whether each only continues a structure."""
        result: Array = self._nodes[self._head_of[nodes]] != nodes
        return result

    def _group(self, heads: Array, held: int) -> Group:
        parts = [heads[part] for part in slices(len(heads))]
        head = max((part[self._bytes.take(part).argmax()] for part in parts), key=self._bytes.__getitem__)
        objects = len(heads) + sum(int(self._repeats.take(part).sum()) for part in parts)
        return Group(int(self._nodes[head]), objects, held, lookup(self._nodes, heads))


def _continuations(graph: Graph, parents: Array, classes: Array, element_fields: Array) -> Array:
    """By node: whether it only continues the recursive structure that its parent is in."""
    folded, is_evaluated = np.zeros(len(parents), bool), graph.kinds.among(INDIRECTIONS)
    for part in slices(len(parents)):
        if not parents[part].any():
            continue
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
            elements = graph.targets.take(first + index, mode="clip")
            found[nodes[(index < fields) & (elements == nodes + part.start)]] = False
        found |= is_evaluated.take(graph.kind[part])
        folded[part] = found & (parents[part] != graph.root) & (parents[part] != 0)
    return folded
