"""Where each kind of closure keeps its fields, and how large it is. Every heap reader works from these."""

from __future__ import annotations

from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

from .closure_types import ARRAYS, MUT_VARS, MVARS, SMALL_ARRAYS, THUNKS, ClosureType

if TYPE_CHECKING:
    from ..layouts import Layout

T = ClosureType


class Role(Enum):
    POINTER = auto()  # keeps its target alive
    WORD = auto()  # not a closure
    WEAK = auto()  # a weak pointer's key, value or finalizer
    LINK = auto()  # chains one of the runtime's lists, and keeps nothing alive
    BLOCKER = auto()  # a thread's block_info: a pointer only for the reasons in `BLOCKED_ON_CLOSURE`


class Tail(Enum):
    """The part of a closure whose length the closure itself records."""

    NONE = auto()
    BYTES = auto()
    POINTERS = auto()
    ARGUMENTS = auto()  # laid out by the bitmap of the field `fun`
    FRAMES = auto()
    STACK = auto()  # frames, from `sp` to the end
    TRANSACTION = auto()  # TRecEntry structures


class Slot(NamedTuple):
    name: str
    offset: int
    size: int
    role: Role


class Shape(NamedTuple):
    """A closure takes `fixed_size + extent * extent_unit` bytes, rounded up to a word."""

    fixed_size: int
    slots: tuple[Slot, ...]
    tail: Tail = Tail.NONE
    tail_offset: int = 0
    length: Slot | None = None  # counts the tail's items
    extent: Slot | None = None
    extent_unit: int = 0


# scavengeTSO in rts/sm/Scav.c follows block_info for these values of why_blocked.
BLOCKED_ON_CLOSURE = (
    "NotBlocked",
    "BlockedOnMVar",
    "BlockedOnMVarRead",
    "BlockedOnBlackHole",
    "BlockedOnMsgThrowTo",
)

_ROLES = {"*": Role.POINTER, "~": Role.WEAK, "&": Role.LINK, "?": Role.BLOCKER}

# The C structure and its fields; a mark before a field gives its role.
_STRUCTS: dict[ClosureType, tuple[str, str]] = {
    T.THUNK_SELECTOR: ("StgSelector", "*selectee"),
    T.BCO: ("StgBCO", "*instrs *literals *ptrs arity size"),
    T.AP: ("StgAP", "*fun n_args"),
    T.PAP: ("StgPAP", "*fun arity n_args"),
    T.AP_STACK: ("StgAP_STACK", "*fun size"),
    T.CONTINUATION: ("StgContinuation", "apply_mask_frame mask_frame_offset stack_size"),
    T.IND: ("StgInd", "*indirectee"),
    T.BLACKHOLE: ("StgInd", "*indirectee"),
    T.IND_STATIC: ("StgIndStatic", "*indirectee static_link saved_info"),
    T.THUNK_STATIC: ("StgIndStatic", ""),
    T.BLOCKING_QUEUE: ("StgBlockingQueue", "*link *bh *owner *queue"),
    T.TVAR: ("StgTVar", "*current_value *first_watch_queue_entry num_updates"),
    T.ARR_WORDS: ("StgArrBytes", "bytes"),
    T.WEAK: ("StgWeak", "*cfinalizers ~key ~value ~finalizer &link"),
    T.TSO: (
        "StgTSO",
        "*_link &global_link *stackobj what_next why_blocked flags ?block_info id bound cap *trec *label "
        "*blocked_exceptions *bq",
    ),
    T.STACK: ("StgStack", "stack_size sp"),
    T.TREC_CHUNK: ("StgTRecChunk", "*prev_chunk next_entry_idx"),
    T.COMPACT_NFDATA: ("StgCompactNFData", "totalW nursery last"),
    **dict.fromkeys(MVARS, ("StgMVar", "*head *tail *value")),
    **dict.fromkeys(MUT_VARS, ("StgMutVar", "*var")),
    **dict.fromkeys(ARRAYS, ("StgMutArrPtrs", "ptrs size")),
    **dict.fromkeys(SMALL_ARRAYS, ("StgSmallMutArrPtrs", "ptrs")),
}

# By structure: the kind of tail, the field where it starts, the field that counts it, the one that sizes it.
_TAILS = {
    "StgAP": (Tail.ARGUMENTS, "payload", "n_args", "n_args"),
    "StgPAP": (Tail.ARGUMENTS, "payload", "n_args", "n_args"),
    "StgAP_STACK": (Tail.FRAMES, "payload", "size", "size"),
    "StgContinuation": (Tail.FRAMES, "stack", "stack_size", "stack_size"),
    "StgArrBytes": (Tail.BYTES, "payload", "bytes", "bytes"),
    "StgMutArrPtrs": (Tail.POINTERS, "payload", "ptrs", "size"),
    "StgSmallMutArrPtrs": (Tail.POINTERS, "payload", "ptrs", "ptrs"),
    "StgStack": (Tail.STACK, "stack", "stack_size", "stack_size"),
    "StgTRecChunk": (Tail.TRANSACTION, "entries", "next_entry_idx", ""),
}


def shape_of(kind: ClosureType, pointers: int, non_pointers: int, layout: Layout) -> Shape | None:
    """None for a type that this release lacks."""
    word = layout.fields["StgHeader.info"][1]
    if kind not in _STRUCTS:
        header = layout.sizes["StgThunkHeader" if kind in THUNKS else "StgHeader"]
        roles = [Role.POINTER] * pointers + [Role.WORD] * non_pointers
        payload = tuple(
            Slot(str(index), header + index * word, word, role) for index, role in enumerate(roles)
        )
        return Shape(header + len(payload) * word, payload)
    struct, fields = _STRUCTS[kind]
    if not layout.has(struct):
        return None
    slots = {
        name: Slot(name, *layout.fields[f"{struct}.{name}"], _ROLES.get(field[0], Role.WORD))
        for field in fields.split()
        if layout.has(f"{struct}.{(name := field.lstrip('*~&?'))}")
    }
    shape = Shape(layout.sizes[struct], tuple(slots.values()))
    if kind == T.BCO:  # Its size field counts the header too.
        return shape._replace(fixed_size=0, extent=slots["size"], extent_unit=word)
    if struct not in _TAILS:
        return shape
    tail, start, length, extent = _TAILS[struct]
    return shape._replace(
        tail=tail,
        tail_offset=layout.offset(f"{struct}.{start}"),
        length=slots[length],
        extent=slots.get(extent),
        extent_unit=1 if tail == Tail.BYTES else word,
    )
