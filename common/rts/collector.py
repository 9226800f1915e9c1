"""What the garbage collector is doing at a stop. The runtime has no flag for it, but each phase shows."""

from __future__ import annotations

from enum import Enum, auto
from typing import TYPE_CHECKING

from .. import log
from ..binary.block_rules import BlockRules
from ..errors import InspectError, TransientError

if TYPE_CHECKING:
    from ..discovery.runtime import Runtime


class Phase(Enum):
    NONE = auto()  # though the nonmoving collector may be marking beside the program
    COPYING = auto()  # Objects may be forwarded, or half copied.
    MARKING = auto()  # The same, while the oldest generation is marked in order to be compacted.
    COMPACTING = auto()  # Pointers are chained through headers, and nothing in the heap can be read.


def uses_nonmoving(runtime: Runtime) -> bool:
    """Only the nonmoving collector gives a capability a remembered set of updates."""
    return bool(runtime.field(runtime.capabilities[0], "Capability.upd_rem_set.queue.blocks"))


def mutators_stopped(runtime: Runtime) -> bool:
    return not any(runtime.field(each, "Capability.in_haskell") for each in runtime.capabilities)


def collector_phase(runtime: Runtime) -> Phase:
    with log.skipping("the collector's phase", InspectError):
        if not mutators_stopped(runtime):
            return Phase.NONE
        field, generations = runtime.field, runtime.generations
        # Each collected generation sets its threads aside until all that is live has been found.
        aside = (field(each, "generation.old_threads") for each in generations)
        tracing = any(head and not runtime.images.segment_at(head) for head in aside)
        compact, *busy = (
            field(generations[-1], f"generation.{name}") for name in ("compact", "old_blocks", "bitmap")
        )
        if compact == 1 and all(busy):
            return Phase.MARKING if tracing else Phase.COMPACTING
        if tracing or _has_blocks_aside(runtime) or _has_saved_mut_lists(runtime):
            return Phase.COPYING
    return Phase.NONE


def require_readable_heap(runtime: Runtime) -> None:
    if collector_phase(runtime) is Phase.COMPACTING:
        raise TransientError(
            "the compacting collector is in the middle of moving the heap, so no thread or value can be "
            "read; let the program run on, or take another core"
        )


def _has_blocks_aside(runtime: Runtime) -> bool:
    # The nonmoving collector leaves blocks on the oldest generation's lists while the program runs.
    moving = runtime.generations[:-1] if uses_nonmoving(runtime) else runtime.generations
    names = ("generation.old_blocks", "generation.scavenged_large_objects")
    return any(runtime.field(generation, name) for generation in moving for name in names)


def _has_saved_mut_lists(runtime: Runtime) -> bool:
    """Until the first minor collection these are whatever malloc left, so each must be a real block."""
    rules = BlockRules(runtime.layout)
    start, free = (runtime.layout.offset(f"bdescr.{name}") for name in ("start", "free"))
    for capability in runtime.capabilities:
        lists = runtime.field(capability, "Capability.saved_mut_lists")
        for descriptor in filter(None, runtime.memory.words(lists, len(runtime.generations))[1:]):
            is_block = runtime.memory.word_at(descriptor + start) == rules.block_of(descriptor)
            if is_block and runtime.memory.word_at(descriptor + free) != rules.free_mark:
                return True
    return False
