"""Shortest paths from a root to some objects."""

from __future__ import annotations

from array import array
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..binary.closure_types import INDIRECTIONS
from .arrays import distinct, indices_of, lookup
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


def paths_to_kinds(stop: Stop, wanted: Array, limit: int) -> list[Path]:
    """The shortest path of all, and a short one for each other way in which many such objects are held.

    The ways are told apart by the CAF and the sorts of object that they pass, in an even sample.
    """
    graph = graph_of(stop)
    matches = lookup(wanted, graph.kind) & graph.live
    found = indices_of(matches[: graph.heap_end] if matches[: graph.heap_end].any() else matches)
    if not len(found):
        return []
    found = found[np.argsort(graph.paths.depths[found], kind="stable")]
    samples = found[distinct(np.linspace(0, len(found) - 1, _SAMPLES).round().astype(np.int64))].tolist()
    ways = _Ways(stop)
    groups: dict[int, list[int]] = {}
    for node in samples:
        groups.setdefault(ways.of(node), []).append(node)
    nearest, *rest = groups.values()
    chosen = [nearest, *sorted(rest, key=len, reverse=True)][: limit or None]
    return [Path(path_to(graph, group[0]), len(group) / len(samples)) for group in chosen]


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
