"""What the collector keeps alive without being pointed to (`rts/sm/GC.c`, `rts/sm/MarkWeak.c`).

Sparks, stable names and mutable lists keep nothing alive in a major collection. Every unfinished thread does:
one that nothing else reaches is revived to receive an exception.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..binary.closure_types import INDIRECTIONS, ClosureType
from ..errors import DamageError
from ..rts.stable_pointers import stable_table
from .arrays import lookup

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..rts.running import Running
    from ..stop import Stop
    from .arrays import Array
    from .kinds import Kinds
    from .space import Space

_STATIC_LINK_BITS = 3


class RootSet(NamedTuple):
    kind: str  # "thread", "stable_pointer", "caf", "weak", "finalizer", "message" or "registers"
    pointers: Array
    labels: Array  # a TSO, a weak pointer, a stable pointer's number or a capability's
    places: Array | None = None  # for "registers": the address on the stack, or 0


def _words(values: list[int]) -> Array:
    return np.array(values, np.uint64)


class Roots:
    """`positions` and `kinds_of_nodes` describe the heap's objects, in address order."""

    def __init__(
        self, stop: Stop, space: Space, kinds: Kinds, positions: Array, kinds_of_nodes: Array
    ) -> None:
        self._stop = stop
        self._runtime = stop.runtime
        self._space = space
        self._kinds = kinds
        listed = np.flatnonzero(lookup(kinds.among([ClosureType.TSO, ClosureType.WEAK]), kinds_of_nodes))
        self._listed, self._listed_types = positions[listed], kinds.type[kinds_of_nodes[listed]]
        self.exact: list[RootSet] = []
        # These count only for what nothing else reaches.
        self.reserve: list[RootSet] = []
        self.keys = self.dependants = _words([])  # each of the second lives as long as its key does
        self.caveats: list[str] = []

    def collect(self, running: list[Running]) -> None:
        for name, add in (
            ("threads", partial(self._add_threads, running)),
            ("stable pointers", self._add_stable_pointers),
            ("retained CAFs", self._add_cafs),
            ("weak pointers", self._add_weak_pointers),
            ("messages", self._add_messages),
        ):
            try:
                add()
            except DamageError as error:
                self.caveats.append(f"what only the {name} keep alive may be missing: {error}")
        for thread, _, _, _, guesses in running:
            places, values = (_words([guess[n] % (1 << 64) for guess in guesses]) for n in (0, 1))
            positions = self._space.positions(values)
            limits = np.append(self._space.limits, positions.max(initial=0) + 1)
            values[positions >= limits[positions // self._space.block_words]] = 0
            self.reserve.append(RootSet("registers", values, _words([thread.address] * len(values)), places))

    def _heads(self, owners: list[int], field: str) -> list[int]:
        return [self._runtime.field(owner, field) for owner in owners]

    def _members(self, kind: ClosureType, link: str, heads: list[int], old: str) -> Array:
        """The objects on some lists, and on the `old` lists that a collection works through."""
        space, positions = self._space, self._listed[self._listed_types == kind]
        links = dict(zip(space.addresses(positions).tolist(), space.field(positions, link).tolist()))
        # The nonmoving collector has lists of its own. It leaves no stale copies, so its objects need none.
        nonmoving = positions[space.flagged("BF_NONMOVING")[positions // space.block_words]]
        members = dict.fromkeys(space.addresses(nonmoving).tolist(), True)
        for number, pointer in enumerate([*heads, *self._heads(self._runtime.generations, old)]):
            try:
                while pointer and pointer not in members:
                    members[pointer] = pointer in links
                    pointer = links[pointer] if pointer in links else self._step(pointer, kind, link)
            except DamageError as error:
                if number < len(heads):  # Between collections an old list may be stale.
                    self.caveats.append(f"a list of {kind.name} objects is broken: {error}")
        return _words([address for address, is_member in members.items() if is_member])

    def _step(self, pointer: int, kind: ClosureType, link: str) -> int:
        """Go to the copy of an object that has moved, over a dead weak pointer, or off a list's end."""
        closure = self._stop.closures.at(pointer)
        if closure.address != pointer:
            return closure.address
        is_dead_weak = kind == ClosureType.WEAK and closure.type == ClosureType.CONSTR
        return self._runtime.field(pointer, link) if is_dead_weak else 0

    def _add_threads(self, running: list[Running]) -> None:
        runtime, space = self._runtime, self._space
        heads = [each.thread.address for each in running]
        heads += self._heads(runtime.generations, "generation.threads")
        heads += self._heads(runtime.capabilities, "Capability.run_queue_hd")
        heads += self._stop.threads.tasks.foreign_calls
        threads = self._members(ClosureType.TSO, "StgTSO.global_link", heads, "generation.old_threads")
        endings = [runtime.layout.constants[name] for name in ("ThreadComplete", "ThreadKilled")]
        threads = threads[~np.isin(space.field(space.positions(threads), "StgTSO.what_next"), endings)]
        threads = threads[np.argsort(space.field(space.positions(threads), "StgTSO.id"))]
        self.exact.append(RootSet("thread", threads, threads))

    def _add_stable_pointers(self) -> None:
        table = stable_table(self._runtime)
        if table is None:
            self.caveats.append("the table of stable pointers was not found; what only they hold is missing")
            return
        entries = self._space.read(table.start, len(table))
        used = np.flatnonzero((entries != 0) & (entries - np.uint64(table.start) >= table.stop - table.start))
        self.exact.append(RootSet("stable_pointer", entries[used], used))

    def _add_cafs(self) -> None:
        """Only GHCi and programs that load code keep CAFs on lists. Others are reached through SRTs."""
        cafs: dict[int, None] = {}
        for variable in filter(None, map(self._runtime.variable, ("dyn_caf_list", "revertible_caf_list"))):
            link = self._stop.memory.word(variable)
            while (caf := link & ~_STATIC_LINK_BITS) and caf not in cafs:
                cafs[caf] = None
                link = self._runtime.field(caf, "StgIndStatic.static_link")
        self.exact.append(RootSet("caf", _words(list(cafs)), _words(list(cafs))))

    def _add_messages(self) -> None:
        if self._runtime.layout.has("Capability.inbox"):
            inboxes = _words(self._heads(self._runtime.capabilities, "Capability.inbox"))
            self.exact.append(RootSet("message", inboxes, np.arange(len(inboxes))))

    def _add_weak_pointers(self) -> None:
        runtime, space = self._runtime, self._space
        heads = self._heads(runtime.generations, "generation.weak_ptr_list")
        heads += self._heads(runtime.capabilities, "Capability.weak_ptr_list_hd")
        weaks = self._members(ClosureType.WEAK, "StgWeak.link", heads, "generation.old_weak_ptr_list")
        keys, values, finalizers = (
            space.field(space.positions(weaks), f"StgWeak.{name}") for name in ("key", "value", "finalizer")
        )
        keys = _words(list(self._evaluated(keys)))
        static = (space.positions(keys) == space.words) & (keys != 0)  # A static key never dies.
        held = np.concatenate([weaks, values[static], finalizers[static]])
        self.exact.append(RootSet("weak", held, np.concatenate([weaks, weaks[static], weaks[static]])))
        self.keys = np.tile(keys[~static], 2)
        self.dependants = np.concatenate([values[~static], finalizers[~static]])
        # When its key dies, a finalizer still has to run.
        self.reserve.append(RootSet("finalizer", finalizers[~static], weaks[~static]))

    def _evaluated(self, keys: Array) -> Iterator[int]:
        """The collector looks through indirections and forwarding pointers to decide whether a key lives."""
        space, kinds = self._space, self._kinds
        positions = space.positions(keys)
        for key, position, header in zip(keys.tolist(), positions.tolist(), space.gather(positions).tolist()):
            if position < space.words and (header & 1 or kinds.type[kinds.of_info(header)] in INDIRECTIONS):
                try:
                    key = self._stop.closures.value_at(key).address
                except DamageError:
                    key = 0
            yield key
