"""The way from an address that a user typed to a value, and reasons to distrust what lies there."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from ..blocks import Blocks
from ..closure_types import CONSTRUCTORS, ClosureType
from ..errors import DamageError, InspectError

if TYPE_CHECKING:
    from ..closure_decode import Closure
    from ..program import Program

# The low bits of a static closure's link say which major collection last reached it (rts/sm/Storage.h).
_STATIC_BITS = 3
_ALTERNATING_FLAGS = (1, 2)


class Step(NamedTuple):
    kind: str  # "forwarded", or the type of an indirection
    source: int
    target: int


class Route(NamedTuple):
    steps: list[Step]
    closure: Closure
    caveats: list[str]


def follow(program: Program, pointer: int) -> Route:
    """Raises InspectError unless the pointer leads to a closure."""
    closures = program.closures
    _check_start(program, pointer)
    first = closures.at(pointer)
    caveats = _caf_caveats(program, first) if first.type == ClosureType.IND_STATIC else []
    value, steps = closures.value_at(pointer), []
    while True:
        address, closure = pointer & ~closures.tag_mask, closures.at(pointer)
        if closure.address != address:
            steps.append(Step("forwarded", address, closure.address))
        if closure.address == value.address:
            return Route(steps, value, caveats + _value_caveats(program, pointer, value))
        pointer = closure["indirectee"]
        steps.append(Step(closure.type.name, closure.address, pointer & ~closures.tag_mask))


def _check_start(program: Program, pointer: int) -> None:
    """Name the things that are most often taken for closures."""
    closures, address = program.closures, pointer & ~program.closures.tag_mask
    if program.tables.find(pointer):
        raise InspectError(f"{pointer:#x} is an info pointer, not a closure; try `ghc info {pointer:#x}`")
    word = program.memory.word(address) if address else 0
    if not word or program.tables.find(word):
        return
    try:
        target = closures.at(word)
    except DamageError:
        return
    # A field that holds a pointer with tag 1 looks just like a forwarded header.
    in_heap = not any(map(program.runtime.images.at, (address, target.address)))
    if not (word & closures.tag_mask == 1 and in_heap and _is_collecting(program)):
        raise InspectError(
            f"{address:#x} is not a closure, but holds a pointer to one; try `ghc closure {word:#x}`"
        )


def _is_collecting(program: Program) -> bool:
    """Whether a generation has set its blocks or its threads aside, as it does while it is collected."""
    field = program.runtime.field
    with suppress(InspectError):
        for generation in program.runtime.generations:
            threads = field(generation, "generation.old_threads")
            if field(generation, "generation.old_blocks") or not program.runtime.images.at(threads):
                return True
    return False


def _is_freed(program: Program, address: int) -> bool:
    block = None if program.runtime.images.at(address) else program.shared(Blocks).at(address)
    return block is not None and block.is_free


def _caf_caveats(program: Program, caf: Closure) -> list[str]:
    """The collector frees the value of a CAF that no code can reach, and leaves the CAF pointing at it."""
    runtime = program.runtime
    try:
        if not runtime.field(runtime.generations[-1], "generation.collections"):
            return []
    except InspectError:
        return []
    flag, current = caf["static_link"] & _STATIC_BITS, runtime.variable("static_flag")
    if flag == _STATIC_BITS:  # The runtime was told to keep it.
        return []
    missed = flag in _ALTERNATING_FLAGS and current and flag != program.memory.integer(current, 4)
    if (missed and not _is_collecting(program)) or _is_freed(program, caf["indirectee"]):
        raise InspectError(
            f"the CAF at {caf.address:#x} was evaluated, but its value has since been garbage collected"
        )
    return ["a CAF that the program no longer uses may point at memory that has been reused"]


def _value_caveats(program: Program, pointer: int, value: Closure) -> list[str]:
    caveats = []
    mask = program.closures.tag_mask
    if value.type in CONSTRUCTORS and pointer & mask not in (0, min(value.table.srt_or_tag + 1, mask)):
        caveats.append(f"the tag of {pointer:#x} is not this constructor's")
    if _is_freed(program, value.address):
        caveats.append(f"{value.address:#x} is in a free block, so this is only what it held once")
    return caveats
