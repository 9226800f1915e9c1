"""Cycles in a directed graph."""

from __future__ import annotations

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable


def disjoint_cycles(nodes: Iterable[int], successors: Callable[[int], list[int]]) -> list[list[int]]:
    """Cycles that share no node, and at least one if there is any. The time is linear in the edges."""
    successors = cache(successors)
    finished: set[int] = set()
    cycles = []
    for root in nodes:
        path, position, pending = [root], {root: 0}, [iter(successors(root))]
        while path and root not in finished:
            node = next((n for n in pending[-1] if n not in finished), None)
            if node is not None and node not in position:
                position[node] = len(path)
                path.append(node)
                pending.append(iter(successors(node)))
                continue
            keep = len(path) - 1 if node is None else position[node]
            if node is not None:
                cycles.append(_shortest(node, set(path[keep:]), successors))
            finished.update(path[keep:])
            del path[keep:], pending[keep:]
    return cycles


def _shortest(start: int, among: set[int], successors: Callable[[int], list[int]]) -> list[int]:
    before: dict[int, int] = {}
    order = [start]
    for node in order:
        for following in successors(node):
            if following in among and following not in before:
                before[following] = node
                order.append(following)
    cycle = [before[start]]
    while cycle[-1] != start:
        cycle.append(before[cycle[-1]])
    return cycle[::-1]
