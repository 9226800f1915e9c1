"""Shortest paths from a root to some objects."""

from __future__ import annotations

from array import array
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..binary.closure_types import INDIRECTIONS
from .arrays import even_sample, lookup, slices
from .build import graph_of
from .labels import Labels

if TYPE_CHECKING:
    from ..stop import Stop
    from .arrays import Array
    from .graph import Graph

_SAMPLES = 200
_MAX_REFERRERS = 64


class Path(NamedTuple):
    nodes: Array  # from what a root points at, to the target
    share: float | None = None  # of the targets, how many have a shortest path like this one
    bytes_share: float | None = None


def path_to(graph: Graph, node: int) -> Array:
    """A shortest path down to a live node from what a root points at."""
    above, root = graph.parents.data, graph.root
    path = array("i")
    add = path.append
    while node != root:
        add(node)
        node = above[node]
    return np.frombuffer(path, np.int32)[::-1]


def _path_from_marked(parents: Array, node: int, marks: Array) -> Array:
    path, above, marked = array("i"), parents.data, marks.data
    add = path.append
    while not marked[node]:
        add(node)
        node = above[node]
    return np.frombuffer(path, np.int32)[::-1]


def paths_to_object(stop: Stop, node: int, limit: int) -> list[Path]:
    """The shortest path through each of the nearest referrers."""
    graph = graph_of(stop)
    parents, depths = graph.paths
    if not parents[node]:
        return []
    paths = [path_to(graph, node)]
    others = graph.referrers(node)
    others = others[~np.isin(others, [node, graph.root, parents[node]])]
    steps = 0
    for referrer in others[np.argsort(depths[others], kind="stable")][: max(limit, _MAX_REFERRERS)].tolist():
        if len(paths) == limit or steps > len(parents):
            break
        path = path_to(graph, referrer)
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
    ways = stop.shared(_Ways)
    groups: dict[int, list[int]] = {}
    for index in np.argsort(depths[samples], kind="stable").tolist():
        groups.setdefault(ways.of(int(samples[index])), []).append(index)
    chosen = sorted(groups.values(), key=lambda group: (-sizes[group].sum(), -counts[group].sum()))
    return [
        Path(
            path_to(graph, int(samples[group[0]])),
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


class _Ways:
    """Numbers the ways in which objects are held. No node is visited twice, however long the paths."""

    def __init__(self, stop: Stop) -> None:
        self._graph = graph = graph_of(stop)
        self._classes = np.where(graph.kinds.among(INDIRECTIONS), 0, stop.shared(Labels).classes)
        self._ways: list[tuple[int, ...]] = [(), (0,)]
        self._numbers: dict[tuple[int, ...], int] = {(0,): 1}
        self._marks = np.zeros(len(graph.parents), np.int32)
        self._marks[graph.root] = 1

    def _number(self, way: tuple[int, ...]) -> int:
        if way not in self._numbers:
            self._numbers[way] = len(self._ways)
            self._ways.append(way)
        return self._numbers[way]

    def of(self, node: int) -> int:
        graph, marks = self._graph, self._marks
        path = _path_from_marked(graph.parents, node, marks)
        if len(path):
            way = self._ways[marks[graph.parents[path[0]]]]
            statics = np.flatnonzero(path >= graph.heap_end)
            if len(statics):
                way, path = (0, -int(path[statics[-1]])), path[statics[-1] :]
            classes = np.where(path < graph.heap_end, self._classes[graph.kind[path]], 0)
            new = set(np.flatnonzero(np.bincount(classes)).tolist()) - set(way)
            firsts = sorted(int(np.argmax(classes == each)) for each in new)
            for start, end in zip([0, *firsts], [*firsts, len(path)]):
                marks[path[start:end]] = self._number(way)
                way += tuple(classes[end : end + 1].tolist())
        return int(marks[node])
