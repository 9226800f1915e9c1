"""What an address is."""

from __future__ import annotations

from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

from .. import log
from ..errors import InspectError
from ..rts.blocks import Blocks
from ..rts.leftovers import Emptied, emptied
from ..rts.stable_pointers import stable_entry_at
from .haskell_site import with_location
from .objects import Located, declared_name, describe, field_name, object_at

if TYPE_CHECKING:
    from ..closure_decode import Closure
    from ..cstack.process import Process
    from ..rts.blocks import Block
    from ..stop import Stop

NULL_REACH = 1 << 16  # Linux maps nothing below this
_ARENA_ALIGNMENT = 1 << 26  # of the heaps that glibc makes for threads
_ARENA_HEADER = 64


class PlaceKind(StrEnum):
    HEAP_FREE = "heap-free"
    HEAP_OBJECT = "heap-object"
    STATIC_CLOSURE = "static-closure"
    HEAP_BLOCK = "heap-block"
    BLOCK_DESCRIPTOR = "block-descriptor"
    HEAP_RESERVED = "heap-reserved"
    STABLE_POINTER_TABLE = "stable-pointer-table"
    INFO_TABLE = "info-table"
    HASKELL_CODE = "haskell-code"
    C_CODE = "c-code"
    STATIC_DATA = "static-data"
    MAPPED = "mapped"
    NULL = "null"
    UNMAPPED = "unmapped"
    C_STACK = "c-stack"
    MAPPED_FILE = "mapped-file"
    MALLOC = "malloc"


HEAP_REGIONS = (PlaceKind.HEAP_OBJECT, PlaceKind.HEAP_BLOCK, PlaceKind.HEAP_FREE, PlaceKind.HEAP_RESERVED)


class Place(NamedTuple):
    kind: PlaceKind
    text: str  # completes "The address is ..."
    closure: Closure | None = None


def locate(process: Process, address: int) -> Place:
    if process.stop:
        with log.skipping("the runtime's part in an address", InspectError):
            if place := _in_runtime(process.stop, address):
                return place
    return _in_image(process, address) or _in_mapping(process, address)


def block_words(block: Block) -> str:
    if block.is_free:
        return "a free block"
    traits = [flag for flag in ("pinned", "compact", "nonmoving") if flag in block.flags]
    noun = "large object" if "large" in block.flags and not traits else "block"
    return " ".join(["a", *traits, noun, f"of generation {block.generation}"])


def _in_runtime(stop: Stop, address: int) -> Place | None:
    blocks = stop.shared(Blocks)
    block = blocks.at(address)
    if block and block.is_free:
        return Place(PlaceKind.HEAP_FREE, "in a free block of the Haskell heap")
    located = object_at(stop, address)
    if block and emptied(stop.runtime, block, address) is Emptied.NURSERY:
        remains = f", in what was once {describe(stop, located.closure)}" if located else ""
        return Place(PlaceKind.HEAP_FREE, f"{Emptied.NURSERY.value}{remains}")
    if located:
        kind = PlaceKind.HEAP_OBJECT if block else PlaceKind.STATIC_CLOSURE
        region = block_words(block) if block else "static data"
        return Place(kind, f"{_part_of(stop, located, address)}, in {region}", located.closure)
    if block:
        text = f"in the Haskell heap, in {block_words(block)}, but in no intact object"
        return Place(PlaceKind.HEAP_BLOCK, text)
    if blocks.is_descriptor(address):
        return Place(PlaceKind.BLOCK_DESCRIPTOR, "among the block descriptors of the Haskell heap")
    if blocks.reserved and address in blocks.reserved:
        text = "in space that is reserved for the Haskell heap, but not in use"
        return Place(PlaceKind.HEAP_RESERVED, text)
    if (number := stable_entry_at(stop.runtime, address)) is not None:
        text = f"entry {number} of the runtime's table of stable pointers"
        return Place(PlaceKind.STABLE_POINTER_TABLE, text)
    if stop.names.is_haskell_code(address):
        name, table = stop.names.of_code(address), stop.tables.find(address)
        title = with_location(name.title(address), name.location)
        if table:
            return Place(PlaceKind.INFO_TABLE, f"the info pointer of {title}, a {table.type.name}")
        return Place(PlaceKind.HASKELL_CODE, f"in the Haskell code of {title}")
    return None


def _part_of(stop: Stop, located: Located, address: int) -> str:
    closure, offset, word = located.closure, address - located.start, stop.runtime.word_size
    whole = "the old copy of " * located.is_old_copy + describe(stop, closure)
    if offset < word:
        return whole
    if field := field_name(stop, closure, closure.address + offset - offset % word):
        return f"{field} of {whole}"
    label = closure.constructor and declared_name(stop, closure, closure.address + offset)
    return f"field {label} of {whole}" if label and not label.isdigit() else f"{offset:,} bytes into {whole}"


def _in_image(process: Process, address: int) -> Place | None:
    segment, symbol = process.images.segment_at(address), process.images.symbol_at(address)
    if segment is None:
        return None
    file = process.file_name(address)
    if "x" in segment.permissions and (process.function_at(address) or symbol):
        return Place(PlaceKind.C_CODE, f"in the C function {process.code_title(address)}, in {file}")
    what = "static data" if "w" in process.permissions(address) else "read-only memory"
    return Place(PlaceKind.STATIC_DATA, f"in {f'{symbol.name}, in ' if symbol else ''}the {what} of {file}")


def _in_mapping(process: Process, address: int) -> Place:
    mapping = process.memory.mapping_at(address)
    if mapping is None:
        if process.memory.is_readable(address):
            return Place(PlaceKind.MAPPED, "in mapped memory")
        if address < NULL_REACH:
            return Place(PlaceKind.NULL, "in the null page" if address else "null")
        if not process.code.is_address(address):
            return Place(PlaceKind.UNMAPPED, "outside the CPU's address space")
        return Place(PlaceKind.UNMAPPED, "not mapped")
    # A stack that has overflowed has its pointer just below it. Several stacks may share a mapping.
    stacks = [
        (abs(address - sp), thread)
        for thread, sp in process.stack_pointers.items()
        if "w" in mapping.permissions and mapping.start - NULL_REACH <= sp < mapping.end
    ]
    if stacks:
        return Place(PlaceKind.C_STACK, f"on the C stack of OS thread {min(stacks)[1]}")
    if mapping.path and not mapping.path.startswith("["):
        offset, file = address - mapping.start + mapping.offset, process.file_name(address)
        return Place(PlaceKind.MAPPED_FILE, f"at offset {offset:,} of the mapped file {file}")
    if mapping.path == "[heap]" or _is_malloc_arena(process, range(mapping.start, mapping.end)):
        return Place(PlaceKind.MALLOC, "in memory that malloc manages")
    access = {"": "an inaccessible", "r": "a read-only"}.get(mapping.permissions, "an anonymous")
    return Place(PlaceKind.MAPPED, f"in {access} mapping at {mapping.start:#x}")


def _is_malloc_arena(process: Process, extent: range) -> bool:
    """A core does not label the main arena, but the runtime's generations were allocated there."""
    owner = process.word_at(extent.start) or 0
    if extent.start % _ARENA_ALIGNMENT == 0 and 0 < owner % _ARENA_ALIGNMENT <= _ARENA_HEADER:
        return True
    with log.skipping("the runtime's part in an address", InspectError):
        return process.stop is not None and process.stop.runtime.generations[0] in extent
    return False
