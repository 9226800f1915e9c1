"""Immediate dominators of a graph, with whole-array operations.

Every dominator of a node is among its ancestors in any spanning tree. Hanging a node from the nearest common
ancestor of its predecessors keeps that so, and when nothing moves any more the tree is the dominator tree.
Only the *skeleton* takes part: the ends of edges that are not in the tree, and the forks above them.
It is numbered depth first, so each node comes after its parent, and the root, 0, is its own parent.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .arrays import indices_of, lookup, marked, slices, totals
from .forest import climb, places, preorder, renumbered, with_ancestors

if TYPE_CHECKING:
    from collections.abc import Callable

    from .arrays import Array

# A doubly linked list moves one node in each round. By this many, a node-by-node method costs less.
MAX_ROUNDS = 24
_WORTH_A_SKELETON = 0.5  # Nodes that have reached the root are settled. With so few edges left, start afresh.
_LONGEST_DETOUR = 3


def move_to_dominators(
    parents: Array, sources: Array, targets: Array, advance: Callable[[float], None]
) -> None:
    """Turn a spanning tree into the dominator tree, in place, given the graph's other edges."""
    needed = (lookup(parents, targets) != sources) & ~_are_detours(parents, sources, targets)
    sources, targets = sources[needed], targets[needed]
    if not len(targets):
        return
    nodes, tree = _skeleton(parents, np.concatenate([sources, targets, lookup(parents, targets)]))
    number = places(nodes, len(parents))
    sources, targets = lookup(number, sources), lookup(number, targets)
    del number
    dominators = _settle(tree, sources, targets, advance)
    moved = np.flatnonzero(dominators != tree)
    parents[nodes[moved]] = nodes[dominators[moved]]


def _are_detours(parents: Array, sources: Array, targets: Array) -> Array:
    """Whether each edge is from just below its target's own parent, with no other way in between."""
    is_join, found = marked(targets, len(parents)), np.zeros(len(targets), bool)
    for part in slices(len(targets)):
        above, goal = sources[part], parents.take(targets[part])
        is_alone = np.ones(len(goal), bool)
        for _ in range(_LONGEST_DETOUR):
            is_alone &= ~is_join.take(above)
            above = parents.take(above)
            found[part] |= is_alone & (above == goal)
    return found


def _skeleton(parents: Array, ends: Array) -> tuple[Array, Array]:
    """Some nodes, the forks above them and the root, depth first; and the tree of those alone."""
    trunk = indices_of(with_ancestors(parents, ends))
    above, own = renumbered(parents, trunk), np.arange(len(trunk), dtype=np.int32)
    kept = lookup(marked(ends, len(parents)), trunk) | (totals(above, None, len(trunk)) > 1) | (above == own)
    nearest = np.where(kept, own, above)
    climb(nearest)
    nodes = indices_of(kept)
    above = lookup(nearest, above)
    nodes = lookup(nodes, places(preorder(renumbered(above, nodes)), len(nodes)))
    return lookup(trunk, nodes), renumbered(above, nodes)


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


def _settle(tree: Array, sources: Array, targets: Array, advance: Callable[[float], None]) -> Array:
    joins, first = indices_of(marked(targets, len(tree))), np.arange(len(tree), dtype=np.int32)
    holds = marked(sources, len(tree)) | marked(tree[1:], len(tree))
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
        if len(open_targets) + len(joins) < len(targets) * _WORTH_A_SKELETON:
            # The first tree's edges to the joins that have moved are now outside the tree.
            others = np.concatenate([open_sources, tree[joins]]), np.concatenate([open_targets, joins])
            move_to_dominators(parents, *others, advance)
            return parents
        first = preorder(parents)
    return _one_by_one(tree, sources, targets, advance)


def _one_by_one(tree: Array, sources: Array, targets: Array, advance: Callable[[float], None]) -> Array:
    """The Semi-NCA algorithm of Georgiadis and Tarjan."""
    count = len(tree)
    sources, targets = np.concatenate([tree[1:], sources]), np.concatenate([np.arange(1, count), targets])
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
    starts = np.concatenate([[0], np.cumsum(np.bincount(sources, minlength=count))])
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
