"""The runtime's globals, recognised by what they hold.

Each finder gives the address of a word that holds the variable's value at this stop. Where two globals are
equal, that may be the other one. A pointer that is null leaves no trace, so None may also mean "empty".
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from ..binary.closure_types import ClosureType
from ..errors import DamageError
from .structures import holds, is_task, type_of_closure

if TYPE_CHECKING:
    from collections.abc import Callable

    from .anchors import Anchors

_FIRST_STABLE_POINTERS = 64  # INIT_SPT_SIZE; the table then doubles
_BUILT_IN_STABLE_POINTERS = 8
_CAF_LIST_TAG = 3  # STATIC_FLAG_LIST, which alone is END_OF_CAF_LIST
_CACHE_LINE = 64


def _pointer_to(test: Callable[[Anchors, int], object], runtime: Anchors) -> int | None:
    pointers = runtime.static_data.pointers.items()
    return next((slot for slot, value in pointers if holds(test, runtime, value)), None)


def _counter(runtime: Anchors, value: int, near: int) -> int | None:
    return min(runtime.static_data.counters(value), key=lambda at: abs(at - near), default=None)


def _stable_pointer_count(runtime: Anchors, table: int) -> int:
    """The size of a stable pointer table, or 0. Each slot holds a closure, or points to a free slot."""
    word = runtime.word_size
    count = 0
    try:
        # The runtime's own first entries are static closures of `base`.
        for closure in runtime.memory.words(table, _BUILT_IN_STABLE_POINTERS):
            if not runtime.images.segment_at(closure) or not type_of_closure(runtime, closure):
                return 0
        while count < 1 << 31:
            size = max(2 * count, _FIRST_STABLE_POINTERS)
            slots = runtime.memory.words(table + count * word, _FIRST_STABLE_POINTERS)
            # A closure may be damaged or half moved, so being an address is enough. Null ends the free list.
            if slots.count(0) > 1 or not all(map(runtime.memory.is_readable, filter(None, slots))):
                break
            count = size
    except DamageError:
        pass
    # What follows the table may pass for more of it, but the runtime has no counter of that size.
    while count >= _FIRST_STABLE_POINTERS and not any(runtime.static_data.counters(count)):
        count //= 2
    return count if count >= _FIRST_STABLE_POINTERS else 0


def _stable_ptr_table(runtime: Anchors) -> int | None:
    # Until the next collection, the runtime also keeps the smaller tables that this one replaced.
    sizes = {
        slot: _stable_pointer_count(runtime, table)
        for slot, table in runtime.static_data.pointers.items()
        if not runtime.images.segment_at(table)
    }
    return max(filter(sizes.get, sizes), key=sizes.__getitem__, default=None)


def _stable_table_size(runtime: Anchors) -> int | None:
    slot = runtime.variable("stable_ptr_table")
    count = slot and _stable_pointer_count(runtime, runtime.memory.word(slot))
    return _counter(runtime, count, slot) if slot and count else None


def _address_space(runtime: Anchors) -> int | None:
    """Two megablock boundaries around the nursery, alone in a cache line."""
    word, words = runtime.word_size, runtime.static_data.words
    megablock = runtime.layout.constants["MBLOCK_SIZE"]
    nursery = runtime.field(runtime.field(runtime.capabilities[0], "Capability.r.rNursery"), "nursery.blocks")
    for slot, begin in runtime.static_data.pointers.items():
        end = words.get(slot + word, 0)
        aligned = slot % _CACHE_LINE == begin % megablock == end % megablock == 0
        padding = range(slot + 2 * word, slot + _CACHE_LINE, word)
        if aligned and begin <= nursery < end and not any(at in words for at in padding):
            return slot
    return None


def _caf_list(runtime: Anchors, *, revertible: bool) -> int | None:
    """Only code that the runtime's own linker has loaded, which lies in no image, has revertible CAFs."""
    words = runtime.static_data.words
    for slot, value in words.items():
        wanted = value & 3 == _CAF_LIST_TAG and (runtime.images.segment_at(value) is None) == revertible
        if wanted and holds(_is_listed_caf, runtime, value - _CAF_LIST_TAG):
            return slot
    # The three lists are neighbours, and the debugging runtime alone uses the third.
    steps = (runtime.word_size, 2 * runtime.word_size)
    empty = (slot for slot, value in words.items() if value == _CAF_LIST_TAG)
    return next((slot for slot in empty if any(words.get(slot + n) == _CAF_LIST_TAG for n in steps)), None)


def _is_listed_caf(runtime: Anchors, address: int) -> bool:
    return (
        type_of_closure(runtime, address) == ClosureType.IND_STATIC
        and runtime.field(address, "StgIndStatic.static_link") & 3 == _CAF_LIST_TAG
    )


def _is_first_object(runtime: Anchors, address: int) -> bool:
    object_format = runtime.memory.c_bytes(runtime.field(address, "ObjectCode.formatName"), 16)
    previous = runtime.layout.has("ObjectCode.prev") and runtime.field(address, "ObjectCode.prev")
    return object_format in (b"ELF", b"PEi386", b"Mach-O") and not previous


def _is_first_task(runtime: Anchors, address: int) -> bool:
    """A task that is outside Haskell has no in-call, and is known by its neighbour."""
    following = runtime.field(address, "Task.all_next")
    if runtime.field(address, "Task.all_prev"):
        return False
    return runtime.field(following, "Task.all_prev") == address if following else is_task(runtime, address)


def _is_pending_sync(runtime: Anchors, address: int) -> bool:
    kinds = [value for name, value in runtime.layout.constants.items() if name.startswith("SYNC_")]
    task = runtime.field(address, "PendingSync.task")
    return (
        runtime.field(address, "PendingSync.type") in kinds
        and is_task(runtime, task)
        and runtime.field(task, "Task.cap") in runtime.capabilities
        and not runtime.images.segment_at(address)  # It is on the C stack of the thread that asks.
        and not holds(is_task, runtime, address)
    )


def _pending_sync(runtime: Anchors) -> int | None:
    return _pointer_to(_is_pending_sync, runtime) if runtime.way.threaded else None


def _are_allocators(runtime: Anchors, address: int) -> bool:
    """The first few of the nonmoving heap's allocators serve objects of one word, two, and so on."""
    stride = runtime.layout.sizes["NonmovingAllocator"]
    sizes = [runtime.field(address + n * stride, "NonmovingAllocator.block_size") for n in range(3)]
    return sizes == [runtime.word_size * n for n in (1, 2, 3)]


def _nonmoving_heap(runtime: Anchors) -> int | None:
    """Before GHC 9.8.3 the allocators do not record their sizes, and nothing else marks them out."""
    if not runtime.layout.has("NonmovingAllocator.block_size"):
        return None
    slot = _pointer_to(_are_allocators, runtime)
    return slot and slot - runtime.layout.offset("NonmovingHeap.allocators")


FINDERS: dict[str, Callable[[Anchors], int | None]] = {
    "stable_ptr_table": _stable_ptr_table,
    "SPT_size": _stable_table_size,
    "mblock_address_space": _address_space,
    "dyn_caf_list": partial(_caf_list, revertible=False),
    "revertible_caf_list": partial(_caf_list, revertible=True),
    "objects": partial(_pointer_to, _is_first_object),
    "all_tasks": partial(_pointer_to, _is_first_task),
    "nonmovingHeap": _nonmoving_heap,
    "pending_sync": _pending_sync,
}
# No other word can pass for these, so they need be found only once.
UNMISTAKABLE = ("mblock_address_space", "nonmovingHeap")
