"""Whole-array operations on a forest, which is given as each node's parent. A root is its own parent.

None takes a step for each level, since a list in the heap may be millions of levels deep.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .arrays import distinct, indices_of, lookup, marked, order_by, run_starts, slices

if TYPE_CHECKING:
    from .arrays import Array

WIDE = 48  # with fewer nodes than this, a loop is quicker than whole-array operations
_MOSTLY = 0.8


def climb(links: Array, steps: Array | None = None) -> None:
    """Replace each link by the root that it leads to, and each step by the sum of those on the way.

    A root's step must be 0. Links that run in a circle end somewhere on it.
    """
    is_above = np.zeros(len(links), bool)
    for part in slices(len(links)):
        _climb_within(links[part], None if steps is None else steps[part], part.start)
        is_above[links[part].compress(links[part] != np.arange(part.start, part.stop))] = True
    active = indices_of(is_above)
    for _ in range(len(active).bit_length()):
        moved = np.zeros(len(active), bool)
        for part in slices(len(active)):
            moved[part] = _jump(links, steps, active[part].astype(np.int64))
        active = active[moved]
    for part in slices(len(links)):
        _jump(links, steps, part)


def _jump(links: Array, steps: Array | None, nodes: Array | slice) -> Array:
    above = links[nodes].astype(np.int64)
    if steps is not None:
        steps[nodes] += steps.take(above)
    links[nodes] = further = links.take(above)
    moved: Array = further != above
    return moved


def _climb_within(links: Array, steps: Array | None, first: int) -> None:
    """Up to the first link out of a slice. Doubling is cheap here, where all is in the processor's cache."""
    above = links.astype(np.int64) - first
    inside = above.view(np.uint64) < len(links)
    if np.count_nonzero(inside) < WIDE:
        return
    above = np.where(inside, above, np.arange(len(links)))
    so_far = None if steps is None else steps * inside
    for _ in range(len(links).bit_length()):
        further = above.take(above, mode="wrap")
        if np.array_equal(further, above):
            break
        if so_far is not None:
            so_far += so_far.take(above, mode="wrap")
        above = further
    links[:] = links.take(above)
    if steps is not None:
        steps[:] = so_far + steps.take(above)


def add_up(parents: Array, sums: Array) -> Array:
    """Add to each node's value those of all the nodes below it, in place."""
    is_root = parents == np.arange(len(parents), dtype=np.int32)
    active = indices_of(~is_root)  # those whose sum has yet to be passed up
    while len(active):
        is_inner = lookup(marked(lookup(parents, active), len(parents)), active)
        if np.count_nonzero(is_inner) >= _MOSTLY * len(active):
            break
        for part in slices(len(active)):
            leaves = active[part].compress(~is_inner[part]).astype(np.intp)
            np.add.at(sums, parents.take(leaves), sums.take(leaves))
        active = active[is_inner]
    # What is left is mostly chains. Each round doubles how far up a node's link leads.
    links = np.where(is_root, -1, parents)
    while len(active):
        above = lookup(links, active)
        np.add.at(sums, above, lookup(sums, active))
        links[active] = further = lookup(links, above)
        active = active[further >= 0]
    return sums


def places(nodes: Array, length: int) -> Array:
    """By node: its index in `nodes`, or -1."""
    result = np.full(length, -1, np.int32)
    for part in slices(len(nodes)):
        result[nodes[part]] = np.arange(part.start, part.stop)
    return result


def renumbered(parents: Array, nodes: Array) -> Array:
    """The forest of some nodes, which include their parents."""
    return lookup(places(nodes, len(parents)), lookup(parents, nodes))


def with_ancestors(parents: Array, nodes: Array) -> Array:
    """By node: whether it is one of these, or above one."""
    found = marked(nodes, len(parents))
    nodes = indices_of(found)
    while len(nodes) >= WIDE:
        nodes = lookup(parents, nodes)
        nodes = distinct(nodes[~lookup(found, nodes)])
        found[nodes] = True
    above, seen = parents.data, found.data
    for node in nodes.tolist():
        while not seen[node := above[node]]:
            seen[node] = True
    return found


def preorder(parents: Array) -> Array:
    """By node of a single tree: its number in a depth-first walk."""
    order = order_by(parents)
    above = lookup(parents, order)
    sizes = lookup(add_up(parents, np.ones(len(parents), np.int32)), order)
    sizes[above == order] = 0
    before = np.cumsum(sizes, dtype=np.int32) - sizes  # It may wrap around, but differences do not.
    eldest = np.maximum.accumulate(np.arange(len(order), dtype=np.int32) * run_starts(above))
    before -= lookup(before, eldest)
    steps = np.empty(len(parents), np.int32)
    steps[order] = (before + 1) * (above != order)
    climb(parents.copy(), steps)
    return steps
