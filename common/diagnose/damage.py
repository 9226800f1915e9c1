"""The pointer that should have led to a closure and did not, who holds it, and what lies next to it.

Runtimes carry no debug information, so every word in a register or in the innermost C frames is a suspect.
One is believed if it explains the fault and something in the heap points to it.
"""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from ..binary.closure_types import ClosureType
from ..rts.blocks import Blocks
from ..rts.stable_pointers import stable_closures
from .objects import Referrer, allocated_under, describe, kind_of, object_before, referrers
from .places import HEAP_REGIONS, PlaceKind, locate
from .pointers import data_as_pointer, is_small, truncation

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from ..cstack.frames import CFrame
    from ..cstack.process import Process
    from ..stop import Stop
    from ..target.cpu.code import Access
    from ..target.memory import Memory
    from .crash import Crash

_MAX_SEARCHES = 12
_MAX_STACK_BYTES = 4096
_OWN_FRAMES = 4  # of the runtime's, that are searched for suspects
_SHOWN_REFERRERS = 3
INFO_TABLE_REACH = 64


class Damage(NamedTuple):
    pointer: int  # untagged
    header: int | None  # None where it cannot be read
    referrers: list[Referrer]
    stable_pointer: int | None  # the number of one that refers to it


class Findings(NamedTuple):
    words: str | None = None  # for a summary; None if nothing was found
    facts: Sequence[str] = ()
    inferences: Sequence[str] = ()
    signature: Sequence[str] = ()
    is_overrun: bool = False  # which is the same fault wherever it is noticed


def damage_at(stop: Stop, pointer: int) -> Damage:
    address = pointer & ~stop.closures.tag_mask
    holders = [] if is_small(stop.runtime.machine, address) else referrers(stop, address)
    stable = (number for number, held in (stable_closures(stop.runtime) or {}).items() if held == address)
    return Damage(address, stop.memory.word_at(address), holders, next(stable, None))


def find_damage(stop: Stop, crash: Crash, frames: list[CFrame]) -> Damage | None:
    held = [*crash.registers.values(), *_frame_words(stop.memory, frames)]
    unheld = None
    for pointer in islice(dict.fromkeys(_suspects(stop, crash.access, held)), _MAX_SEARCHES):
        damage = damage_at(stop, pointer)
        if damage.referrers or damage.stable_pointer is not None:
            return damage
        # A header that is no ordinary number ties an object to the fault by itself.
        if crash.access and damage.header and not is_small(stop.runtime.machine, damage.header):
            unheld = unheld or (damage if stop.shared(Blocks).at(pointer) else None)
    return unheld


def _frame_words(memory: Memory, frames: list[CFrame]) -> Sequence[int]:
    if not frames:
        return ()
    size = min(frames[: _OWN_FRAMES + 1][-1].sp - frames[0].sp, _MAX_STACK_BYTES)
    return memory.machine.words(memory.bytes_at(frames[0].sp, size))


def _suspects(stop: Stop, access: Access | None, held: list[int]) -> Iterator[int]:
    blocks, memory, mask = stop.shared(Blocks), stop.memory, stop.closures.tag_mask
    # The collector is handed the address of a field, and may have let go of what it read there.
    words = [word & ~mask for word in (*held, *filter(None, map(memory.word_at, held)))]
    for word in dict.fromkeys(words):
        header = memory.word_at(word)
        if header is None:
            if access and word and blocks.descriptor_of(word) == access.address & -blocks.descriptor_size:
                yield word
        elif stop.closures.find(word) is None:
            if access is None:
                if blocks.at(word) and header and memory.is_readable(header):
                    yield word
            elif (header - access.address + mask) % (1 << 8 * memory.word_size) <= INFO_TABLE_REACH:
                yield word
    if access and not is_small(memory.machine, access.pointer):
        yield access.pointer & ~mask


def findings(process: Process, stop: Stop, crash: Crash, damage: Damage) -> Findings:
    pointer, header = damage.pointer, damage.header
    place = locate(process, pointer)
    facts = [f"{crash.word(pointer)} should be a closure. It is {place.text}."]
    if header is not None:
        facts.append(f"The word there, {crash.word(header)}, should be an info pointer, and is not.")
        below = (header - crash.access.address) % (1 << 8 * stop.runtime.word_size) if crash.access else 0
        if stop.runtime.tables_next_to_code and below == stop.runtime.word_size:
            facts.append("The faulting address is where the type field of that supposed info table would be.")
    for holder, field in damage.referrers[:_SHOWN_REFERRERS]:
        facts.append(f"It is held by {field} of {describe(stop, holder)}.")
        if centres := allocated_under(stop, holder):
            facts.append(f"That object's cost-centre stack is {centres}.")
    if len(damage.referrers) > _SHOWN_REFERRERS:
        facts.append(f"At least {len(damage.referrers) - _SHOWN_REFERRERS} more objects hold it.")
    if damage.stable_pointer is not None:
        facts.append(f"Stable pointer {damage.stable_pointer} refers to it.")
    first = damage.referrers[0] if damage.referrers else None
    signature = [place.kind, kind_of(stop, first.holder) if first else ""]
    holder_words = f"{first.field} of {describe(stop, first.holder)}" if first else None
    if place.kind is PlaceKind.HEAP_BLOCK and header is not None:
        words = f"the header of the object at {crash.word(pointer)} is {crash.word(header)}"
        neighbour = overrun_into(stop, pointer)
        return Findings(
            words + (neighbour.words or (f"; it is held by {holder_words}" if holder_words else "")),
            [*facts, *neighbour.facts],
            [*neighbour.inferences, *data_as_pointer(process, header)],
            neighbour.signature or signature,
            neighbour.is_overrun,
        )
    if place.kind in HEAP_REGIONS:
        guess = "The pointer is probably stale: kept out of the collector's sight while its object moved."
    else:
        guess = "The pointer itself is wrong: probably stored by C code or unsafeCoerce, or overwritten."
    words = f"{holder_words or 'a pointer'} holds {crash.word(pointer)}, which is {place.text}"
    inferences = [guess, *data_as_pointer(process, pointer), *truncation(process, pointer)]
    return Findings(words, facts, inferences, signature)


def overrun_into(stop: Stop, address: int) -> Findings:
    before = object_before(stop, address)
    if before is None:
        return Findings()
    closure, gap = before.closure, address - before.end
    copy = "the old copy of " if before.is_old_copy else ""
    distance = f"{gap:,} bytes before it" if gap else "directly before it"
    facts = [f"The last intact object, {distance}, is {copy}{describe(stop, closure)}."]
    if closure.type != ClosureType.ARR_WORDS:
        return Findings(None, facts, ["Something wrote over the header, or the pointer is stale."])
    holders = referrers(stop, closure.address) or referrers(stop, before.start)
    for holder, field in holders[:1]:
        facts.append(f"That array is held by {field} of {describe(stop, holder)}.")
    if centres := allocated_under(stop, closure):
        facts.append(f"That array's cost-centre stack is {centres}.")
    beyond = address + stop.runtime.word_size - (before.start + closure.shape.tail_offset + closure["bytes"])
    return Findings(
        f", probably overrun from the {closure['bytes']:,}-byte array before it",
        facts,
        [f"A write probably ran past the end of that array, by about {beyond:,} bytes or more."],
        ["overrun", *(kind_of(stop, holder) for holder, _ in holders[:1])],
        is_overrun=True,
    )
