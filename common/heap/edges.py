"""The edges of a graph in which node n has those from `starts[n]` to `starts[n + 1]`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .arrays import slices

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .arrays import Array


def edge_slices(starts: Array, first_node: int = 0) -> Iterator[tuple[slice, Array]]:
    """The edges in slices, each with the node that holds every edge."""
    for nodes in slices(len(starts) - 1):
        own, base = starts[nodes.start : nodes.stop + 1], first_node + nodes.start
        for part in slices(int(own[-1]), int(own[0])):
            first, last = own.searchsorted(np.array([part.start, part.stop - 1], own.dtype), "right").tolist()
            bounds = own[first - 1 : last + 1].copy()
            bounds[0], bounds[-1] = part.start, part.stop
            yield part, np.arange(base + first - 1, base + last).repeat(bounds[1:] - bounds[:-1])


def edges_except(starts: Array, unwanted: Array) -> Iterator[tuple[slice | Array, Array]]:
    """As `edge_slices`, without the edges of `unwanted` nodes where those are the most."""
    for part in slices(len(unwanted)):
        if np.count_nonzero(unwanted[part]) < len(unwanted[part]) / 2:
            yield from edge_slices(starts[part.start : part.stop + 1], part.start)
        else:
            for nodes, owners, edges in edges_from(starts, np.flatnonzero(~unwanted[part]) + part.start):
                yield edges, nodes.take(owners)


def edges_from(starts: Array, nodes: Array) -> Iterator[tuple[Array, Array, Array]]:
    """In slices: some of the nodes, the index among those of each edge's holder, and the edges."""
    for some in slices(len(nodes)):
        holders = nodes[some].astype(np.intp)
        firsts, bounds = starts.take(holders), np.zeros(len(holders) + 1, np.intp)
        (starts[1:].take(holders) - firsts).cumsum(out=bounds[1:])
        shifts = firsts - bounds[:-1]
        for part, owners in edge_slices(bounds):
            yield holders, owners, shifts.take(owners) + np.arange(part.start, part.stop)
