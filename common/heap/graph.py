"""The heap as a graph in a few flat arrays, and the part of it that is live."""

from __future__ import annotations

from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..binary.closure_types import CONSTRUCTORS, ClosureType
from ..errors import DamageError, InspectError
from ..rts.running import running_threads
from .arrays import Column, Ranks, breadth_first, distinct, lookup, ranges, slices
from .kinds import Kinds
from .progress import progress
from .roots import Roots
from .scan import Scan
from .space import Space, Use

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from ..stop import Stop
    from .arrays import Array

_MAX_EDGES = (1 << 31) - 1  # scipy numbers them in 32 bits
_STATIC_TYPES = CONSTRUCTORS | {
    ClosureType[name] for name in ("FUN_STATIC", "THUNK_STATIC", "IND_STATIC", "WHITEHOLE", "ARR_WORDS")
}
_SCANNING = 0.8  # of the time that building takes


class Reach(NamedTuple):
    order: Array  # the nodes reached, from the root outwards
    parents: Array  # by node: the one before it on a shortest path; negative if there is none


class Root(NamedTuple):
    kind: str
    label: int
    place: int


class Graph:
    """Use `program.shared(Graph)`.

    Node 0 is where pointers to no object lead. The heap's objects follow in address order, garbage too, then
    the static closures, and last `root`. Node n has the edges `starts[n]` to `starts[n + 1]`.
    """

    def __init__(self, stop: Stop) -> None:
        self.stop = stop
        self.space = space = stop.shared(Space)
        self.kinds = Kinds(stop, space)
        self.running = running_threads(stop)
        self.live_stacks = {each.stack: each.settled_sp for each in self.running if each.settled_sp}
        scan = Scan(stop, space, self.kinds, self.live_stacks)
        with progress(stop, "reading the heap") as advance:
            groups = space.blocks.megablock_groups
            for number, group in enumerate(groups):
                advance(_SCANNING * number / len(groups))
                scan.add_megablocks(group)
            self._assemble(scan, advance)

    def _assemble(self, scan: Scan, advance: Callable[[float], None]) -> None:
        self._compacts = self._add_compacts(scan)
        self.positions, heap_kinds = scan.positions.take(), scan.kinds.take()
        self.heap_end = len(self.positions)  # the first static node
        self._scanned_end = self.heap_end - len(self._compacts)
        self.malformed = scan.malformed
        self.sized_nodes, self.tail_bytes = scan.sized_nodes.take(), scan.tail_bytes.take()
        roots = Roots(self.stop, self.space, self.kinds, self.positions, heap_kinds)
        roots.collect(self.running)
        self.caveats, self._root_sets = roots.caveats, roots.exact + roots.reserve
        pointers = np.concatenate([each.pointers for each in self._root_sets] or [np.zeros(0, np.uint64)])
        scan.encode(pointers)
        dependants = scan.encode(roots.dependants)
        self._add_statics(scan)
        self.root = self.heap_end + len(self.static_addresses)
        scan.add_edges(pointers)
        scan.degrees.extend([len(pointers), 0])
        scan.kinds.extend([0])
        self.kind = np.concatenate([heap_kinds, scan.kinds.take()])
        del heap_kinds
        self._link(scan, self.nodes_at(roots.keys), dependants)
        self._exact_end = len(self.targets) - sum(len(each.pointers) for each in roots.reserve)
        advance(0.9)
        self._resolve(scan)

    def _add_compacts(self, scan: Scan) -> dict[int, int]:
        """Like the collector, take a compact region for one object. The result is the node of each group."""
        space, runtime = self.space, self.stop.runtime
        nodes: dict[int, int] = {}
        self.compact_of_block = np.zeros(len(space.use) + 1, np.int32)
        for head in distinct(space.head[space.flagged("BF_COMPACT")]).tolist():
            try:
                owner = runtime.field(space.address(head * space.block_words), "StgCompactNFDataBlock.owner")
                region = self.stop.closures.expect(owner, ClosureType.COMPACT_NFDATA)
            except DamageError:
                continue
            if owner not in nodes:
                nodes[owner], kind = len(scan.kinds), self.kinds.of_info(region.table.address)
                scan.positions.extend([space.position(owner)])
                scan.kinds.extend([kind])
                scan.degrees.extend([0])
                scan.sized_nodes.extend([nodes[owner]])
                scan.tail_bytes.extend([min(region["totalW"], space.words) * space.word - region.size])
            self.compact_of_block[head : space.end[head] // space.block_words] = nodes[owner]
        return nodes

    def _add_statics(self, scan: Scan) -> None:
        """Decode each closure outside the heap that something points to, and so on from those."""
        kinds, space = self.kinds, self.space
        is_static, found = np.isin(np.arange(256), list(_STATIC_TYPES)), Column(np.uint64)
        done = 0
        while done < len(scan.outside):
            self.stop.backend.poll_interrupt()
            addresses = np.array([*islice(reversed(scan.outside), len(scan.outside) - done)][::-1], np.uint64)
            done = len(scan.outside)
            addresses = addresses[space.in_images(addresses, "r")]
            kind = kinds.of_headers(space.words_at(addresses))
            kept = is_static[kinds.type[kind]]
            addresses, kind = addresses[kept], kind[kept]
            counts = np.where(kinds.type[kind] == ClosureType.CONSTR_NOCAF, 0, kinds.count[kind])
            fields = ranges((addresses // np.uint64(space.word)).view(np.int64) + kinds.first[kind], counts)
            with_srt = np.flatnonzero(kinds.srt[kind])
            pointers = space.words_at(fields * space.word)
            scan.add_edges(np.insert(pointers, np.cumsum(counts)[with_srt], kinds.srt[kind[with_srt]]))
            counts[with_srt] += 1
            scan.kinds.extend(kind)
            scan.degrees.extend(counts)
            found.extend(addresses)
        self.static_addresses = found.take()
        order = np.argsort(self.static_addresses)
        known = np.append(np.uint64(0), self.static_addresses[order])
        self._statics = known, np.append(0, order + self.heap_end)

    def _static_nodes(self, addresses: Array) -> Array:
        known, nodes = self._statics
        index = np.searchsorted(known, addresses, "right") - 1
        return np.where(known[index] == addresses, nodes[index], 0)

    def _link(self, scan: Scan, keys: Array, dependants: Array) -> None:
        """Lay out the edges, with one from each weak pointer's key to its value and its finalizer."""
        degrees = scan.degrees.take()
        if len(scan.codes) + len(keys) > _MAX_EDGES:
            raise InspectError(f"the heap holds more than {_MAX_EDGES:,} pointers, which is the limit")
        order = np.argsort(keys, kind="stable")[np.count_nonzero(keys == 0) :]
        keys, dependants = keys[order], dependants[order]
        np.add.at(degrees, keys, 1)
        self.starts = np.zeros(len(degrees), np.int32)
        np.cumsum(degrees[:-1], out=self.starts[1:])
        del degrees
        # Each goes before its key's own edges.
        earlier = np.searchsorted(keys, keys)
        self.weak_edges = self.starts[keys] + np.arange(len(keys)) - earlier
        self.targets = np.insert(scan.codes.take(), self.starts[keys] - earlier, dependants)
        self.tags = np.insert(scan.tags.take(), self.starts[keys] - earlier, 0)

    def _resolve(self, scan: Scan) -> None:
        """Turn codes into nodes."""
        space, codes = self.space, self.targets
        outside = np.fromiter(scan.outside, np.uint64, len(scan.outside))
        node_of_code = Ranks(space.words + len(outside))
        node_of_code.add(self.positions[: self._scanned_end], 0)
        node_of_code.add(np.flatnonzero(self._static_nodes(outside)) + space.words, self.heap_end)
        self.targets = codes if codes.dtype == np.int32 else np.empty(len(codes), np.int32)
        missed_edges, missed_codes = Column(np.int64), Column(np.int64)
        for part in slices(len(codes)):
            nodes = node_of_code.of(codes[part])
            if not nodes.all():
                missed = np.flatnonzero(nodes == 0)
                missed_edges.extend(missed + part.start)
                missed_codes.extend(codes[part][missed])
            self.targets[part] = nodes
        del node_of_code
        edges, codes = missed_edges.take(), missed_codes.take()
        inside = codes < space.words
        addresses = space.addresses(codes)
        addresses[~inside] = outside[codes[~inside] - space.words]
        self.targets[edges] = nodes = self.nodes_at(addresses)
        self.broken_edges, self.broken_addresses = edges[nodes == 0], addresses[nodes == 0]
        self.forwarded_edges = edges[(nodes > 0) & (nodes < self._scanned_end)]

    def nodes_at(self, pointers: Array) -> Array:
        """The node that each pointer leads to, or 0. Forwarding pointers are followed."""
        space = self.space
        positions = space.positions(pointers)
        nodes: Array = self._scanned_at(positions) + self.compact_of_block[positions // space.block_words]
        outside = positions == space.words
        untagged = pointers[outside] & ~np.uint64(space.word - 1)
        nodes[outside] = self._static_nodes(untagged)
        missed = np.flatnonzero((nodes == 0) & ~outside)
        missed = missed[space.use[positions[missed] // space.block_words] == Use.USED]
        missed = missed[~self._evacuated[positions[missed] // space.block_words]]
        headers = space.gather(positions[missed])
        moved = headers & np.uint64(space.word - 1) == 1
        nodes[missed[moved]] = self._scanned_at(space.positions(headers[moved]))
        return nodes

    @cached_property
    def _evacuated(self) -> Array:
        """By block: whether it is to-space, or outside the current collection. Nothing there is forwarded."""
        return self.space.flagged("BF_EVACUATED")

    def _scanned_at(self, positions: Array) -> Array:
        scanned = self.positions[: self._scanned_end]
        nodes = np.searchsorted(scanned, positions.astype(scanned.dtype), "right") - 1
        return np.where(scanned[nodes] == positions, nodes, 0)

    def scanned_in(self, blocks: Array) -> Array:
        """The nodes that start in some blocks."""
        scanned, words = self.positions[: self._scanned_end], self.space.block_words
        first, last = (scanned.searchsorted(((blocks + n) * words).astype(scanned.dtype)) for n in (0, 1))
        return ranges(first, last - first)

    def nodes_around(self, positions: Array) -> Array:
        """The live objects that these positions are in."""
        scanned = self.positions[: self._scanned_end]
        nodes = np.searchsorted(scanned, positions.astype(scanned.dtype), "right") - 1
        live = np.append(0, np.flatnonzero(self.live[: self._scanned_end]))
        nodes = live[np.searchsorted(live, nodes, "right") - 1]
        result: Array = nodes[(positions - scanned[nodes]) * self.space.word < self.sizes_of(nodes)]
        return result

    def node_at(self, pointer: int) -> int:
        return int(self.nodes_at(np.array([pointer], np.uint64))[0])

    def address(self, node: int) -> int:
        if node < self.heap_end:
            return self.space.address(int(self.positions[node]))
        return int(self.static_addresses[node - self.heap_end])

    def type(self, node: int) -> int:
        return int(self.kinds.type[self.kind[node]])

    def successors(self, node: int) -> Array:
        return self.targets[self.starts[node] : self.starts[node + 1]]

    def holders(self, edges: Array) -> Array:
        return np.searchsorted(self.starts, edges.astype(np.int32), "right") - 1

    def first_own_edge(self, node: int) -> int:
        """The edges before it are those that weak pointers give their key."""
        first, last = np.searchsorted(self.weak_edges, self.starts[node : node + 2])
        return int(self.starts[node] + last - first)

    def pointer(self, edge: int) -> int:
        """The value of the pointer behind an edge."""
        node, tag = int(self.targets[edge]), int(self.tags[edge])
        if node:
            return self.address(node) + tag
        index = int(np.searchsorted(self.broken_edges, edge))
        return int(self.broken_addresses[index]) + tag

    def root_of_edge(self, edge: int) -> Root:
        index = edge - int(self.starts[self.root])
        for kind, pointers, labels, places in self._root_sets:
            if index < len(pointers):
                return Root(kind, int(labels[index]), 0 if places is None else int(places[index]))
            index -= len(pointers)
        raise IndexError(edge)

    def roots_of_kind(self, kind: str) -> Array:
        sets = [each.pointers for each in self._root_sets if each.kind == kind]
        return self.nodes_at(np.concatenate([np.zeros(0, np.uint64), *sets]))

    def root_of(self, node: int) -> Root:
        """The first root that points straight to a node."""
        return self.root_of_edge(int(self.starts[self.root] + np.argmax(self.successors(self.root) == node)))

    def _search(self, end: int) -> Reach:
        self.stop.backend.poll_interrupt()
        try:
            self.starts[-1] = end
            return Reach(*breadth_first(self.starts, self.targets[:end], self.root))
        finally:
            self.starts[-1] = len(self.targets)

    @cached_property
    def exact(self) -> Reach:
        """What is reached without guessing at registers, and without the finalizers of dead keys."""
        return self._search(self._exact_end)

    def is_reserve(self, edges: Array) -> Array:
        """Whether edges are from a guess or from a dead key's finalizer."""
        return edges >= self._exact_end

    @cached_property
    def whole(self) -> Reach:
        """A search from the exact roots, and from those others that lead somewhere new."""
        reserve = self.targets[self._exact_end :]
        reserve[self.exact.parents[reserve] >= 0] = 0
        guesses = sum(len(each.pointers) for each in self._root_sets if each.kind == "registers")
        for index in range(len(reserve) - guesses, len(reserve)):
            reserve[index] *= not self._is_inside_another(int(reserve[index]))
        return self._search(len(self.targets)) if reserve.any() else self.exact

    def _is_inside_another(self, node: int) -> bool:
        """C code points into objects, where the parts not yet filled in may look like older objects."""
        if not 0 < node < self._scanned_end:
            return False
        first = max(1, node - self.space.block_words)
        before = np.flatnonzero(self.exact.parents[first:node] >= 0)[-1:] + first
        distance = (self.positions[node] - self.positions[before]) * self.space.word
        return bool(np.any(distance < self.sizes_of(before)))

    @cached_property
    def parents(self) -> Array:
        """By node: the one before it on a shortest path, from an exact root if there is one."""
        exact = self.exact.parents
        return exact if self.whole is self.exact else np.where(exact >= 0, exact, self.whole.parents)

    @cached_property
    def live(self) -> Array:
        """By node. Static closures may be live; node 0 and the root are not."""
        searched = "exact" in vars(self)
        live: Array = (self.whole if searched else self._search(len(self.targets))).parents >= 0
        live[0] = False
        return live

    @cached_property
    def live_kinds(self) -> Array:
        """By kind: whether a live object of the heap has it."""
        found = np.zeros(len(self.kinds), bool)
        for part in slices(self.heap_end):
            found[self.kind[part][self.live[part]]] = True
        return found

    def live_among(self, types: Iterable[ClosureType]) -> Array:
        """The live nodes of the heap that have one of these types."""
        end = self.heap_end
        return np.flatnonzero(lookup(self.kinds.among(types), self.kind[:end]) & self.live[:end])

    def sizes(self) -> Array:
        """By node, in bytes. Static closures take none of the heap."""
        sizes = lookup(self.kinds.size, self.kind)
        sizes[self.sized_nodes] += self.tail_bytes
        sizes[self.heap_end :] = 0
        return sizes

    def sizes_of(self, nodes: Array) -> Array:
        sizes: Array = self.kinds.size[self.kind[nodes]]
        sized, tails = self._tails
        index = np.searchsorted(sized, nodes, "right") - 1
        sizes += np.where(sized[index] == nodes, tails[index], 0)
        sizes[nodes >= self.heap_end] = 0
        return sizes

    def size(self, node: int) -> int:
        return int(self.sizes_of(np.array([node]))[0])

    @cached_property
    def _tails(self) -> tuple[Array, Array]:
        order = np.argsort(self.sized_nodes, kind="stable")
        return np.append(0, self.sized_nodes[order]), np.append(0, self.tail_bytes[order])

    @cached_property
    def looks_intact(self) -> bool:
        """Whether everything live could be read. If not, `verify` tells damage from a change half made."""
        holders = self.holders(self.broken_edges[~self.is_reserve(self.broken_edges)])
        return not (self.root in holders or self.live[holders].any() or self.live[list(self.malformed)].any())
