"""Heap objects found by address: which one covers a word, what lies before it, and which point at it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from .. import log
from ..binary.closure_shapes import Tail
from ..binary.closure_types import FUNCTIONS, INDIRECTIONS, THUNKS, ClosureType
from ..errors import DamageError
from ..rts.blocks import Blocks
from ..rts.cost_centres import ccs_of_closure, cost_centres
from ..stacks.frame_names import describe_frame
from .haskell_site import with_location

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..closure_decode import Closure
    from ..rts.blocks import Block
    from ..stop import Stop

_MAX_MATCHES = 256
_MAX_STATIC_BYTES = 4096  # how far before an address the static closure that covers it may start
_SHOWN_COST_CENTRES = 6


class Located(NamedTuple):
    """An object where it was found. If the collector has copied it since, `closure` is the copy."""

    start: int
    end: int
    closure: Closure

    @property
    def is_old_copy(self) -> bool:
        return self.closure.address != self.start


class Referrer(NamedTuple):
    holder: Closure
    field: str  # words for it, such as "field 1"


def heap_bytes(stop: Stop) -> int:
    return sum(group.end - group.start for group in stop.shared(Blocks).megablock_groups)


def objects_in(stop: Stop, block: Block, until: int) -> Iterator[Located]:
    """The objects that start at or before an address. Slop and damage are stepped over, word by word."""
    position, word = block.start, stop.runtime.word_size
    alone = "large" in block.flags and "pinned" not in block.flags
    in_step = True
    with log.skipping("the rest of a block", DamageError):
        while position <= until:
            header = stop.memory.word(position)
            closure = stop.closures.find(position) if header else None
            if closure and header % 2 and not in_step and not _is_old_copy(stop, position, closure):
                closure = None
            if closure and position + closure.size <= block.end:
                yield Located(position, position + closure.size, closure)
                position, in_step = position + closure.size, closure.type not in INDIRECTIONS
            else:
                position, in_step = position + word, False
            if alone:
                return


def _is_old_copy(stop: Stop, address: int, copy: Closure) -> bool:
    """Among stray words a tagged pointer looks like a forwarding pointer, but what follows it differs."""
    for field in copy.fields():
        old = stop.memory.word(field.address - copy.address + address)
        moved = stop.closures.find(old) if field.is_pointer else None
        if old != field.value and not (moved and moved.address == field.value & ~stop.closures.tag_mask):
            return False
    return stop.shared(Blocks).at(copy.address) is not None


def object_at(stop: Stop, address: int) -> Located | None:
    """The heap object or static closure that covers an address."""
    block = stop.shared(Blocks).at(address)
    if block:
        return next((found for found in objects_in(stop, block, address) if address < found.end), None)
    segment, word = stop.runtime.images.segment_at(address), stop.runtime.word_size
    if segment is None or "x" in segment.permissions:
        return None
    aligned = address - address % word
    with log.skipping("the static closure at an address", DamageError):
        for start in range(aligned, max(segment.start, aligned - _MAX_STATIC_BYTES) - 1, -word):
            if stop.tables.find(stop.memory.word(start)):
                closure = stop.closures.at(start)
                end = start + closure.size
                return Located(start, end, closure) if address < end else None
    return None


def object_before(stop: Stop, address: int) -> Located | None:
    """The last intact object before an address, in its block or in the adjacent one."""
    blocks = stop.shared(Blocks)
    block = blocks.at(address)
    for candidate in (block, blocks.at(block.start - 1)) if block else ():
        found = list(objects_in(stop, candidate, min(address, candidate.end) - 1)) if candidate else []
        if found:
            return found[-1]
    return None


def words_equal_to(stop: Stop, value: int, tagged: bool = False) -> Iterator[int]:
    """The words of the heap that equal a value or, if `tagged`, do so but for their tags."""
    memory, mask = stop.memory, stop.closures.tag_mask if tagged else 0
    packed, little = memory.machine.pack(value), memory.machine.byte_order == "little"
    needle, skipped = (packed[1:], 1) if little else (packed[:-1], 0)
    # A pointer's upper bytes are mostly zero, like the heap, and would slow the search.
    skipped += len(needle) - len(needle.lstrip(b"\0"))
    needle, count = needle.strip(b"\0"), 0
    for group in stop.shared(Blocks).megablock_groups if needle else ():
        for base, piece in memory.pieces(group.start, group.end):
            data = bytes(piece)
            at = data.find(needle, skipped)
            while at >= 0:
                slot = base + at - skipped
                if slot % memory.word_size == 0 and memory.word(slot) & ~mask == value & ~mask:
                    yield slot
                    if (count := count + 1) == _MAX_MATCHES:
                        return
                at = data.find(needle, at + 1)


def referrers(stop: Stop, pointer: int) -> list[Referrer]:
    """The objects with a pointer field that holds an address. Those that the collector reached come first."""
    blocks = stop.shared(Blocks)
    found: dict[int, tuple[bool, Referrer]] = {}
    for slot in words_equal_to(stop, pointer, tagged=True):
        block = blocks.at(slot)
        located = object_at(stop, slot) if block and not block.is_free else None
        if block and located:
            holder = located.closure
            if field := field_name(stop, holder, slot - located.start + holder.address):
                unreached = not located.is_old_copy and "evacuated" not in block.flags
                found.setdefault(holder.address, (unreached, Referrer(holder, field)))
    return [referrer for _, referrer in sorted(found.values(), key=lambda pair: pair[0])]


def declared_name(stop: Stop, closure: Closure, address: int) -> str | None:
    """Of the fixed field that covers an address. Most verdicts need no types, which are slow to import."""
    from ..values import fields

    return fields.field_name(stop, closure, address)


def field_name(stop: Stop, closure: Closure, slot: int) -> str | None:
    """Words for a pointer field of a closure; None for any other word."""
    with log.skipping("the name of a field", DamageError):
        for field in closure.fields():
            if field.address == slot and field.is_pointer:
                name = declared_name(stop, closure, slot) or field.name
                return f"{'pointer ' * name.isdigit()}field {name}"
        if slot < closure.tail_address:
            return None
        if closure.shape.tail is Tail.POINTERS:
            return f"element {(slot - closure.tail_address) // stop.runtime.word_size}"
        if closure.shape.tail in (Tail.STACK, Tail.FRAMES):
            for frame in stop.frames.inside(closure):
                if frame.address > slot:
                    break
                if any(field.address == slot and field.is_pointer for field in stop.frames.fields(frame)):
                    named = describe_frame(stop, frame)
                    return f"the frame {with_location(named.text, named.name.location)}"
        elif any(item.address == slot and item.is_pointer for item in closure.items()):
            return "an argument"
    return None


def kind_of(stop: Stop, closure: Closure) -> str:
    """What an object is, with no address and no line number."""
    if closure.constructor:
        return f"the constructor {closure.constructor.qualified}"
    if closure.type == ClosureType.ARR_WORDS:
        return "a byte array"
    if closure.type in FUNCTIONS | THUNKS:
        name = stop.names.of_table(closure.table).qualified
        noun = "a function" if closure.type in FUNCTIONS else "a thunk"
        return f"{noun} of {name}" if name else noun
    return f"{'an' if closure.type.name[0] in 'AI' else 'a'} {closure.type.name}"


def describe(stop: Stop, closure: Closure) -> str:
    """What and where an object is, and where it was allocated. Never what it holds."""
    text = kind_of(stop, closure)
    if closure.type == ClosureType.ARR_WORDS:
        text += f" of {closure['bytes']:,} bytes"
    text += f" at {closure.address:#x}"
    entry = stop.ipe.lookup(closure.table.address)
    if entry and entry.location:
        inside = f" in {entry.module}.{entry.label}" if entry.label and closure.constructor else ""
        text += f" (made{inside} at {entry.location})"
    return text


def allocated_under(stop: Stop, closure: Closure) -> str | None:
    """A profiled closure's cost-centre stack, in one line."""
    with log.skipping("a closure's cost centres", DamageError):
        if stop.runtime.way.profiled:
            return cost_centre_line(stop, ccs_of_closure(stop, closure.address))
    return None


def cost_centre_line(stop: Stop, ccs: int) -> str:
    centres = [str(centre) for centre in cost_centres(stop, ccs)]
    return " < ".join([*centres[:_SHOWN_COST_CENTRES], *(["..."] if centres[_SHOWN_COST_CENTRES:] else [])])
