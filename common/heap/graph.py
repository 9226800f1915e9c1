"""The heap as a graph in a few flat arrays, and the part of it that is live."""

from __future__ import annotations

from array import array
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..binary.closure_types import INDIRECTIONS, ClosureType
from .arrays import indices_of, lookup, marked, ranges, slices, totals
from .roots import Root, RootKind
from .search import Search

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from .arrays import Array
    from .joins import ShortestPaths
    from .kinds import Kinds
    from .locator import Locator
    from .roots import HeapRoots
    from .space import Space

_MAX_INDIRECTIONS = 64
_BLACK_HOLE_OWNERS = (ClosureType.TSO, ClosureType.BLOCKING_QUEUE)


@dataclass(frozen=True, eq=False)
class Graph:
    """Made by `graph_of`, and never changed.

    Node 0 is where pointers to no object lead. The heap's objects follow in address order, garbage too, then
    the static closures, and last `root`. Node n has the edges `starts[n]` to `starts[n + 1]`.
    """

    _space: Space
    _locator: Locator
    _poll: Callable[[], None]  # raises KeyboardInterrupt
    kinds: Kinds
    roots: HeapRoots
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

    # Nodes and addresses

    def nodes_at(self, pointers: Array) -> Array:
        return self._locator.nodes_at(pointers)

    def node_at(self, pointer: int) -> int:
        return int(self.nodes_at(np.array([pointer], np.uint64))[0])

    def nodes_around(self, pointers: Array) -> Array:
        """The live objects of the heap that these point into."""
        positions = self._space.positions(pointers)
        live = np.concatenate([[0], indices_of(self.live[: len(self._locator.scanned)])])
        nodes: Array = live[live.searchsorted(self._locator.last_before(positions), "right") - 1]
        around: Array = nodes[(positions - self.positions[nodes]) * self._space.word < self.sizes_of(nodes)]
        return around

    def live_in(self, blocks: Array) -> Array:
        """The live nodes that start in some blocks."""
        first, last = (self._locator.last_before((blocks + n) * self._space.block_words - 1) for n in (0, 1))
        nodes = ranges(first + 1, last - first)
        return nodes.compress(self.live[nodes])

    def addresses(self, nodes: Array) -> Array:
        is_static = nodes >= self.heap_end
        addresses = self._space.addresses(self.positions[np.where(is_static, 0, nodes)])
        addresses[is_static] = self._locator.statics[nodes[is_static] - self.heap_end]
        return addresses

    def address(self, node: int) -> int:
        return int(self.addresses(np.array([node]))[0])

    def field(self, nodes: Array, name: str) -> Array:
        """A field, such as "StgTSO.id", of some objects of the heap."""
        return self._space.field(self.positions[nodes], name)

    def type(self, node: int) -> int:
        return int(self.kinds.type[self.kind[node]])

    # Edges

    def successors(self, node: int) -> Array:
        return self.targets[self.starts[node] : self.starts[node + 1]]

    def holders(self, edges: Array) -> Array:
        holders: Array = self.starts.searchsorted(edges.astype(self.starts.dtype), "right") - 1
        return holders

    def holder(self, edge: int) -> int:
        return int(self.holders(np.array([edge]))[0])

    def past_indirections(self, nodes: Array) -> Array:
        """Replaces each node by its value. A black hole that is still being evaluated is kept."""
        is_indirect, is_owner = self.kinds.among(INDIRECTIONS), self.kinds.among(_BLACK_HOLE_OWNERS)
        at = np.flatnonzero(lookup(is_indirect, lookup(self.kind, nodes)))
        for _ in range(_MAX_INDIRECTIONS):
            if not len(at):
                break
            following = self.targets[self.starts[nodes[at] + 1] - 1]
            is_done = ~is_owner[self.kind[following]]
            nodes[at[is_done]] = following[is_done]
            at = at[is_done & is_indirect[self.kind[following]]]
        return nodes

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

    def destination(self, edge: int) -> int:
        """The pointer behind an edge, without its tag."""
        if node := int(self.targets[edge]):
            return self.address(node)
        return int(self.broken_addresses[np.searchsorted(self.broken_edges, edge)])

    # Roots, and what they reach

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

    def _search_from_roots(self, *, with_paths: bool) -> Search:
        roots = self.successors(self.root)
        search = Search(self.starts, self.targets, roots, self._poll, with_paths=with_paths)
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
        if not 0 < node < len(self._locator.scanned):
            return False
        first = max(1, node - self._space.block_words)
        before = np.flatnonzero(search.reached(slice(first, node)))[-1:] + first
        distance = (self.positions[node] - self.positions[before]) * self._space.word
        return bool(np.any(distance < self.sizes_of(before)))

    def surely_live(self) -> Array:
        """By node: whether it is live without the reserve."""
        nodes = self.successors(self.root)[: self.roots.exact_count]
        search = Search(self.starts, self.targets, nodes, self._poll, with_paths=False)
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

    def path_to(self, node: int) -> Array:
        """A shortest path down to a live node from what a root points at."""
        above, root = self.parents.data, self.root
        path = array("i")
        add = path.append
        while node != root:
            add(node)
            node = above[node]
        return np.frombuffer(path, np.int32)[::-1]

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

    def live_of(self, kinds: Array | list[int], *, with_statics: bool = False) -> Array:
        """The live nodes that have one of these kinds."""
        end = self.root if with_statics else self.heap_end
        matches = lookup(marked(np.array(kinds, np.int32), len(self.kinds)), self.kind[:end])
        matches &= self.live[:end]
        return indices_of(matches)

    def live_among(self, types: Iterable[ClosureType]) -> Array:
        """The live nodes of the heap that have one of these types."""
        return self.live_of(np.flatnonzero(self.kinds.among(types)))

    @cached_property
    def looks_intact(self) -> bool:
        """Whether everything live could be read. If not, `verify` tells damage from a change half made."""
        holders = self.holders(self.broken_edges[~self.is_reserve(self.broken_edges)])
        return not (self.root in holders or self.live[holders].any() or self.live[list(self.malformed)].any())

    # Sizes

    def bytes_by(self, groups: Array, count: int) -> Array:
        """The bytes in each of `count` groups, given that of each node. Static closures take none."""
        sizes = self.kinds.size.astype(np.int64)
        sums = totals(groups[self.sized_nodes], self.tail_bytes, count)
        for part in slices(self.heap_end):
            np.add.at(sums, groups[part], sizes.take(self.kind[part]))
        return sums

    def sizes_of(self, nodes: Array) -> Array:
        kind = self.kind[nodes]
        sizes: Array = self.kinds.size[kind].astype(np.int64)
        special = np.flatnonzero(self.kinds.special[kind] | (nodes >= len(self._locator.scanned)))
        index = self.sized_nodes.searchsorted(nodes[special], "right") - 1
        sizes[special] += np.where(self.sized_nodes[index] == nodes[special], self.tail_bytes[index], 0)
        sizes[nodes >= self.heap_end] = 0
        return sizes

    def size(self, node: int) -> int:
        return int(self.sizes_of(np.array([node]))[0])
