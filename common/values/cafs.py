"""Whether an evaluated CAF still has its value.

A major collection frees the value of a CAF that no code can reach, and leaves the CAF pointing at the spot.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..rts.blocks import Blocks

if TYPE_CHECKING:
    from ..closure_decode import Closure
    from ..stop import Stop

# Major collections mark the link of each static closure they reach with 1 and 2 in turn (rts/sm/Storage.h).
_MARK_BITS = 3
_KEPT_FOR_EVER = 3


def keeps_its_value(stop: Stop, caf: Closure) -> bool:
    """False if it may have lost it. The last resort reads the whole heap."""
    runtime = stop.runtime
    collections = runtime.field(runtime.generations[-1], "generation.collections")
    mark = caf["static_link"] & _MARK_BITS
    # From the third collection on, a mark may be left over from an earlier one.
    if not collections or mark in (collections, _KEPT_FOR_EVER):
        return True
    return _is_remembered(stop, caf) or _is_reachable(stop, caf)


def _is_remembered(stop: Stop, caf: Closure) -> bool:
    """A CAF is on a mutable list from its evaluation until its value is old, or the next major collection."""
    runtime, memory = stop.runtime, stop.memory
    oldest = (len(runtime.generations) - 1) * memory.word_size
    return any(
        caf.address
        in memory.machine.words(memory.view(block.start, (block.free or block.start) - block.start))
        for capability in runtime.capabilities
        for block in stop.shared(Blocks).chain(
            memory.word(runtime.field(capability, "Capability.mut_lists") + oldest)
        )
    )


def _is_reachable(stop: Stop, caf: Closure) -> bool:
    from ..heap.build import graph_of

    graph = graph_of(stop)
    return bool(graph.live[graph.node_at(caf.address)])
