"""What can be said of a bad pointer from its value."""

from __future__ import annotations

from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

from .. import log
from ..binary.closure_shapes import Tail
from ..binary.closure_types import ClosureType
from ..closure_decode import name_of
from ..errors import InspectError
from ..target.cpu.code import AccessKind
from .messages import libc_message
from .objects import describe, object_at, words_equal_to
from .places import HEAP_REGIONS, NULL_REACH, PlaceKind, locate

if TYPE_CHECKING:
    from ..cstack.process import Process
    from ..target.cpu.code import Access
    from ..target.machine import Machine
    from .crash import Crash

SEGV_ACCERR = 2
_SHORTEST_TEXT = 5
_HALF = 1 << 32
_MAX_RESTORED_MAPPING = 1 << 26  # a larger one holds too many addresses by chance
_RAN_OFF = "The address is in the page after readable memory, so the code may have run off a buffer's end."
_RELEASED = "The memory may have been freed or unmapped already, or the pointer was never valid."
_VERBS = {
    AccessKind.READ: "read",
    AccessKind.WRITE: "wrote to",
    AccessKind.EITHER: "accessed",
    AccessKind.JUMP: "jumped to",
    AccessKind.RETURN: "returned to",
}


class BadPointer(StrEnum):
    RETURN = "return"
    DATA = "data"
    NULL = "null"
    READ_ONLY = "read-only"
    MISALIGNED = "misaligned"
    BOUNDS = "bounds"
    TRUNCATED = "truncated"
    GARBAGE = "garbage"
    UNMAPPED = "unmapped"


class Trouble(NamedTuple):
    kind: str  # a BadPointer; for `failure`, or the signal
    words: str  # completes "The code ..."
    inferences: list[str]


def access_fact(process: Process, crash: Crash, access: Access) -> str:
    target = locate(process, access.address).text
    fact = f"The instruction {_VERBS[access.use]} {crash.word(access.address)}, which is {target}"
    if access.register and access.pointer != access.address:
        place = locate(process, access.pointer)
        detail = f", which is {place.text}" if process.memory.is_readable(access.pointer) else ""
        return f"{fact}; its base register, {access.register}, holds {crash.word(access.pointer)}{detail}."
    return f"{fact}."


def is_small(machine: Machine, value: int) -> bool:
    """Null, or a small number of either sign."""
    return (value + NULL_REACH) % (1 << 8 * machine.word_size) < 2 * NULL_REACH


def trouble(process: Process, crash: Crash, access: Access) -> Trouble:
    verb, pointer = _VERBS[access.use], access.pointer
    through = {AccessKind.WRITE: "wrote through", AccessKind.READ: "read through"}.get(access.use, "used")
    permissions = process.permissions(access.address)
    address, base = crash.word(access.address), crash.word(pointer)
    if access.use is AccessKind.RETURN:
        guess = "The return address was overwritten, as by an overrun of a local array."
        return Trouble(BadPointer.RETURN, f"{verb} {base}", [guess, *data_as_pointer(process, pointer)])
    if access.use is AccessKind.JUMP and "r" in permissions:
        return Trouble(BadPointer.DATA, f"{verb} {base}, which is not executable", [])
    if is_small(process.machine, access.address):
        what = "a null pointer" if pointer == 0 else f"the pointer {base}, which is next to null"
        return Trouble(BadPointer.NULL, f"{through} {what}", [])
    if "r" in permissions and "w" not in permissions and crash.fault.code == SEGV_ACCERR:
        guess = "String literals, constants and files mapped for reading cannot be written to."
        return Trouble(BadPointer.READ_ONLY, f"wrote to read-only memory at {address}", [guess])
    if "r" in permissions and access.address % 16:
        guess = "The memory is there, so the instruction probably needs an address that is a multiple of 16."
        return Trouble(BadPointer.MISALIGNED, f"{verb} the misaligned address {address}", [guess])
    if overrun := _overrun_array(process, access, crash.registers):
        return Trouble(BadPointer.BOUNDS, f"{verb} {address}, probably far outside an array", [overrun])
    if cut := truncation(process, pointer):
        words = f"{through} {base}, which looks like a pointer cut to 32 bits"
        return Trouble(BadPointer.TRUNCATED, words, cut)
    if garbage := data_as_pointer(process, pointer):
        words = f"{through} {base}, which looks like data and not like a pointer"
        return Trouble(BadPointer.GARBAGE, words, garbage)
    is_past_end = process.memory.is_readable(access.address - NULL_REACH // 16)
    guess = _finalized(process, pointer) or (_RAN_OFF if is_past_end else _RELEASED)
    state = "inaccessible" if process.memory.mapping_at(access.address) else "not mapped"
    return Trouble(BadPointer.UNMAPPED, f"{verb} {address}, which is {state}", [guess])


def failure(process: Process, crash: Crash) -> Trouble:
    """As `trouble`, for code that may have aborted instead."""
    if crash.access:
        return trouble(process, crash, crash.access)
    message, signal = libc_message(process), crash.fault.signal
    return Trouble(signal, f'aborted with "{message}"' if message else f"ended in {signal}", [])


def truncation(process: Process, pointer: int) -> list[str]:
    """Why a pointer looks like the lower half of an address, if it does."""
    memory, shown = process.memory, process.privacy.word
    if memory.word_size < 8 or is_small(process.machine, pointer) or memory.is_readable(pointer):
        return []
    low, extended = pointer % _HALF, pointer >> 31 == 2 * _HALF - 1
    originals = [
        address
        for mapping in process.memory.mappings
        if mapping.start >= _HALF and "r" in mapping.permissions
        if (address := mapping.start + (low - mapping.start) % _HALF) < mapping.end
        if mapping.end - mapping.start < _MAX_RESTORED_MAPPING and _could_be_meant(process, address)
    ]
    found = []
    if extended:
        found.append(
            f"{shown(pointer)} is the 32-bit value {shown(low, pointer)}, sign-extended: "
            "an address was probably truncated by a cast to int, or by a relocation that overflowed."
        )
    if originals and (extended or pointer == low):
        found.append(
            f"The pointer may be the lower 32 bits of {shown(originals[0], pointer)}, "
            f"which is {locate(process, originals[0]).text}."
        )
    return found


def _could_be_meant(process: Process, address: int) -> bool:
    """The heap starts at a multiple of 4 GiB, so any smallish number is half of some address in it."""
    place = locate(process, address)
    is_buffer = place.closure is not None and place.closure.type == ClosureType.ARR_WORDS
    return is_buffer or place.kind not in (*HEAP_REGIONS, PlaceKind.BLOCK_DESCRIPTOR)


def data_as_pointer(process: Process, word: int) -> list[str]:
    """Why a word looks like data that was written over a pointer, if it does."""
    data, shown = process.machine.pack(word), process.privacy.word(word)
    text = data.rstrip(b"\0")
    if len(text) >= min(_SHORTEST_TEXT, len(data)) and all(32 <= byte < 127 for byte in text):
        quoted = f' ("{text.decode()}")' if process.privacy.values else ""
        return [f"The bytes of {shown} are printable{quoted}: probably text or padding."]
    if word and len(set(data)) == 1:
        return [f"All the bytes of {shown} are equal, as memset or a poisoning free leaves them."]
    return []


def _overrun_array(process: Process, access: Access, registers: dict[str, int]) -> str | None:
    """A base in an array or, where the code has added the index already, an array that is at hand."""
    stop = process.stop
    if stop is None or locate(process, access.address).kind not in HEAP_REGIONS:
        return None
    header = 2 * stop.runtime.word_size
    for value in (access.pointer, *registers.values()):
        closure = stop.closures.find(value) or stop.closures.find(value - header)
        if closure and closure.shape.tail in (Tail.BYTES, Tail.POINTERS):
            return (
                f"A register points to {describe(stop, closure)}; the address is at byte "
                f"{access.address - closure.tail_address:,} of it, so an index is probably out of bounds."
            )
    return None


def _finalized(process: Process, pointer: int) -> str | None:
    """The record of a C finalizer lingers in the heap after it has run."""
    stop = process.stop
    if stop is None or process.memory.mapping_at(pointer):
        return None
    with log.skipping("the search for finalizers", InspectError):
        holders = (object_at(stop, slot) for slot in words_equal_to(stop, pointer))
        for _, _, holder in filter(None, holders):
            if name_of(holder) == "C_FINALIZER_LIST":
                function = stop.runtime.field(holder.address, "StgCFinalizerList.fptr")
                return (
                    f"The C finalizer {process.code_title(function)} was attached to "
                    f"{process.privacy.word(pointer)}, and has probably run: "
                    "the pointer outlived its ForeignPtr."
                )
    return None
