"""The traces of a collection in the heap, and what the collector remembers between collections."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..rts.collector import Phase, collector_phase, mutators_stopped

if TYPE_CHECKING:
    from ..discovery.runtime import Runtime
    from .arrays import Array
    from .graph import Graph
    from .space import Space


def is_collecting(runtime: Runtime, space: Space, graph: Graph) -> bool:
    """Where the runtime's lists do not show it, the objects still may."""
    if collector_phase(runtime) is not Phase.NONE:
        return True
    is_forwarding = bool(graph.live[graph.holders(graph.forwarded_edges)].any())
    return mutators_stopped(runtime) and (is_forwarding or _is_scavenging(space, graph))


def _is_scavenging(space: Space, graph: Graph) -> bool:
    """Whether a block of to-space has an object at its scan pointer, which trails the copying."""
    to_space = space.flagged("evacuated") & ~space.flagged("large") & ~space.flagged("compact")
    heads = np.flatnonzero(to_space & ~space.segments & space.is_head)
    descriptors = space.positions(space.blocks.descriptor_of(space.addresses(heads * space.block_words)))
    pending = graph.nodes_at(space.field(descriptors, "bdescr.u.scan"))
    return bool(np.any(graph.live[pending] & (graph.positions[pending % graph.heap_end] < space.end[heads])))


def remembered(runtime: Runtime, space: Space) -> Array:
    """What is on the mutable lists: the old objects that a minor collection will look into."""
    entries = [np.zeros(0, np.uint64)]
    for capability in runtime.capabilities:
        lists = runtime.field(capability, "Capability.mut_lists")
        for descriptor in runtime.memory.words(lists, len(runtime.generations))[1:]:
            entries += [
                space.read(block.start, ((block.free or block.start) - block.start) // space.word)
                for block in space.blocks.chain(descriptor)
            ]
    return np.concatenate(entries)
