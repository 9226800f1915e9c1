"""The way from an address that a user typed to a value, and reasons to distrust what lies there."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ..binary.closure_types import CONSTRUCTORS, ClosureType
from ..errors import InspectError
from ..rts.blocks import Blocks
from ..rts.collector import Phase, collector_phase, require_readable_heap
from ..rts.leftovers import emptied
from .cafs import keeps_its_value

if TYPE_CHECKING:
    from ..closure_decode import Closure
    from ..stop import Stop


class Hop(NamedTuple):
    kind: str  # "forwarded", or the type of an indirection
    source: int
    target: int


class Route(NamedTuple):
    hops: list[Hop]
    closure: Closure
    caveats: list[str]


def follow(stop: Stop, pointer: int) -> Route:
    """Raises InspectError unless the pointer leads to a closure."""
    closures = stop.closures
    require_readable_heap(stop.runtime)
    _check_start(stop, pointer)
    first = closures.at(pointer)
    # A mere alias has the same type as an evaluated CAF, but points to another static closure.
    if first.type == ClosureType.IND_STATIC and not stop.runtime.images.at(first["indirectee"]):
        _check_caf(stop, first)
    value, hops = closures.value_at(pointer), []
    while True:
        address, closure = pointer & ~closures.tag_mask, closures.at(pointer)
        if closure.address != address:
            hops.append(Hop("forwarded", address, closure.address))
        if closure.address == value.address:
            return Route(hops, value, _value_caveats(stop, pointer, value))
        pointer = closure["indirectee"]
        hops.append(Hop(closure.type.name, closure.address, pointer & ~closures.tag_mask))


def _check_start(stop: Stop, pointer: int) -> None:
    """Name the things that are most often taken for closures."""
    closures, address = stop.closures, pointer & ~stop.closures.tag_mask
    if stop.tables.find(pointer):
        raise InspectError(f"{pointer:#x} is an info pointer, not a closure; try `ghc info {pointer:#x}`")
    word = stop.memory.word(address) if address else 0
    if not word or stop.tables.find(word):
        return
    if (target := closures.find(word)) is None:
        return
    # A field that holds a pointer with tag 1 looks just like a forwarded header.
    if not (word & closures.tag_mask == 1 and _is_moving(stop, address, target.address)):
        raise InspectError(
            f"{address:#x} is not a closure, but holds a pointer to one; try `ghc closure {word:#x}`"
        )


def _is_moving(stop: Stop, source: int, target: int) -> bool:
    """Whether a collection is under way, with one address in its from-space and the other outside."""
    blocks = stop.shared(Blocks)
    old, new = blocks.at(source), blocks.at(target)
    if not old or not new or "evacuated" in old.flags or not new.flags & {"evacuated", "nonmoving"}:
        return False
    return collector_phase(stop.runtime) is not Phase.NONE


def _check_caf(stop: Stop, caf: Closure) -> None:
    if not keeps_its_value(stop, caf):
        raise InspectError(
            f"the program can no longer reach the CAF at {caf.address:#x}, so its value may have been "
            f"collected; `ghc closure {caf['indirectee']:#x}` shows whatever is there now"
        )


def _value_caveats(stop: Stop, pointer: int, value: Closure) -> list[str]:
    caveats = []
    mask = stop.closures.tag_mask
    if value.type in CONSTRUCTORS and pointer & mask not in (0, min(value.table.srt_or_tag + 1, mask)):
        caveats.append(f"the tag of {pointer:#x} is not this constructor's")
    block = None if stop.runtime.images.at(value.address) else stop.shared(Blocks).at(value.address)
    if block and (why := emptied(stop.runtime, block, value.address)):
        caveats.append(f"{value.address:#x} is {why.value}, so this is only what it held once")
    return caveats
