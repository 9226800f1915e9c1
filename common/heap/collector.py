"""The traces of a collection in the heap, and what the collector remembers between collections."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..rts.collector import Phase, collector_phase, mutators_stopped

if TYPE_CHECKING:
    from ..stop import Stop
    from .arrays import Array
    from .graph import Graph


def is_collecting(stop: Stop, graph: Graph) -> bool:
    """Where the runtime's lists do not show it, the objects still may."""
    if collector_phase(stop.runtime) is not Phase.NONE:
        return True
    is_forwarding = bool(graph.live[graph.holders(graph.forwarded_edges)].any())
    return mutators_stopped(stop.runtime) and (is_forwarding or _is_scavenging(graph))


def _is_scavenging(graph: Graph) -> bool:
    """Whether a block of to-space has an object at its scan pointer, which trails the copying."""
    space, blocks = graph.space, graph.space.blocks
    to_space = space.flagged("evacuated") & ~space.flagged("large") & ~space.flagged("compact")
    heads = np.flatnonzero(to_space & ~space.segments & (space.head == np.arange(len(space.head))))
    descriptors = space.positions(blocks.descriptor_of(space.addresses(heads * space.block_words)))
    pending = graph.nodes_at(space.field(descriptors, "bdescr.u.scan"))
    return bool(np.any(graph.live[pending] & (graph.positions[pending % graph.heap_end] < space.end[heads])))


def remembered(stop: Stop, graph: Graph) -> Array:
    """The nodes on the mutable lists: the old objects that a minor collection will look into."""
    space = graph.space
    entries = [np.zeros(0, np.uint64)]
    for capability in stop.runtime.capabilities:
        lists = stop.runtime.field(capability, "Capability.mut_lists")
        for descriptor in stop.memory.words(lists, len(space.generations))[1:]:
            entries += [
                space.read(block.start, ((block.free or block.start) - block.start) // space.word)
                for block in space.blocks.chain(descriptor)
            ]
    return graph.nodes_at(np.concatenate(entries))
