"""Shortest paths from a root to some objects."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..binary.closure_types import INDIRECTIONS
from .arrays import even_sample, lookup, slices
from .build import graph_of
from .forest import climb
from .groups import LONGEST_PERIOD
from .labels import Labels

if TYPE_CHECKING:
    from ..stop import Stop
    from .arrays import Array
    from .graph import Graph

_SAMPLES = 200
_LONG_CLIMB = 100_000
_MAX_REFERRERS = 64


class Path(NamedTuple):
    nodes: Array  # from what a root points at, to the target
    share: float | None = None  # of the targets, how many have a shortest path like this one
    bytes_share: float | None = None


def paths_to_object(graph: Graph, node: int, limit: int) -> list[Path]:
    """The shortest path through each of the nearest referrers."""
    parents, depths = graph.paths
    if not parents[node]:
        return []
    paths = [graph.path_to(node)]
    others = graph.referrers(node)
    others = others[~np.isin(others, [node, graph.root, parents[node]])]
    steps = 0
    for referrer in others[np.argsort(depths[others], kind="stable")][: max(limit, _MAX_REFERRERS)].tolist():
        if len(paths) == limit or steps > len(parents):
            break
        path = graph.path_to(referrer)
        steps += len(path)
        if node not in path:
            paths.append(np.concatenate([path, [node]]))
    return [Path(path) for path in paths]


def paths_to_many(stop: Stop, nodes: Array, limit: int) -> list[Path]:
    """A short path for each way in which some live objects are held, the way with the most bytes first.

    The ways are told apart by the CAF and the sorts of object that they pass, in an even sample.
    """
    graph = graph_of(stop)
    if not len(nodes):
        return []
    depths = graph.paths.depths
    if len(nodes) <= _SAMPLES:
        samples, counts, sizes = nodes, np.ones(len(nodes)), np.maximum(graph.sizes_of(nodes), 1)
    else:
        places = even_sample(_SAMPLES)
        by_count = nodes[(places * len(nodes)).astype(np.int64)]
        nearest = nodes[lookup(depths, nodes).argmin()]
        samples = np.concatenate([by_count, _sample_by_size(graph, nodes, places), [nearest]])
        counts, sizes = (np.repeat(weights, [_SAMPLES, _SAMPLES, 1]) for weights in ([1, 0, 0], [0, 1, 0]))
    ways = _ways(stop, samples)
    groups: dict[tuple[int, ...], list[int]] = {}
    for index in np.argsort(depths[samples], kind="stable").tolist():
        groups.setdefault(ways[index], []).append(index)
    chosen = sorted(groups.values(), key=lambda group: (-sizes[group].sum(), -counts[group].sum()))
    return [
        Path(
            graph.path_to(int(samples[group[0]])),
            *(float(w[group].sum() / w.sum()) for w in (counts, sizes)),
        )
        for group in chosen[: limit or None]
    ]


def _sample_by_size(graph: Graph, nodes: Array, places: Array) -> Array:
    """The nodes that would cover some fractions of the way, if all were laid end to end."""
    parts = [nodes[part] for part in slices(len(nodes))]
    lengths = np.array([np.maximum(graph.sizes_of(part), 1).sum() for part in parts])
    wanted, found = places * lengths.sum(), []
    for part, end, length in zip(parts, np.cumsum(lengths), lengths):
        if len(here := wanted[(end - length <= wanted) & (wanted < end)] - (end - length)):
            found.append(part[np.cumsum(np.maximum(graph.sizes_of(part), 1)).searchsorted(here, "right")])
    return np.concatenate(found)


def _ways(stop: Stop, nodes: Array) -> list[tuple[int, ...]]:
    """For each node, the last static closure on its path and the classes that follow, in order."""
    graph, classes = graph_of(stop), stop.shared(_telling_classes)
    above = stop.shared(_past_repeats) if graph.paths.depths[nodes].sum() > _LONG_CLIMB else graph.parents
    known: dict[int, tuple[int, ...]] = {graph.root: (0,)}
    for node in nodes.tolist():
        path = []
        while node not in known and node < graph.heap_end:
            path.append(node)
            node = int(above[node])
        way = known.setdefault(node, (0, -node))
        for step, its_class in zip(reversed(path), classes[graph.kind[path[::-1]]].tolist()):
            known[step] = way = way if its_class in way else (*way, its_class)
    return [known[node] for node in nodes.tolist()]


def _telling_classes(stop: Stop) -> Array:
    return np.where(graph_of(stop).kinds.among(INDIRECTIONS), 0, stop.shared(Labels).classes)


def _past_repeats(stop: Stop) -> Array:
    """By node: the nearest above it that does not merely repeat a class, as the cells of a list do."""
    graph = graph_of(stop)
    parents, end, classes = graph.parents, graph.heap_end, lookup(stop.shared(_telling_classes), graph.kind)
    links = np.arange(len(parents), dtype=np.int32)
    for part in slices(end):
        above, repeats = parents[part], np.zeros(part.stop - part.start, bool)
        for _ in range(LONGEST_PERIOD):
            above = above * (above < end)
            repeats |= (classes.take(above) == classes[part]) & (above != 0)
            above = parents.take(above)
        np.copyto(links[part], parents[part], where=repeats)
    climb(links)
    return lookup(links, parents)
