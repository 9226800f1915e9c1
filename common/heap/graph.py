"""The heap as a graph in a few flat arrays, and the part of it that is live."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from .arrays import indices_of, lookup, marked, slices, totals
from .roots import Root, RootKind
from .search import Search

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from ..binary.closure_types import ClosureType
    from .arrays import Array
    from .joins import ShortestPaths
    from .kinds import Kinds
    from .locator import Locator
    from .roots import HeapRoots
    from .space import Space


@dataclass(frozen=True, eq=False)
class Graph:
    """Made by `graph_of`, and never changed.

    Node 0 is where pointers to no object lead. The heap's objects follow in address order, garbage too, then
    the static closures, and last `root`. Node n has the edges `starts[n]` to `starts[n + 1]`.
    """

    space: Space
    kinds: Kinds
    locator: Locator
    roots: HeapRoots
    poll: Callable[[], None]  # raises KeyboardInterrupt
    # By node:
    positions: Array  # of those in the heap
    kind: Array
    starts: Array
    # By edge:
    targets: Array
    tags: Array
    # Some nodes or edges, ascending:
    sized_nodes: Array  # those that record their own size
    tail_bytes: Array
    malformed: dict[int, str]
    weak_edges: Array  # from a weak pointer's key to its value and its finalizer
    forwarded_edges: Array
    broken_edges: Array
    broken_addresses: Array

    @property
    def heap_end(self) -> int:
        """The first static node."""
        return len(self.positions)

    @property
    def root(self) -> int:
        return len(self.kind) - 1

    def nodes_at(self, pointers: Array) -> Array:
        return self.locator.nodes_at(pointers)

    def node_at(self, pointer: int) -> int:
        return int(self.nodes_at(np.array([pointer], np.uint64))[0])

    def nodes_around(self, positions: Array) -> Array:
        """The live objects that these positions are in."""
        live = np.concatenate([[0], indices_of(self.live[: len(self.locator.scanned)])])
        nodes: Array = live[live.searchsorted(self.locator.last_before(positions), "right") - 1]
        around: Array = nodes[(positions - self.positions[nodes]) * self.space.word < self.sizes_of(nodes)]
        return around

    def address(self, node: int) -> int:
        if node < self.heap_end:
            return self.space.address(int(self.positions[node]))
        return int(self.locator.statics[node - self.heap_end])

    def type(self, node: int) -> int:
        return int(self.kinds.type[self.kind[node]])

    def successors(self, node: int) -> Array:
        return self.targets[self.starts[node] : self.starts[node + 1]]

    def holders(self, edges: Array) -> Array:
        holders: Array = self.starts.searchsorted(edges.astype(self.starts.dtype), "right") - 1
        return holders

    def edge_between(self, holder: int, node: int) -> int:
        return int(self.starts[holder] + np.argmax(self.successors(holder) == node))

    def edges_to(self, nodes: Array) -> Array:
        """The edges that keep these nodes alive: those from live nodes and from roots."""
        edges = indices_of(lookup(marked(nodes, len(self.kind)), self.targets))
        holders = self.holders(edges)
        counts = self.live[holders] | ((holders == self.root) & ~self.is_reserve(edges))
        if len(reserve := np.flatnonzero(self.is_reserve(edges))):
            counts[reserve] = self.parents[self.targets[edges[reserve]]] == self.root
        result: Array = edges[counts]
        return result

    def referrers(self, node: int) -> Array:
        """The live nodes that point to one, and `root` if a root does."""
        return np.unique(self.holders(self.edges_to(np.array([node]))))

    def first_own_edge(self, node: int) -> int:
        """The edges before it are those that weak pointers give their key."""
        first, last = np.searchsorted(self.weak_edges, self.starts[node : node + 2])
        return int(self.starts[node] + last - first)

    def pointer(self, edge: int) -> int:
        """The value of the pointer behind an edge."""
        node, tag = int(self.targets[edge]), int(self.tags[edge])
        if node:
            return self.address(node) + tag
        return int(self.broken_addresses[np.searchsorted(self.broken_edges, edge)]) + tag

    def root_of_edge(self, edge: int) -> Root:
        return self.roots.numbered(edge - int(self.starts[self.root]))

    def root_of(self, node: int) -> Root:
        """The first root that points straight to a node."""
        return self.root_of_edge(self.edge_between(self.root, node))

    def roots_of_kind(self, kind: RootKind) -> Array:
        return self.successors(self.root)[self.roots.span(kind)]

    def is_reserve(self, edges: Array) -> Array:
        """Whether edges are from a guess or from a dead key's finalizer."""
        result: Array = edges >= self.starts[self.root] + self.roots.exact_count
        return result

    def _search(self, sources: Array, *, with_paths: bool = False) -> Search:
        return Search(self.starts, self.targets, sources, self.poll, with_paths=with_paths)

    def _search_from_roots(self, *, with_paths: bool) -> Search:
        roots = self.successors(self.root)
        search = self._search(roots, with_paths=with_paths)
        search.spread(roots[: self.roots.exact_count])
        guesses = self.roots_of_kind(RootKind.REGISTERS)
        whole = [
            node for node in guesses[~search.reached(guesses)].tolist() if not self._is_part(node, search)
        ]
        search.spread(np.array(whole, np.int32))
        search.spread(self.roots_of_kind(RootKind.FINALIZER))
        return search

    def _is_part(self, node: int, search: Search) -> bool:
        """C code points into objects, where the parts not yet filled in may look like older objects."""
        if not 0 < node < len(self.locator.scanned):
            return False
        first = max(1, node - self.space.block_words)
        before = np.flatnonzero(search.reached(slice(first, node)))[-1:] + first
        distance = (self.positions[node] - self.positions[before]) * self.space.word
        return bool(np.any(distance < self.sizes_of(before)))

    def reached_from(self, nodes: Array) -> Array:
        """By node: whether it is one of these, or they lead to it."""
        search = self._search(nodes)
        search.spread(nodes)
        return search.reached()

    @cached_property
    def live(self) -> Array:
        """By node. Static closures may be live; node 0 and the root are not."""
        return self._search_from_roots(with_paths=False).reached()

    @cached_property
    def paths(self) -> ShortestPaths:
        """A path starts from an exact root if there is one. `root` is its own parent."""
        paths = self._search_from_roots(with_paths=True).paths()
        paths.parents[self.root] = self.root
        return paths

    @property
    def parents(self) -> Array:
        return self.paths.parents

    @cached_property
    def live_counts(self) -> Array:
        """By kind: how many live objects of the heap have it."""
        counts = np.zeros(len(self.kinds), np.int64)
        for part in slices(self.heap_end):
            found = np.bincount(self.kind[part] * self.live[part])
            counts[1 : len(found)] += found[1:]
        return counts

    @cached_property
    def live_bytes(self) -> Array:
        """By kind."""
        live = self.live[self.sized_nodes]
        tails = totals(self.kind[self.sized_nodes[live]], self.tail_bytes[live], len(self.kinds))
        result: Array = self.live_counts * self.kinds.size + tails
        return result

    @property
    def live_kinds(self) -> Array:
        result: Array = self.live_counts > 0
        return result

    @property
    def live_static_kinds(self) -> Array:
        return marked(self.kind[self.heap_end :][self.live[self.heap_end :]], len(self.kinds))

    def live_among(self, types: Iterable[ClosureType]) -> Array:
        """The live nodes of the heap that have one of these types."""
        end = self.heap_end
        return np.flatnonzero(lookup(self.kinds.among(types), self.kind[:end]) & self.live[:end])

    def bytes_by(self, groups: Array, count: int) -> Array:
        """The bytes in each of `count` groups, given that of each node. Static closures take none."""
        sizes, sums = (
            self.kinds.size.astype(np.int64),
            totals(groups[self.sized_nodes], self.tail_bytes, count),
        )
        for part in slices(self.heap_end):
            np.add.at(sums, groups[part], sizes.take(self.kind[part]))
        return sums

    def sizes_of(self, nodes: Array) -> Array:
        kind = self.kind[nodes]
        sizes: Array = self.kinds.size[kind].astype(np.int64)
        special = np.flatnonzero(self.kinds.special[kind] | (nodes >= len(self.locator.scanned)))
        index = self.sized_nodes.searchsorted(nodes[special], "right") - 1
        sizes[special] += np.where(self.sized_nodes[index] == nodes[special], self.tail_bytes[index], 0)
        sizes[nodes >= self.heap_end] = 0
        return sizes

    def size(self, node: int) -> int:
        return int(self.sizes_of(np.array([node]))[0])

    @cached_property
    def looks_intact(self) -> bool:
        """Whether everything live could be read. If not, `verify` tells damage from a change half made."""
        holders = self.holders(self.broken_edges[~self.is_reserve(self.broken_edges)])
        return not (self.root in holders or self.live[holders].any() or self.live[list(self.malformed)].any())
