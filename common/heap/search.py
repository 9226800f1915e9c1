"""What some nodes of a graph reach, and by which shortest paths.

Most objects are pointed to from one place, and are reached if that is. So the graph falls into trees, each
headed by a *join*: a node that several others point to. Only the far smaller graph of joins is searched.
"""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING

import numpy as np

from .arrays import Column, Ranks, indices_of, lookup, marked, order_by, ranges, run_starts, slices, totals
from .forest import WIDE, climb

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from .arrays import Array

_UNREACHED = 1 << 62
_LATER = 1 << 32  # longer than any path
# A join is searched from again when a shorter way to it turns up. Without a limit that could be quadratic.
MAX_VISITS = 8


def edge_slices(starts: Array) -> Iterator[tuple[slice, Array]]:
    """The edges in slices, each with the node that holds every edge."""
    for nodes in slices(len(starts) - 1):
        own = starts[nodes.start : nodes.stop + 1]
        for part in slices(int(own[-1]), int(own[0])):
            counts = np.diff(own.clip(part.start, part.stop))
            yield part, np.repeat(np.arange(nodes.start, nodes.stop, dtype=np.int32), counts)


def holders_of(starts: Array, edges: Array) -> Array:
    holders: Array = starts.searchsorted(edges.astype(starts.dtype), "right") - 1
    return holders


class Search:
    """Of `count` nodes, n has the edges `targets[starts[n]:starts[n + 1]]`. Node 0 is never reached.

    Searches may start from any of `sources`. Only one `with_paths` measures distances, which takes longer.
    """

    def __init__(
        self,
        starts: Array,
        targets: Array,
        count: int,
        sources: Array,
        poll: Callable[[], None],
        *,
        with_paths: bool,
    ) -> None:
        self._poll = poll
        links, is_join = np.zeros(count, np.int32), marked(sources, count)
        for part, holders in edge_slices(starts):
            held = targets[part].astype(np.int64)
            earlier = links.take(held)
            links[held] = holders
            is_join[held[(earlier != 0) | (links.take(held) != holders)]] = True
        is_join[0] = True
        self._joins = joins = indices_of(is_join)
        links[joins] = joins
        self._parents = links.copy() if with_paths else None
        self._depths = depths = (~is_join).astype(np.int32) if with_paths else None
        poll()
        climb(links, depths)
        self._numbers = numbers = Ranks(count)
        numbers.add(joins, 0)
        for part in slices(count):
            links[part] = numbers.of(links[part])
        self._trees = links  # by node: the number of the join above it, or 0 for garbage
        self._link_joins(starts, targets, is_join)
        self._distances = np.full(len(joins), _UNREACHED, np.int64)
        self._distances[0] = -1
        self._arrivals = np.full(len(joins), -1, np.int32)  # the last edge of each join's shortest path
        self._visits = np.zeros(len(joins), np.int32)
        self._start = 0

    def _link_joins(self, starts: Array, targets: Array, is_join: Array) -> None:
        origins, ends, found = (Column(np.int32, len(targets)) for _ in range(3))
        for part, holders in edge_slices(starts):
            edges = np.flatnonzero(is_join.take(targets[part]))
            holders = holders.take(edges)
            origin, end = self._trees.take(holders), self._trees.take(targets[part].take(edges))
            useful = np.flatnonzero((origin != end) & (origin != 0) & (end != 0))
            origin, end, holders = origin.take(useful), end.take(useful), holders.take(useful)
            # All the leaves of a Map point to one Tip. Of such a run only the nearest edge matters.
            firsts = np.flatnonzero(run_starts(origin) | run_starts(end))
            origins.extend(origin.take(firsts))
            ends.extend(end.take(firsts))
            if self._depths is not None:
                nearest = np.minimum.reduceat(
                    self._depths.take(holders).astype(np.int64) << 32 | holders, firsts
                )
                found.extend(nearest)
        origin = origins.take()
        order = order_by(origin)
        self._starts = np.concatenate([[0], np.cumsum(totals(origin, None, len(self._joins)))])
        self._ends, self._holders = lookup(ends.take(), order), found.take()
        self._lengths = np.broadcast_to(np.int32(0), len(order))
        if self._depths is not None:
            self._holders = lookup(self._holders, order)
            self._lengths = lookup(self._depths, self._holders) + 1

    def spread(self, sources: Array) -> None:
        """Search from some sources. What an earlier call has reached keeps its path."""
        frontier = indices_of(marked(lookup(self._trees, sources), len(self._joins)))
        frontier = frontier[self._distances[frontier] == _UNREACHED]
        self._distances[frontier] = self._start
        self._start += _LATER
        while len(frontier):
            self._poll()
            frontier = self._advance(frontier) if len(frontier) >= WIDE else self._advance_singly(frontier)

    def _advance(self, frontier: Array) -> Array:
        distances, firsts = self._distances, self._starts.take(frontier)
        counts = self._starts.take(frontier + 1) - firsts
        edges = ranges(firsts, counts)
        offered = np.repeat(distances.take(frontier), counts) + self._lengths[edges]
        better = np.flatnonzero(offered < distances.take(self._ends.take(edges)))
        edges, offered = edges.take(better), offered.take(better)
        ends = self._ends.take(edges).astype(np.int64)
        np.minimum.at(distances, ends, offered)
        best = distances.take(ends) == offered
        self._arrivals[ends[best]] = edges[best]
        frontier = ends[self._arrivals.take(ends) == edges]
        self._visits[frontier] += 1
        return np.sort(frontier[self._visits.take(frontier) <= MAX_VISITS])

    def _advance_singly(self, frontier: Array) -> Array:
        """For as long as the frontier is narrow, as it is along a doubly linked list."""
        distances, arrivals, visits = self._distances.data, self._arrivals.data, self._visits.data
        starts, ends, lengths = self._starts.data, self._ends.data, self._lengths.data
        queue = deque(frontier.tolist())
        for _ in range(1 << 16):
            if not 0 < len(queue) < WIDE:
                break
            join = queue.popleft()
            if starts[join + 1] - starts[join] > 4 * WIDE:
                queue += self._advance(np.array([join])).tolist()
                continue
            for edge in range(starts[join], starts[join + 1]):
                end, offered = ends[edge], distances[join] + lengths[edge]
                if offered < distances[end]:
                    distances[end], arrivals[end] = offered, edge
                    visits[end] += 1
                    if visits[end] <= MAX_VISITS:
                        queue.append(end)
        return np.array(queue, np.int64)

    def reached(self, nodes: Array | slice = slice(None)) -> Array:
        found = self._distances < _UNREACHED
        found[0] = False
        return lookup(found, self._trees[nodes])

    def paths(self, origin: int) -> tuple[Array, Array]:
        """By node: the one before it, which for a source is `origin`, or else 0; and its distance."""
        parents, depths, arrivals = self._parents, self._depths, self._arrivals
        assert parents is not None and depths is not None
        parents[self._joins] = origin
        parents[self._joins[arrivals >= 0]] = self._holders[arrivals[arrivals >= 0]]
        parents *= self.reached()
        distances = (self._distances % _LATER).astype(np.int32)
        for part in slices(len(depths)):
            depths[part] += distances.take(self._trees[part])
        return parents, depths
