"""The objects near one object."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

if TYPE_CHECKING:
    from collections.abc import Callable

    from .graph import Graph

_EDGES_PER_NODE = 4


class Neighbourhood(NamedTuple):
    nodes: list[int]
    edges: list[int]
    omitted: dict[int, int]  # by node: how many of its edges, in the direction followed, are left out


def neighbourhood(
    graph: Graph, centre: int, depth: int, limit: int, poll: Callable[[], None], *, referrers: bool
) -> Neighbourhood:
    """At most `limit` nodes within `depth` pointers. Only live objects count as referrers."""
    nodes, level = {centre: None}, [centre]
    edges: list[int] = []
    omitted: dict[int, int] = {}
    for distance in range(depth + 1):
        poll()
        if referrers:
            found = graph.edges_to(np.array(level))
            found = found[np.argsort(graph.targets[found], kind="stable")]
            arriving = graph.targets[found]
        following = []
        for node in level:
            if referrers:
                own = found[slice(*np.searchsorted(arriving, [node, node + 1]))]
            else:
                own = np.arange(graph.starts[node], graph.starts[node + 1])
            share = own[: max(limit // len(level), _EDGES_PER_NODE)]
            before = len(edges)
            for edge, other in zip(
                share.tolist(), (graph.holders(share) if referrers else graph.targets[share]).tolist()
            ):
                if other not in nodes and other not in (0, graph.root):
                    if distance == depth or len(nodes) >= limit:
                        continue
                    nodes[other] = None
                    following.append(other)
                edges.append(edge)
            if left_out := len(own) - (len(edges) - before):
                omitted[node] = left_out
        if not (level := following):
            break
    return Neighbourhood(list(nodes), edges, omitted)
