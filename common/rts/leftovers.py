"""Parts of the heap that the collector has emptied. What they held stays readable until it is overwritten."""

from __future__ import annotations

from enum import Enum
from typing import TYPE_CHECKING

from .. import log
from ..errors import DamageError
from .collector import Phase, collector_phase

if TYPE_CHECKING:
    from ..discovery.runtime import Runtime
    from .blocks import Block


class Emptied(Enum):
    FREE = "in a free block"
    NURSERY = "in a part of the nursery that the last collection emptied"
    TAIL = "past the last object of its block"


def nursery_descriptors(runtime: Runtime) -> tuple[list[int], set[int]]:
    """The blocks that compiled code is filling, and those after them, which it has yet to come to."""
    current: list[int] = []
    idle: set[int] = set()
    word, link = runtime.memory.word, runtime.layout.offset("bdescr.link")
    with log.skipping("the nurseries", DamageError):
        current += [runtime.field(each, "Capability.r.rCurrentNursery") for each in runtime.capabilities]
        for block in filter(None, current):
            while (block := word(block + link)) and block not in idle and block not in current:
                idle.add(block)
    return current, idle


def emptied(runtime: Runtime, block: Block, address: int) -> Emptied | None:
    """Why no live object can be at an address in a block."""
    if block.is_free:
        return Emptied.FREE
    if not block.flags:
        current, idle = nursery_descriptors(runtime)
        if block.descriptor in idle:
            return Emptied.NURSERY
        # Running code keeps the end of its block in a register.
        running = [runtime.field(each, "Capability.in_haskell") for each in runtime.capabilities]
        if (block.descriptor, 1) in zip(current, running):
            return None
    is_past = block.free is not None and address >= block.free and not block.flags & {"compact", "swept"}
    return Emptied.TAIL if is_past and collector_phase(runtime) is Phase.NONE else None
