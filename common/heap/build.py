"""Reading the heap into a `Graph`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from .. import log
from ..binary.closure_types import ClosureType
from ..errors import DamageError, InspectError
from .arrays import Column, Ranks, distinct, slices
from .graph import Graph
from .kinds import Kinds
from .locator import Locator
from .progress import progress
from .roots import find_roots
from .scan import Scan
from .space import Space
from .statics import Statics, static_pointers

if TYPE_CHECKING:
    from ..stop import Stop
    from .arrays import Array

_MAX_EDGES = (1 << 31) - 1  # They are numbered in 32 bits.


def graph_of(stop: Stop) -> Graph:
    """The heap is read once for each stop."""
    return stop.shared(_read_graph)


def _read_graph(stop: Stop) -> Graph:
    space, kinds, statics = stop.shared(Space), Kinds(stop.binary, stop.memory), stop.binary.shared(Statics)
    scan = Scan(stop, space, kinds, statics.extents)
    with progress(stop, "reading the heap") as advance:
        groups = space.blocks.megablock_groups
        for number, group in enumerate(groups):
            advance(number / len(groups))
            scan.add_megablocks(group)
    scanned = len(scan.positions)
    compact_of_block = _add_compacts(stop, space, kinds, scan)
    positions = scan.positions.take()
    static_addresses, static_kinds = statics.at_stop(stop.memory, kinds)
    for degrees, pointers in static_pointers(stop.memory, kinds, static_addresses, static_kinds):
        scan.degrees.extend(degrees)
        scan.add_edges(pointers)
    scan.add_kinds(static_kinds)
    scan.add_kinds([0])
    kind = scan.kinds.take()
    locator = Locator(space, positions[:scanned], compact_of_block, static_addresses, len(positions))
    roots = find_roots(stop, kinds, positions, kind[: len(positions)])
    pointers = np.concatenate([each.pointers for each in roots.sets])
    scan.add_edges(pointers)
    scan.degrees.extend([len(pointers)])
    starts, codes, tags, weak_edges = _lay_out(scan, locator.nodes_at(roots.keys), roots.dependants)
    targets, missed, addresses = _resolve(scan, locator, codes)
    targets[missed] = nodes = locator.nodes_at(addresses)
    sized_nodes, tail_bytes = scan.sized_nodes.take(), scan.tail_bytes.take()
    order = np.argsort(sized_nodes, kind="stable")
    log.debug("the graph has %d objects, %d static closures, %d edges", scanned, len(static_kinds), len(tags))
    return Graph(
        space,
        locator,
        stop.backend.poll_interrupt,
        kinds,
        roots,
        positions,
        kind,
        starts,
        targets,
        tags,
        sized_nodes[order],
        tail_bytes[order],
        scan.malformed,
        weak_edges,
        missed[(nodes > 0) & (nodes < scanned)],
        missed[nodes == 0],
        addresses[nodes == 0],
    )


def _add_compacts(stop: Stop, space: Space, kinds: Kinds, scan: Scan) -> Array:
    """Like the collector, take a compact region for one object. The result is the node of each block."""
    nodes: dict[int, int] = {}
    node_of_block = np.zeros(len(space.use) + 1, np.int32)
    for head in distinct(space.head[space.flagged("compact")]).tolist():
        with log.skipping("a block of a compact region", DamageError):
            owner = stop.runtime.field(space.address(head * space.block_words), "StgCompactNFDataBlock.owner")
            region = stop.closures.expect(owner, ClosureType.COMPACT_NFDATA)
            if owner not in nodes:
                tail = min(region["totalW"], space.words) * space.word - region.size
                nodes[owner] = len(scan.kinds)
                scan.positions.extend([space.position(owner)])
                scan.add_kinds(kinds.of_headers(np.array([region.table.address], np.uint64)))
                scan.degrees.extend([0])
                scan.sized_nodes.extend([nodes[owner]])
                scan.tail_bytes.extend([tail])
            node_of_block[head : space.end[head] // space.block_words] = nodes[owner]
    return node_of_block


def _lay_out(scan: Scan, keys: Array, dependants: Array) -> tuple[Array, Array, Array, Array]:
    """Put an edge from each weak pointer's key to its value and its finalizer, before the key's own."""
    if len(scan.codes) + len(keys) > _MAX_EDGES:
        raise InspectError(f"the heap holds more than {_MAX_EDGES:,} pointers, which is the limit")
    order = np.argsort(keys, kind="stable")[np.count_nonzero(keys == 0) :]
    keys, dependants = keys[order], scan.encode(dependants[order])
    starts = scan.degrees.take()
    np.add.at(starts, keys + 1, 1)
    np.cumsum(starts, out=starts)
    earlier = np.searchsorted(keys, keys)
    places = starts[keys] - earlier
    codes, tags = scan.codes.take_with(places, dependants), scan.tags.take_with(places, 0)
    return starts, codes, tags, places + np.arange(len(keys))


def _resolve(scan: Scan, locator: Locator, codes: Array) -> tuple[Array, Array, Array]:
    """Turn codes into nodes. The rest of the result is the edges that lead to no header, and where to."""
    node_of_code = Ranks(locator.space.words + scan.data.words)
    node_of_code.add(locator.scanned, 0)
    node_of_code.add(scan.data.positions(locator.statics) + locator.space.words, locator.first_static)
    targets = codes if codes.dtype == np.int32 else np.empty(len(codes), np.int32)
    missed_edges, missed_codes = Column(np.int64), Column(np.int64)
    for part in slices(len(codes)):
        nodes = node_of_code.of(codes[part])
        if not nodes.all():
            missed = np.flatnonzero(nodes == 0)
            missed_edges.extend(missed + part.start)
            missed_codes.extend(codes[part][missed])
        targets[part] = nodes
    return targets, missed_edges.take(), scan.decode(missed_codes.take())
