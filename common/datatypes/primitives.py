"""GHC's primitive types: how large each is, and how those of a sum's constructors share its slots."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from .syntax import UNBOXED_SUM, UNBOXED_TUPLE

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from ..discovery.runtime import Runtime
    from .syntax import Type

LIFTED, UNLIFTED = POINTERS = "lifted", "unlifted"
# The constructors that only box a primitive.
BOXES = {
    **{f"I{bits}#": f"Int{bits}#" for bits in ("", 8, 16, 32, 64)},
    **{f"W{bits}#": f"Word{bits}#" for bits in ("", 8, 16, 32, 64)},
    "C#": "Char#",
    "D#": "Double#",
    "F#": "Float#",
    "Ptr": "Addr#",
    "FunPtr": "Addr#",
}

_WORD = 0
_SIZES = {
    **dict.fromkeys(("Int#", "Word#", "Char#", "Addr#", "StablePtr#"), _WORD),
    **{f"{name}{8 * size}#": size for name in ("Int", "Word") for size in (1, 2, 4, 8)},
    "Float#": 4,
    "Double#": 8,
}
_EMPTY = ("State#", "Proxy#", "Void#")
_SLOT_ORDER = (LIFTED, UNLIFTED, "Word#", "Word64#", "Float#", "Double#")


class Primitives(NamedTuple):
    word: int
    is_big_endian: bool
    version: tuple[int, ...]

    @staticmethod
    def of_runtime(runtime: Runtime) -> Primitives:
        return Primitives(runtime.word_size, runtime.machine.byte_order == "big", runtime.version)

    @property
    def unpacks_sums(self) -> bool:
        return self.version >= (9, 6)

    @property
    def sorts_fields_by_size(self) -> bool:
        return self.version >= (9, 15)

    def boxed_by(self, primitive: str) -> str:
        """Given `Int8#`, what `Int8` holds: an `Int#` until 9.2, as did `Int64` until 9.4."""
        size, stem = _SIZES[primitive], primitive.rstrip("0123456789#")
        is_old = self.version < ((9, 4) if size == self.word == 8 else (9, 2)) and 0 < size <= self.word
        return f"{stem}#" if is_old and stem in ("Int", "Word") else primitive

    def size(self, primitive: str) -> int:
        return _SIZES.get(primitive) or self.word

    def end_of(self, primitives: Iterable[str], end: int) -> int:
        """Where the bytes that are not pointers end, once these have been added."""
        for primitive in primitives:
            if primitive not in POINTERS:
                size = self.size(primitive)
                end += -end % min(size, self.word) + size
        return end

    def of(self, type: Type) -> tuple[str, ...]:
        """What a field of this type holds if it is not unpacked."""
        if type.name == UNBOXED_SUM:
            return sum_slots([self.of(each) for each in type.arguments])
        if type.name == UNBOXED_TUPLE:
            return tuple(primitive for each in type.arguments for primitive in self.of(each))
        if type.name in _SIZES or type.name in _EMPTY:
            return (type.name,) if type.name in _SIZES else ()
        return (UNLIFTED if type.name.endswith("#") else LIFTED,)


def _slot(primitive: str) -> int:
    word = "Word64#" if "64" in primitive else "Word#"
    return _SLOT_ORDER.index(primitive if primitive in _SLOT_ORDER else word)


def _shared(a: int, b: int) -> int | None:
    """The slot that two can share."""
    return max(a, b) if a == b or {_SLOT_ORDER[a], _SLOT_ORDER[b]} == {"Word#", "Word64#"} else None


def sum_slots(alternatives: Sequence[Sequence[str]]) -> tuple[str, ...]:
    """A tag, and the fewest slots that any alternative fits in (`ubxSumRepType`)."""
    slots: list[int] = []
    for alternative in alternatives:
        existing, needed, slots = slots, sorted(map(_slot, alternative)), []
        while existing and needed:
            if (shared := _shared(existing[0], needed[0])) is not None:
                slots, existing, needed = [*slots, shared], existing[1:], needed[1:]
            else:
                slots.append((needed if needed[0] < existing[0] else existing).pop(0))
        slots += existing + needed
    return "Word#", *(_SLOT_ORDER[slot] for slot in slots)


def sum_places(alternative: Sequence[str], slots: Sequence[str]) -> list[int]:
    """Each takes the first free slot that it fits (`layoutUbxSum`)."""
    places: list[int] = []
    for wanted in map(_slot, alternative):
        free = (at for at in range(1, len(slots)) if at not in places)
        places.append(next((at for at in free if _shared(wanted, _slot(slots[at])) == _slot(slots[at])), 0))
    return places
