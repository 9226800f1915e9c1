"""What can be said of a bad pointer from its value."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from ..binary.closure_shapes import Tail
from ..binary.closure_types import ClosureType
from ..errors import InspectError
from .objects import closure_or_none, describe, mentions, object_at
from .places import NULL_REACH

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..stop import Stop
    from .access import Access
    from .scene import Scene

SEGV_ACCERR = 2
_SHORTEST_TEXT = 5
_HALF = 1 << 32
_MAX_RESTORED_MAPPING = 1 << 26  # a larger one holds too many addresses by chance
_VERBS = {
    "read": "read",
    "write": "wrote to",
    "use": "accessed",
    "jump": "jumped to",
    "return": "returned to",
}


class Trouble(NamedTuple):
    kind: str  # for signatures
    words: str  # completes "The code ..."
    inferences: list[str]


def access_fact(scene: Scene, access: Access) -> str:
    target = scene.locate(access.address).text
    fact = f"The instruction {_VERBS[access.verb]} {scene.word(access.address)}, which is {target}"
    if access.register and access.pointer != access.address:
        place = scene.locate(access.pointer)
        detail = f", which is {place.text}" if scene.process.memory.is_readable(access.pointer) else ""
        return f"{fact}; its base register, {access.register}, holds {scene.word(access.pointer)}{detail}."
    return f"{fact}."


def is_small(scene: Scene, value: int) -> bool:
    """Null, or a small number of either sign."""
    return (value + NULL_REACH) % (1 << 8 * scene.process.machine.word_size) < 2 * NULL_REACH


def trouble(scene: Scene, access: Access) -> Trouble:
    process, verb, pointer = scene.process, _VERBS[access.verb], access.pointer
    through = (
        "wrote through" if access.verb == "write" else "read through" if access.verb == "read" else "used"
    )
    permissions = process.permissions(access.address)
    address, base = scene.word(access.address), scene.word(pointer)
    if access.verb == "return":
        guess = "The return address was overwritten, as by an overrun of a local array."
        return Trouble("return", f"{verb} {base}", [guess, *data_as_pointer(scene, pointer)])
    if access.verb == "jump" and "r" in permissions:
        return Trouble("data", f"{verb} {base}, which is not executable", [])
    if is_small(scene, access.address):
        what = "a null pointer" if pointer == 0 else f"the pointer {base}, which is next to null"
        return Trouble("null", f"{through} {what}", [])
    if "r" in permissions and "w" not in permissions and scene.fault.code == SEGV_ACCERR:
        guess = "String literals, constants and files mapped for reading cannot be written to."
        return Trouble("read-only", f"wrote to read-only memory at {address}", [guess])
    if "r" in permissions and access.address % 16:
        guess = "The memory is there, so the instruction probably needs an address that is a multiple of 16."
        return Trouble("misaligned", f"{verb} the misaligned address {address}", [guess])
    if overruns := list(_overrun_arrays(scene, access)):
        return Trouble("bounds", f"{verb} {address}, probably far outside an array", overruns[:1])
    if cut := truncation(scene, pointer):
        return Trouble("truncated", f"{through} {base}, which looks like a pointer cut to 32 bits", cut)
    if garbage := data_as_pointer(scene, pointer):
        return Trouble(
            "garbage",
            f"{through} {base}, which looks like data and not like a pointer",
            garbage,
        )
    guesses = list(_finalized(scene, pointer))
    if not guesses and process.memory.is_readable(access.address - NULL_REACH // 16):
        guesses = [
            "The address is in the page after readable memory, so the code may have run off a buffer's end."
        ]
    guesses = guesses or [
        "The memory may have been freed or unmapped already, or the pointer was never valid."
    ]
    state = "inaccessible" if process.memory.mapping_at(access.address) else "not mapped"
    return Trouble("unmapped", f"{verb} {address}, which is {state}", guesses)


def truncation(scene: Scene, pointer: int) -> list[str]:
    """Why a pointer looks like the lower half of an address, if it does."""
    memory = scene.process.memory
    if memory.word_size < 8 or is_small(scene, pointer) or memory.is_readable(pointer):
        return []
    low, extended = pointer % _HALF, pointer >> 31 == 2 * _HALF - 1
    originals = [
        address
        for mapping in scene.process.memory.mappings
        if mapping.start >= _HALF and "r" in mapping.permissions
        if (address := mapping.start + (low - mapping.start) % _HALF) < mapping.end
        if mapping.end - mapping.start < _MAX_RESTORED_MAPPING and _could_be_meant(scene, address)
    ]
    found = []
    if extended:
        found.append(
            f"{scene.word(pointer)} is the 32-bit value {scene.word(low, pointer)}, sign-extended: "
            "an address was probably truncated by a cast to int, or by a relocation that overflowed."
        )
    if originals and (extended or pointer == low):
        found.append(
            f"The pointer may be the lower 32 bits of {scene.word(originals[0], pointer)}, "
            f"which is {scene.locate(originals[0]).text}."
        )
    return found


def _could_be_meant(scene: Scene, address: int) -> bool:
    """The heap starts at a multiple of 4 GiB, so any smallish number is half of some address in it."""
    place = scene.locate(address)
    is_buffer = place.closure is not None and place.closure.type == ClosureType.ARR_WORDS
    return is_buffer or not place.kind.startswith(("heap", "block"))


def data_as_pointer(scene: Scene, word: int) -> list[str]:
    """Why a word looks like data that was written over a pointer, if it does."""
    data = scene.process.machine.pack(word)
    text = data.rstrip(b"\0")
    if len(text) >= min(_SHORTEST_TEXT, len(data)) and all(32 <= byte < 127 for byte in text):
        quoted = f' ("{text.decode()}")' if scene.privacy.values else ""
        return [f"The bytes of {scene.word(word)} are printable{quoted}: probably text or padding."]
    if word and len(set(data)) == 1:
        return [f"All the bytes of {scene.word(word)} are equal, as memset or a poisoning free leaves them."]
    return []


def _overrun_arrays(scene: Scene, access: Access) -> Iterator[str]:
    """A base in an array or, where the code has added the index already, an array that is at hand."""
    stop = scene.stop
    if stop is None or not scene.locate(access.address).kind.startswith("heap"):
        return
    for value in (access.pointer, *scene.registers.values()):
        closure = closure_or_none(stop, value) or closure_or_none(stop, value - 2 * stop.runtime.word_size)
        if closure and closure.shape.tail in (Tail.BYTES, Tail.POINTERS):
            yield (
                f"A register points to {describe(stop, closure)}; the address is at byte "
                f"{access.address - closure.tail_address:,} of it, so an index is probably out of bounds."
            )


def _finalized(scene: Scene, pointer: int) -> Iterator[str]:
    """The record of a C finalizer lingers in the heap after it has run."""
    stop = scene.stop
    if stop and scene.process.memory.mapping_at(pointer) is None:
        with suppress(InspectError):
            if function := next(_finalizers_for(stop, pointer), None):
                yield (
                    f"The C finalizer {scene.process.code_title(function)} was attached to "
                    f"{scene.word(pointer)}, and has probably run: the pointer outlived its ForeignPtr."
                )


def _finalizers_for(stop: Stop, pointer: int) -> Iterator[int]:
    for slot in mentions(stop, pointer):
        located = object_at(stop, slot)
        constructor = located.closure.constructor if located else None
        if located and constructor and constructor.name == "C_FINALIZER_LIST":
            yield stop.runtime.field(located.closure.address, "StgCFinalizerList.fptr")
