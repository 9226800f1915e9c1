"""What each sort of leak is called, and its usual cure."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...heap.leaks.suspects import Leak
from ...render.text import plural

if TYPE_CHECKING:
    from ...heap.leaks.suspects import Suspect

_CURES = {
    Leak.CONTAINER: (
        "Remove entries when they are done with, or bound the container, as with an LRU cache or a "
        "bounded queue."
    ),
    Leak.THUNK_CHAIN: (
        "Evaluate the value at each update: a strict field (!), modifyIORef', modifyTVar', $!, foldl' or "
        "Data.Map.Strict."
    ),
    Leak.CLOSURE_CHAIN: (
        "Each update wraps the earlier function in a new one. Keep data instead, or drop the old function."
    ),
    Leak.LIST_IN_CAF: (
        "A top-level value lives while any code that may still run mentions it. Make it a function of an "
        "argument, with -fno-full-laziness if GHC floated it out."
    ),
    Leak.LIST_IN_FRAME: (
        "That frame needs the list's head later. Consume the list in one pass, as with a strict fold or a"
        " stream, or make it again for its second use."
    ),
    Leak.SLICES: (
        "A slice keeps all of its buffer. Copy what you keep: Data.ByteString.copy, Data.Text.copy."
    ),
    Leak.PINNED_FRAGMENTATION: (
        "One pinned object keeps its whole block. Keep long-lived small strings as ShortByteString or "
        "Text, which the collector can move."
    ),
    Leak.THREADS: ("End each thread with its work: withAsync, race, a timeout, or killThread in a bracket."),
    Leak.FINISHED_THREADS: (
        "A ThreadId or an Async keeps its thread's stack. Drop it when the thread ends, or hold it "
        "through mkWeakThreadId."
    ),
    Leak.TIMERS: (
        "A timer of registerDelay cannot be cancelled, and stays until it fires. Use timeout, or "
        "registerTimeout with unregisterTimeout."
    ),
    Leak.STABLE_POINTERS: (
        'Call freeStablePtr for each newStablePtr, and freeHaskellFunPtr for each FunPtr that a "wrapper"'
        " import makes."
    ),
    Leak.FINALIZERS: (
        "A finalizer keeps what it mentions until its key has died and it has run. Let the key go or call"
        " finalize, and do not let a finalizer block."
    ),
    Leak.DEEP_STACK: (
        "Make the recursion a tail call: mapM_ or foldM for mapM, foldl' for foldr, and no recursive call"
        " inside catch or finally."
    ),
    Leak.HELD_BY_FRAMES: (
        "A frame keeps whatever its code mentions after the call. Take out what is needed, and force it, "
        "before the long call."
    ),
    Leak.LARGE_OBJECTS: ("Drop the reference when it is done with, or stream the data."),
    Leak.OUTSIDE_HEAP: (
        "Free what malloc, newCString or a C library returns, with bracket or a ForeignPtr. heaptrack or "
        "valgrind can name the C caller."
    ),
}
_UNEVALUATED = " Its values are unevaluated, and keep their inputs: force each as you store it."


def cure(suspect: Suspect) -> str:
    return _CURES[suspect.kind] + _UNEVALUATED * (suspect.unevaluated and suspect.kind is Leak.CONTAINER)


def _containers(suspect: Suspect) -> str:
    name = suspect.container or "object"
    if suspect.containers > 1:
        return f"{suspect.containers:,} {name}s" if name.isalpha() else f"{suspect.containers:,} x {name}"
    return f"{'an' if name[0] in 'aeiouAEIOU' else 'a'} {name}"


def description(suspect: Suspect) -> str:
    count, where, in_use = suspect.entries, _containers(suspect), suspect.share_in_use or 0
    in_use_words = f"{in_use:.0%}" if in_use >= 0.01 else "under 1%"
    chains = "a chain" if suspect.containers == 1 else f"{suspect.containers:,} chains"
    match suspect.kind:
        case Leak.CONTAINER:
            return f"{where} with {count:,} entries"
        case Leak.THUNK_CHAIN:
            return f"{count:,} thunks in {chains}"
        case Leak.CLOSURE_CHAIN:
            return f"{count:,} function closures in {chains}"
        case Leak.LIST_IN_CAF:
            return f"a list of {count:,} elements, held by a CAF"
        case Leak.LIST_IN_FRAME:
            return f"a list of {count:,} elements, held by a stack frame"
        case Leak.SLICES:
            return f"{plural(count, 'buffer')} kept by small slices, which use {in_use_words} of the bytes"
        case Leak.PINNED_FRAGMENTATION:
            return f"pinned fragmentation: {count:,} small objects keep blocks that are {in_use_words} full"
        case Leak.THREADS:
            return f"{count:,} threads that have not ended"
        case Leak.FINISHED_THREADS:
            return f"{count:,} threads that have finished, kept in {where}"
        case Leak.TIMERS:
            return f"{count:,} pending timers"
        case Leak.STABLE_POINTERS:
            return f"{count:,} stable pointers that have not been freed"
        case Leak.FINALIZERS:
            return f"{count:,} finalizers or weak pointers that are waiting"
        case Leak.DEEP_STACK:
            stacks = "a deep stack" if suspect.containers == 1 else f"{suspect.containers:,} deep stacks"
            return f"{stacks} of {count:,} frames"
        case Leak.HELD_BY_FRAMES:
            return "many values that stack frames hold"
        case Leak.LARGE_OBJECTS:
            return f"a few large objects in {where}" if count > 1 else f"a large {suspect.container}"
        case Leak.OUTSIDE_HEAP:
            return "memory outside the Haskell heap: malloc, mmap or C stacks"
