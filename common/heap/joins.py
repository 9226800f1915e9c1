"""A search whose cost does not depend on how deep the graph is.

Most objects are pointed to from one place, and are reached if that is. So the graph falls into trees, each
headed by a *join*: a node that several others point to. Only the far smaller graph of joins is searched.
"""

from __future__ import annotations

from heapq import heappop, heappush
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .arrays import (
    Column,
    distinct,
    indices_of,
    lookup,
    marked,
    order_by,
    renumber,
    run_starts,
    slices,
    starts_of,
)
from .edges import edges_except, edges_from
from .forest import WIDE, climb

if TYPE_CHECKING:
    from collections.abc import Callable

    from .arrays import Array

_UNREACHED = 1 << 62
_LATER = 1 << 32  # longer than any path
# A join is searched from again when a shorter way to it turns up, which could be quadratic. After this many
# visits for each join, they are taken strictly in order of distance.
MAX_VISITS = 3


class ShortestPaths(NamedTuple):
    """By node."""

    parents: Array  # the node before it; 0 for one that is not reached, and the last node for a source
    depths: Array


class Joins:
    """The rest of a `Search`. The nodes that are `done` point only to each other and to `sources`."""

    def __init__(
        self,
        starts: Array,
        targets: Array,
        done: Array,
        sources: Array,
        paths: ShortestPaths | None,
        poll: Callable[[], None],
    ) -> None:
        self._done, self._paths, self._poll = done, paths, poll
        links, is_join = np.zeros(len(done), np.int32), marked(sources, len(done))
        for part, holders in edges_except(starts, done):
            held = targets[part].astype(np.int64)
            earlier = links.take(held)
            links[held] = holders
            is_join[held[(earlier != 0) | (links.take(held) != holders)]] = True
        links[done] = is_join[done] = False
        is_join[0] = True
        self._joins = joins = indices_of(is_join)
        if paths:
            in_tree = ~(done | is_join)
            np.copyto(paths.parents, links, where=in_tree)
            np.copyto(paths.depths, in_tree, where=~done)
        links[joins] = joins
        poll()
        climb(links, paths.depths if paths else None)
        renumber(links, joins)
        self._trees = links  # by node: the number of the join above it, or 0 if it is done or garbage
        self._link_joins(starts, targets, is_join)
        self._distances = np.full(len(joins), _UNREACHED, np.int64)
        self._distances[0] = -1
        self._arrivals = np.full(len(joins), -1, np.int32)  # the last edge of each join's shortest path
        self._visits_left = MAX_VISITS * len(joins)
        self._start = 0

    def _link_joins(self, starts: Array, targets: Array, is_join: Array) -> None:
        origins, ends, found = (Column(np.int32, len(targets)) for _ in range(3))
        for part, holders in edges_except(starts, self._done):
            held = targets[part]
            edges = np.flatnonzero(is_join.take(held))
            holders = holders.take(edges)
            origin, end = self._trees.take(holders), self._trees.take(held.take(edges))
            useful = np.flatnonzero((origin != end) & (origin != 0) & (end != 0))
            origin, end, holders = origin.take(useful), end.take(useful), holders.take(useful)
            # All the leaves of a Map point to one Tip. Of such a run only the nearest edge matters.
            firsts = np.flatnonzero(run_starts(origin) | run_starts(end))
            origins.extend(origin.take(firsts))
            ends.extend(end.take(firsts))
            if self._paths:
                depths = self._paths.depths.take(holders).astype(np.int64)
                found.extend(np.minimum.reduceat(depths << 32 | holders, firsts))
        origin = origins.take()
        self._starts, order = starts_of(origin, len(self._joins)), order_by(origin)
        self._ends, self._holders = lookup(ends.take(), order), found.take()
        self._lengths = np.broadcast_to(np.int32(0), len(order))
        if self._paths:
            self._holders = lookup(self._holders, order)
            self._lengths = lookup(self._paths.depths, self._holders) + 1

    def spread(self, sources: Array, depth: int) -> None:
        """From distinct sources that have not been reached, and lie at some depth."""
        frontier = lookup(self._trees, sources)
        self._distances[frontier] = self._start + depth
        self._start += _LATER
        while len(frontier):
            self._poll()
            is_wide = len(frontier) >= WIDE and self._visits_left > 0
            frontier = self._advance(frontier) if is_wide else self._advance_singly(frontier)

    def _advance(self, frontier: Array) -> Array:
        """One step from each join. The result is those that it has found a shorter way to."""
        distances, found = self._distances, [frontier[:0]]
        self._visits_left -= len(frontier)
        for joins, owners, edges in edges_from(self._starts, frontier):
            offered = distances.take(joins).take(owners) + self._lengths[edges]
            better = np.flatnonzero(offered < distances.take(self._ends.take(edges)))
            edges, offered = edges.take(better), offered.take(better)
            ends = self._ends.take(edges)
            np.minimum.at(distances, ends, offered)
            best = distances.take(ends) == offered
            self._arrivals[ends[best]] = edges[best]
            found.append(ends)
        return distinct(np.concatenate(found))

    def _advance_singly(self, frontier: Array) -> Array:
        """The nearest first, as Dijkstra does. It stops if the frontier is wide and visits are left."""
        distances, arrivals = self._distances.data, self._arrivals.data
        starts, ends, lengths = self._starts.data, self._ends.data, self._lengths.data
        queue, visits = sorted((distances[join], join) for join in frontier.tolist()), 0
        while queue and (len(queue) < WIDE or self._visits_left <= visits):
            distance, join = heappop(queue)
            if distance > distances[join]:
                continue
            if not (visits := visits + 1) & 0xFFFF:
                self._poll()
            if starts[join + 1] - starts[join] > 4 * WIDE:
                found = self._advance(np.array([join]))
                for end in found[self._starts[found] < self._starts[found + 1]].tolist():
                    heappush(queue, (distances[end], end))
                continue
            for edge in range(starts[join], starts[join + 1]):
                end, offered = ends[edge], distance + lengths[edge]
                if offered < distances[end]:
                    distances[end], arrivals[end] = offered, edge
                    if starts[end] < starts[end + 1]:
                        heappush(queue, (offered, end))
        self._visits_left -= visits
        return distinct(np.array([join for _, join in queue], np.int64))

    def reached(self, nodes: Array | slice) -> Array:
        found = self._distances < _UNREACHED
        found[0] = False
        return lookup(found, self._trees[nodes])

    def complete_paths(self) -> None:
        assert self._paths
        (parents, depths), arrived = self._paths, self._arrivals >= 0
        parents[self._joins[arrived]] = self._holders[self._arrivals[arrived]]
        distances = (self._distances.clip(0) % _LATER).astype(np.int32)
        parents *= self._done | self.reached(slice(None))
        for part in slices(len(depths)):
            depths[part] += distances.take(self._trees[part])
