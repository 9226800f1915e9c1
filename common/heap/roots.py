"""What the collector keeps alive without being pointed to (`rts/sm/GC.c`, `rts/sm/MarkWeak.c`).

Sparks, stable names and mutable lists keep nothing alive in a major collection. Every unfinished thread does:
one that nothing else reaches is revived to receive an exception.
"""

from __future__ import annotations

from enum import StrEnum, auto
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..binary.closure_types import INDIRECTIONS, ClosureType
from ..errors import DamageError
from ..rts.running import running_threads
from ..rts.stable_pointers import first_stable_number, stable_table
from ..rts.thread_records import ADDRESS, WHAT_NEXT
from .arrays import lookup
from .space import Space

if TYPE_CHECKING:
    from ..stop import Stop
    from .arrays import Array
    from .kinds import Kinds

_STATIC_LINK_BITS = 3


class RootKind(StrEnum):
    THREAD = auto()
    STABLE_POINTER = auto()
    CAF = auto()
    WEAK = auto()
    MESSAGE = auto()
    # These, the *reserve*, count only for what nothing else reaches.
    FINALIZER = auto()  # of a key that is dead
    REGISTERS = auto()  # guesses at what a running thread holds


class Root(NamedTuple):
    kind: RootKind
    label: int  # a TSO, a weak pointer, a stable pointer's number or a capability's
    place: int  # for REGISTERS: the address on the stack, or 0


class RootSet(NamedTuple):
    kind: RootKind
    pointers: Array
    labels: Array
    places: Array | None = None


class HeapRoots(NamedTuple):
    sets: list[RootSet]  # in the order of their kinds
    keys: Array
    dependants: Array  # each lives as long as its key does
    caveats: list[str]

    def span(self, kind: RootKind) -> slice:
        """Where those of one kind are among all roots."""
        earlier = list(RootKind)[: list(RootKind).index(kind)]
        first = sum(len(each.pointers) for each in self.sets if each.kind in earlier)
        return slice(first, first + sum(len(each.pointers) for each in self.sets if each.kind is kind))

    @property
    def exact_count(self) -> int:
        return int(self.span(RootKind.FINALIZER).start)

    def numbered(self, index: int) -> Root:
        for kind, pointers, labels, places in self.sets:
            if index < len(pointers):
                return Root(kind, int(labels[index]), 0 if places is None else int(places[index]))
            index -= len(pointers)
        raise IndexError(index)


def _words(values: list[int]) -> Array:
    return np.array(values, np.uint64)


def settled_sps(stop: Stop) -> dict[int, int]:
    """By the stack of a running thread: where its exact frames start. Those above are among the guesses."""
    return {each.stack: each.settled_sp for each in stop.shared(running_threads) if each.settled_sp}


def find_roots(stop: Stop, kinds: Kinds, positions: Array, kind: Array) -> HeapRoots:
    """`positions` and `kind` describe the heap's objects, in address order."""
    return _Finder(stop, kinds, positions, kind).collect()


class _Finder:
    def __init__(self, stop: Stop, kinds: Kinds, positions: Array, kind: Array) -> None:
        self._stop = stop
        self._runtime = stop.runtime
        self._space = stop.shared(Space)
        self._kinds = kinds
        self._weaks = positions[lookup(kinds.among([ClosureType.WEAK]), kind)]
        self._sets = list[RootSet]()
        self._keys = self._dependants = _words([])
        self._caveats: list[str] = []

    def collect(self) -> HeapRoots:
        for name, add in (
            ("threads", self._add_threads),
            ("stable pointers", self._add_stable_pointers),
            ("retained CAFs", self._add_cafs),
            ("weak pointers", self._add_weak_pointers),
            ("messages", self._add_messages),
        ):
            try:
                add()
            except DamageError as error:
                self._caveats.append(f"what only the {name} keep alive may be missing: {error}")
        self._add_guesses()
        self._sets.sort(key=lambda each: list(RootKind).index(each.kind))
        return HeapRoots(self._sets, self._keys, self._dependants, self._caveats)

    def _add_guesses(self) -> None:
        space, running = self._space, self._stop.shared(running_threads)
        guesses = [(each.thread.address, *guess) for each in running for guess in each.guesses]
        threads, places, values = (_words([guess[n] % (1 << 64) for guess in guesses]) for n in range(3))
        positions, limits = space.positions(values), np.concatenate([space.limits, [space.words + 1]])
        values[positions >= limits[positions // space.block_words]] = 0
        self._sets.append(RootSet(RootKind.REGISTERS, values, threads, places))

    def _heads(self, owners: list[int], field: str) -> list[int]:
        return [self._runtime.field(owner, field) for owner in owners]

    def _weak_pointers(self, heads: list[int]) -> Array:
        """Those on some lists, and on the old lists that a collection works through."""
        space, positions, old = self._space, self._weaks, "generation.old_weak_ptr_list"
        links = dict(
            zip(space.addresses(positions).tolist(), space.field(positions, "StgWeak.link").tolist())
        )
        # The nonmoving collector has lists of its own. It leaves no stale copies, so its objects need none.
        nonmoving = positions[space.flagged("nonmoving")[positions // space.block_words]]
        members = dict.fromkeys(space.addresses(nonmoving).tolist(), True)
        for number, pointer in enumerate([*heads, *self._heads(self._runtime.generations, old)]):
            try:
                while pointer and pointer not in members:
                    members[pointer] = pointer in links
                    pointer = links[pointer] if pointer in links else self._step(pointer)
            except DamageError as error:
                if number < len(heads):  # Between collections an old list may be stale.
                    self._caveats.append(f"a list of weak pointers is broken: {error}")
        return _words([address for address, is_member in members.items() if is_member])

    def _step(self, pointer: int) -> int:
        """Go to the copy of an object that has moved, over a dead weak pointer, or off a list's end."""
        closure = self._stop.closures.at(pointer)
        if closure.address != pointer:
            return closure.address
        return self._runtime.field(pointer, "StgWeak.link") if closure.type == ClosureType.CONSTR else 0

    def _add_threads(self) -> None:
        known = self._stop.threads
        threads = _words(
            [record[ADDRESS] for record in known.records if record[WHAT_NEXT] not in known.endings]
        )
        self._caveats += known.problems
        self._sets.append(RootSet(RootKind.THREAD, threads, threads))

    def _add_stable_pointers(self) -> None:
        table = stable_table(self._runtime)
        if table is None:
            self._caveats.append("the table of stable pointers was not found; what only they hold is missing")
            return
        entries = self._space.read(table.start, len(table))
        used = np.flatnonzero((entries != 0) & (entries - np.uint64(table.start) >= table.stop - table.start))
        self._sets.append(
            RootSet(RootKind.STABLE_POINTER, entries[used], used + first_stable_number(self._runtime))
        )

    def _add_cafs(self) -> None:
        """Only GHCi and programs that load code keep CAFs on lists. Others are reached through SRTs."""
        cafs: dict[int, None] = {}
        for variable in filter(None, map(self._runtime.variable, ("dyn_caf_list", "revertible_caf_list"))):
            link = self._stop.memory.word(variable)
            while (caf := link & ~_STATIC_LINK_BITS) and caf not in cafs:
                cafs[caf] = None
                link = self._runtime.field(caf, "StgIndStatic.static_link")
        self._sets.append(RootSet(RootKind.CAF, _words(list(cafs)), _words(list(cafs))))

    def _add_messages(self) -> None:
        if self._runtime.layout.has("Capability.inbox"):
            inboxes = _words(self._heads(self._runtime.capabilities, "Capability.inbox"))
            self._sets.append(RootSet(RootKind.MESSAGE, inboxes, np.arange(len(inboxes))))

    def _add_weak_pointers(self) -> None:
        runtime, space = self._runtime, self._space
        heads = self._heads(runtime.generations, "generation.weak_ptr_list")
        heads += self._heads(runtime.capabilities, "Capability.weak_ptr_list_hd")
        weaks = self._weak_pointers(heads)
        keys, values, finalizers = (
            space.field(space.positions(weaks), f"StgWeak.{name}") for name in ("key", "value", "finalizer")
        )
        keys = self._evaluated(keys)
        static = (space.positions(keys) == space.words) & (keys != 0)  # A static key never dies.
        held = np.concatenate([weaks, values[static], finalizers[static]])
        self._sets.append(RootSet(RootKind.WEAK, held, np.concatenate([weaks, weaks[static], weaks[static]])))
        self._keys = np.tile(keys[~static], 2)
        self._dependants = np.concatenate([values[~static], finalizers[~static]])
        # When its key dies, a finalizer still has to run.
        self._sets.append(RootSet(RootKind.FINALIZER, finalizers[~static], weaks[~static]))

    def _evaluated(self, keys: Array) -> Array:
        """The collector looks through indirections and forwarding pointers to decide whether a key lives."""
        space, kinds = self._space, self._kinds
        positions = space.positions(keys)
        headers = space.gather(positions)
        of_headers = kinds.of_headers(headers)
        indirect = (headers & np.uint64(1) == 1) | kinds.among(INDIRECTIONS)[of_headers]
        keys = keys.copy()
        for index in np.flatnonzero(indirect & (positions < space.words)).tolist():
            try:
                keys[index] = self._stop.closures.value_at(int(keys[index])).address
            except DamageError:
                keys[index] = 0
        return keys
