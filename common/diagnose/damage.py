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
from .objects import Referrer, allocated_under, closure_or_none, describe, kind_of, object_before, referrers
from .places import HEAP_REGIONS, PlaceKind, locate
from .pointers import data_as_pointer, is_small, truncation

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from ..stop import Stop
    from .scene import Scene

_MAX_SEARCHES = 12
_MAX_STACK_BYTES = 4096
_OWN_FRAMES = 4  # of the runtime's, that are searched for suspects
_SHOWN_REFERRERS = 3
_INFO_TABLE_REACH = 64


class Damage(NamedTuple):
    pointer: int  # untagged
    header: int | None  # None where it cannot be read
    referrers: list[Referrer]
    stable_pointer: int | None  # the number of one that refers to it


class Findings(NamedTuple):
    words: str  # for a summary
    facts: list[str]
    inferences: list[str]
    signature: list[str]
    is_overrun: bool = False  # which is the same fault wherever it is noticed


def damage_at(scene: Scene, stop: Stop, pointer: int) -> Damage:
    address = pointer & ~stop.closures.tag_mask
    holders = [] if is_small(scene.process, address) else referrers(stop, address)
    return Damage(address, scene.process.word_at(address), holders, _stable_pointer_to(stop, address))


def _stable_pointer_to(stop: Stop, address: int) -> int | None:
    held = stable_closures(stop.runtime) or {}
    return next((number for number, closure in held.items() if closure == address), None)


def find_damage(scene: Scene, stop: Stop) -> Damage | None:
    unheld = None
    for pointer in islice(dict.fromkeys(_suspects(scene, stop)), _MAX_SEARCHES):
        damage = damage_at(scene, stop, pointer)
        if damage.referrers or damage.stable_pointer is not None:
            return damage
        # A header that is no ordinary number ties an object to the fault by itself.
        if scene.access and damage.header and not is_small(scene.process, damage.header):
            unheld = unheld or (damage if stop.shared(Blocks).at(pointer) else None)
    return unheld


def _suspects(scene: Scene, stop: Stop) -> Iterator[int]:
    blocks, access, mask = stop.shared(Blocks), scene.access, stop.closures.tag_mask
    held = list(_words_in_hand(scene))
    # The collector is handed the address of a field, and may have let go of what it read there.
    words = [word & ~mask for word in (*held, *filter(None, map(scene.process.word_at, held)))]
    for word in dict.fromkeys(words):
        header = scene.process.word_at(word)
        if header is None:
            if access and word and blocks.descriptor_of(word) == access.address & -blocks.descriptor_size:
                yield word
        elif closure_or_none(stop, word) is None:
            if access is None:
                if blocks.at(word) and header and stop.memory.is_readable(header):
                    yield word
            elif (header - access.address + mask) % (1 << 8 * (mask + 1)) <= _INFO_TABLE_REACH:
                yield word
    if access and not is_small(scene.process, access.pointer):
        yield access.pointer & ~mask


def _words_in_hand(scene: Scene) -> Iterable[int]:
    own = [frame for frame in scene.c_frames[:32] if not scene.process.in_system_library(frame.pc)]
    if not own:
        return scene.registers.values()
    size = own[min(_OWN_FRAMES, len(own) - 1)].sp - own[0].sp
    frames = scene.process.bytes_at(own[0].sp, min(size, _MAX_STACK_BYTES) & -scene.process.machine.word_size)
    return [*scene.registers.values(), *scene.process.machine.words(frames)]


def findings(scene: Scene, stop: Stop, damage: Damage) -> Findings:
    pointer, header = damage.pointer, damage.header
    place = locate(scene.process, pointer)
    facts = [f"{scene.word(pointer)} should be a closure. It is {place.text}."]
    if header is not None:
        facts.append(f"The word there, {scene.word(header)}, should be an info pointer, and is not.")
        below = (header - scene.access.address) % (1 << 8 * stop.runtime.word_size) if scene.access else 0
        if stop.runtime.tables_next_to_code and below == stop.runtime.word_size:
            facts.append("The faulting address is where the type field of that supposed info table would be.")
    for holder, _, field in damage.referrers[:_SHOWN_REFERRERS]:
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
        words = f"the header of the object at {scene.word(pointer)} is {scene.word(header)}"
        neighbour = overrun_into(stop, pointer)
        return Findings(
            words + (neighbour.words or (f"; it is held by {holder_words}" if holder_words else "")),
            facts + neighbour.facts,
            neighbour.inferences + data_as_pointer(scene.process, header),
            neighbour.signature or signature,
            neighbour.is_overrun,
        )
    if place.kind in HEAP_REGIONS:
        guess = "The pointer is probably stale: kept out of the collector's sight while its object moved."
    else:
        guess = "The pointer itself is wrong: probably stored by C code or unsafeCoerce, or overwritten."
    words = f"{holder_words or 'a pointer'} holds {scene.word(pointer)}, which is {place.text}"
    return Findings(
        words,
        facts,
        [guess, *data_as_pointer(scene.process, pointer), *truncation(scene.process, pointer)],
        signature,
    )


def overrun_into(stop: Stop, address: int) -> Findings:
    before = object_before(stop, address)
    if before is None:
        return Findings("", [], [], [])
    closure, gap = before.closure, address - before.end
    copy = "the old copy of " if closure.address != before.start else ""
    distance = f"{gap:,} bytes before it" if gap else "directly before it"
    facts = [f"The last intact object, {distance}, is {copy}{describe(stop, closure)}."]
    if closure.type != ClosureType.ARR_WORDS:
        return Findings("", facts, ["Something wrote over the header, or the pointer is stale."], [])
    holders = referrers(stop, closure.address) or referrers(stop, before.start)
    for holder, _, field in holders[:1]:
        facts.append(f"That array is held by {field} of {describe(stop, holder)}.")
    if centres := allocated_under(stop, closure):
        facts.append(f"That array's cost-centre stack is {centres}.")
    beyond = address + stop.runtime.word_size - (before.start + closure.shape.tail_offset + closure["bytes"])
    return Findings(
        f", probably overrun from the {closure['bytes']:,}-byte array before it",
        facts,
        [f"A write probably ran past the end of that array, by about {beyond:,} bytes or more."],
        ["overrun", *(kind_of(stop, holder) for holder, _, _ in holders[:1])],
        is_overrun=True,
    )
