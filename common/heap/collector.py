"""What the garbage collector was doing at the stop, and what it remembers between collections."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from ..binary.closure_types import ClosureType
from ..errors import DamageError

if TYPE_CHECKING:
    from ..stop import Stop
    from .arrays import Array
    from .graph import Graph

_BUSY_LISTS = ("old_blocks", "scavenged_large_objects")


def _mutators_stopped(stop: Stop) -> bool:
    runtime = stop.runtime
    return not any(runtime.field(each, "Capability.in_haskell") for each in runtime.capabilities)


def is_collecting(graph: Graph) -> bool:
    """The runtime has no flag for it, but each phase leaves something that is empty between collections."""
    stop, space = graph.stop, graph.space
    runtime = stop.runtime
    with suppress(DamageError):
        if not _mutators_stopped(stop):
            return False
        # The nonmoving collector keeps the oldest generation's lists while the program runs.
        moving = runtime.generations[:-1] if space.flagged("BF_NONMOVING").any() else runtime.generations
        for generation in moving:
            threads = runtime.field(generation, "generation.old_threads")
            if any(runtime.field(generation, f"generation.{name}") for name in _BUSY_LISTS) or (
                threads and stop.closures.at(threads).type == ClosureType.TSO
            ):
                return True
        for capability in runtime.capabilities:
            saved = runtime.field(capability, "Capability.saved_mut_lists")
            if any(
                _heads_blocks(graph, each) for each in stop.memory.words(saved, len(runtime.generations))[1:]
            ):
                return True
    return bool(graph.live[graph.holders(graph.forwarded_edges)].any()) or _is_scavenging(graph)


def _heads_blocks(graph: Graph, descriptor: int) -> bool:
    """Until the first minor collection, the saved lists are whatever malloc left."""
    with suppress(DamageError):
        return not graph.space.blocks.described_by(descriptor).is_free
    return False


def _is_scavenging(graph: Graph) -> bool:
    """Whether a block of to-space has an object at its scan pointer, which trails the copying."""
    space, blocks = graph.space, graph.space.blocks
    to_space = space.flagged("BF_EVACUATED") & ~space.flagged("BF_LARGE") & ~space.flagged("BF_COMPACT")
    heads = np.flatnonzero(to_space & ~space.segments & (space.head == np.arange(len(space.head))))
    starts = heads * space.block_words
    inside = starts % space.megablock_words
    descriptors = starts - inside + inside // space.block_words * blocks.descriptor_size // space.word
    pending = graph.nodes_at(space.field(descriptors, "bdescr.u.scan"))
    return bool(np.any(graph.live[pending] & (graph.positions[pending % graph.heap_end] < space.end[heads])))


def is_compacting(stop: Stop) -> bool:
    """The compacting collector chains pointers through headers, and then nothing can be decoded."""
    runtime = stop.runtime
    oldest = runtime.generations[-1]
    with suppress(DamageError):
        busy = all(
            runtime.field(oldest, f"generation.{name}") for name in ("compact", "old_blocks", "bitmap")
        )
        return busy and _mutators_stopped(stop)
    return False


def remembered(graph: Graph) -> Array:
    """The nodes on the mutable lists: the old objects that a minor collection will look into."""
    stop, space = graph.stop, graph.space
    entries = [np.zeros(0, np.uint64)]
    for capability in stop.runtime.capabilities:
        lists = stop.runtime.field(capability, "Capability.mut_lists")
        for descriptor in stop.memory.words(lists, len(space.generations))[1:]:
            entries += [
                space.read(block.start, ((block.free or block.start) - block.start) // space.word)
                for block in space.blocks.chain(descriptor)
            ]
    return graph.nodes_at(np.concatenate(entries))
