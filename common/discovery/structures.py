"""Whether an address holds one of the runtime's C structures, judged by its contents alone."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, TypeVar

from ..binary.closure_types import ClosureType
from ..errors import DamageError

if TYPE_CHECKING:
    from collections.abc import Callable

    from .reader import Reader

R = TypeVar("R", bound="Reader")

_MAX_GENERATIONS = 256
_MAX_CAPABILITIES = 4096


def holds(test: Callable[[R, int], object], runtime: R, address: int) -> bool:
    """The verdict of a test, for which unreadable memory is a no."""
    try:
        return bool(test(runtime, address))
    except DamageError:
        return False


def generations_at(runtime: Reader, first: int) -> list[int]:
    """Generations are numbered, and each promotes to the next, except that the last promotes to itself."""
    stride = runtime.layout.sizes["generation"]
    with suppress(DamageError):
        for number in range(_MAX_GENERATIONS):
            generation = first + number * stride
            promotes_to = runtime.field(generation, "generation.to")
            if promotes_to - generation not in (0, stride):
                break
            if runtime.field(generation, "generation.no") != number:
                break
            if promotes_to == generation:
                return [first + index * stride for index in range(number + 1)]
    return []


def has_thread_lists(runtime: Reader, generation: int) -> bool:
    """The lists end in a static closure, so they are never null."""
    heads = (runtime.field(generation, f"generation.{name}") for name in ("threads", "old_threads"))
    return all(runtime.memory.is_readable(head) for head in heads)


def is_capability(runtime: Reader, address: int, number: int = 0) -> bool:
    try:
        return (
            runtime.field(address, "Capability.no") == number
            and runtime.memory.is_readable(runtime.field(address, "Capability.r.rNursery"))
            and all(
                runtime.is_code(runtime.field(address, f"Capability.f.{name}"))
                for name in ("stgGCEnter1", "stgGCFun")
            )
        )
    except DamageError:
        return False


def capabilities_at(runtime: Reader, table: int) -> list[int]:
    """The capabilities that an array of pointers lists, as far as they are numbered from 0."""
    found: list[int] = []
    with suppress(DamageError):
        while len(found) < _MAX_CAPABILITIES:
            capability = runtime.memory.word(table + len(found) * runtime.word_size)
            is_known = [capability] == runtime.build.capabilities[len(found) : len(found) + 1]
            if not is_known and not is_capability(runtime, capability, len(found)):
                break
            found.append(capability)
    return found


def is_task(runtime: Reader, address: int) -> bool:
    in_call = runtime.field(address, "Task.incall")
    return bool(in_call) and runtime.field(in_call, "InCall.task") == address


def type_offset(runtime: Reader, *, next_to_code: bool) -> int:
    """From an info pointer to the half-word that holds the closure type."""
    return runtime.word_size * (-1 if next_to_code else 4 if runtime.way.profiled else 2)


def type_of_info(runtime: Reader, info: int, *, next_to_code: bool) -> int:
    """Discovery needs this before any decoder exists."""
    offset = type_offset(runtime, next_to_code=next_to_code)
    return runtime.memory.integer(info + offset, runtime.word_size // 2)


def type_of_closure(runtime: Reader, pointer: int) -> int:
    """Of a closure, even one that the collector has forwarded, or of a frame; else 0."""
    info = runtime.memory.word(pointer & -runtime.word_size)
    if info & 1:
        info = runtime.memory.word(info - 1)
    if not runtime.is_code(info if runtime.tables_next_to_code else runtime.memory.word(info)):
        return 0
    return type_of_info(runtime, info, next_to_code=runtime.tables_next_to_code)


def has_type(runtime: Reader, pointer: int, kind: ClosureType) -> bool:
    try:
        return type_of_closure(runtime, pointer) == kind
    except DamageError:
        return False


def tables_are_next_to_code(runtime: Reader, capability: int) -> bool:
    """Each capability holds the info pointer of a black hole, so see on which side of it the type is."""
    info = runtime.field(capability, "Capability.f.stgEagerBlackholeInfo")
    apart = type_of_info(runtime, info, next_to_code=False) == ClosureType.BLACKHOLE
    return not (apart and runtime.is_code(runtime.memory.word(info)))
