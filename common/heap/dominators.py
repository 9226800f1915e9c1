"""Immediate dominators of a graph, with whole-array operations.

Every dominator of a node is among its ancestors in any spanning tree. Hanging a node from the nearest common
ancestor of its predecessors keeps that so, and when nothing moves any more the tree is the dominator tree.
Only the *skeleton* takes part: the ends of edges that are not in the tree, and the forks above them.

Here nodes are numbered so that each comes after its parent, and the root, 0, is its own parent.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .arrays import breadth_first, lookup, run_starts, slices

if TYPE_CHECKING:
    from collections.abc import Callable

    from .arrays import Array

# A doubly linked list moves one node in each round. By this many, a node-by-node method costs less.
MAX_ROUNDS = 16


class Tour(NamedTuple):
    """A depth-first numbering, in which the subtree of n is `first[n]` up to `after[n]`."""

    first: Array
    after: Array

    def subtree_sums(self, weights: Array) -> Array:
        sums = np.zeros(len(weights) + 1, np.int64)
        sums[1:][self.first] = weights
        np.cumsum(sums, out=sums)
        result = lookup(sums, self.after)
        result -= lookup(sums, self.first)
        return result


def tour(parents: Array) -> Tour:
    """Entering and leaving each node are the links of one chain, which compiled code can follow."""
    count = len(parents)
    children = np.argsort(parents[1:], kind="stable").astype(np.int32) + 1
    above = lookup(parents, children)
    eldest = run_starts(above)
    following = np.empty(2 * count, np.int32)
    entering, leaving = following[0::2], following[1::2]
    entering[:] = np.arange(1, 2 * count, 2, dtype=np.int32)
    entering[above[eldest]] = 2 * children[eldest]
    leaving[0] = 0
    leaving[children] = np.where(np.roll(eldest, -1), 2 * above + 1, 2 * np.roll(children, -1))
    del children, above, eldest
    chain = breadth_first(np.arange(2 * count + 1, dtype=np.int32), following, 0)[0]
    entered = 0
    for part in slices(len(chain)):
        steps = chain[part].astype(np.int64)
        enters = ~steps & 1
        so_far = np.cumsum(enters) + entered
        following[steps], entered = so_far - enters, so_far[-1]
    return Tour(entering.copy(), leaving.copy())


def _common_ancestors(parents: Array, first: Array, low: Array, high: Array) -> Array:
    """For pairs of depth-first numbers, the nearest common ancestor: the highest parent of a node between."""
    table, nodes = np.empty_like(parents), np.empty_like(parents)
    table[first], nodes[first] = parents, np.arange(len(parents), dtype=np.int32)
    result = lookup(nodes, low)
    levels = np.frexp(high - low)[1].astype(np.uint8)
    for level in range(1, int(levels.max(initial=0)) + 1):
        width = 1 << level - 1  # each entry of the table is the least of so many
        asked = np.flatnonzero(levels == level)
        result[asked] = np.minimum(table[low[asked] + 1], table[high[asked] + 1 - width])
        table = np.minimum(table[:-width], table[width:])
    return result


def immediate_dominators(
    parents: Array, walk: Tour, sources: Array, targets: Array, advance: Callable[[float], None]
) -> Array:
    """From a spanning tree, its tour, and the graph's other edges."""
    if not len(targets):
        return parents
    kept = np.zeros(len(parents), bool)
    kept[sources] = kept[targets] = kept[parents[targets]] = kept[0] = True
    kept[_forks(parents, walk.first, np.flatnonzero(kept))[1]] = True
    nodes = np.flatnonzero(kept).astype(np.int32)
    number = np.cumsum(kept, dtype=np.int32) - 1
    # In depth-first order, a node's nearest kept ancestor is where it forks from the kept node before it.
    in_order, forks = _forks(parents, walk.first, nodes)
    skeleton, first = np.zeros(len(nodes), np.int32), np.empty(len(nodes), np.int32)
    skeleton[number[in_order[1:]]] = number[forks]
    first[number[in_order]] = np.arange(len(nodes), dtype=np.int32)
    dominators = _settle(skeleton, first, number[sources], number[targets], advance)
    moved = np.flatnonzero(dominators != skeleton)
    if not len(moved):
        return parents
    result = parents.copy()
    result[nodes[moved]] = nodes[dominators[moved]]
    return result


def _forks(parents: Array, first: Array, nodes: Array) -> tuple[Array, Array]:
    """Some nodes in depth-first order, and the common ancestor of each and the next."""
    placed = np.full(len(parents), -1, np.int32)
    placed[first[nodes]] = nodes
    numbers = np.flatnonzero(placed >= 0)
    table = np.empty_like(parents)
    table[first] = parents
    return placed[numbers], np.minimum.reduceat(np.append(table[1 : numbers[-1] + 1], [0]), numbers)[:-1]


def _settle(
    tree: Array, first: Array, sources: Array, targets: Array, advance: Callable[[float], None]
) -> Array:
    is_target = np.zeros(len(tree), bool)
    is_target[targets] = True
    joins = np.flatnonzero(is_target)
    holds = np.zeros(len(tree), bool)
    holds[sources] = holds[tree[1:]] = True
    parents, open_sources, open_targets = tree.copy(), sources, targets
    for done in range(MAX_ROUNDS):
        advance(done / MAX_ROUNDS)
        low, high = lookup(first, tree), lookup(first, tree)
        numbers = lookup(first, open_sources)
        np.minimum.at(low, open_targets, numbers)
        np.maximum.at(high, open_targets, numbers)
        ancestors = np.minimum(_common_ancestors(parents, first, low[joins], high[joins]), parents[joins])
        moved = joins[ancestors != parents[joins]]
        parents[joins] = ancestors
        if not holds[moved].any():  # What points to nothing cannot move anything else.
            return parents
        joins = joins[ancestors > 0]
        still_open = lookup(parents, open_targets) > 0
        open_sources, open_targets = open_sources[still_open], open_targets[still_open]
        first = tour(parents).first
    return _one_by_one(tree, sources, targets, advance)


def _one_by_one(tree: Array, sources: Array, targets: Array, advance: Callable[[float], None]) -> Array:
    """The Semi-NCA algorithm of Georgiadis and Tarjan."""
    count = len(tree)
    sources, targets = np.append(tree[1:], sources), np.append(np.arange(1, count), targets)
    order, parent = _depth_first(*_adjacency(sources, targets, count))
    nodes = np.array(order, np.int32)
    number = np.argsort(nodes)
    starts, predecessors = _adjacency(number[targets], number[sources], count)
    semi, least, link = list(range(count)), list(range(count)), parent.copy()
    for node in range(count - 1, 0, -1):
        if not node & 0xFFFF:
            advance(1 - node / count)
        best = parent[node]
        for other in predecessors[starts[node] : starts[node + 1]]:
            if other > node:
                path = []
                while link[other] > node:
                    path.append(other)
                    other = link[other]
                for below in reversed(path):
                    least[below], link[below] = min(least[below], least[other]), link[other]
                    other = below
                other = least[other]
            best = min(best, other)
        semi[node] = least[node] = best
    for node in range(1, count):
        while parent[node] > semi[node]:
            parent[node] = parent[parent[node]]
    result: Array = nodes[np.array(parent)[number]]
    return result


def _adjacency(sources: Array, targets: Array, count: int) -> tuple[memoryview, memoryview]:
    starts = np.append(0, np.cumsum(np.bincount(sources, minlength=count)))
    return starts.data, targets[np.argsort(sources, kind="stable")].data


def _depth_first(starts: memoryview, successors: memoryview) -> tuple[list[int], list[int]]:
    """The nodes in the order found, and the parent of each by its place in that order."""
    seen = bytearray(len(starts))
    order: list[int] = []
    parents, pending = [], [(0, 0)]
    while pending:
        node, parent = pending.pop()
        if not seen[node]:
            seen[node] = True
            pending += [
                (each, len(order)) for each in successors[starts[node] : starts[node + 1]] if not seen[each]
            ]
            order.append(node)
            parents.append(parent)
    return order, parents
