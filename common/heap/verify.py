"""A sanity check of the live heap that needs no debug runtime."""

from __future__ import annotations

from collections import Counter
from enum import StrEnum, auto
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .. import log
from ..binary.closure_types import ARRAYS, CONSTRUCTORS, FUNCTIONS, ClosureType
from ..errors import DamageError, InspectError
from ..rts.collector import Phase, collector_phase
from ..rts.leftovers import Emptied
from ..rts.running import running_threads
from ..target.signals import SI_TKILL, crash_of, was_sent
from .arrays import Column, distinct, lookup, marked, runs
from .build import graph_of
from .collector import is_collecting, remembered
from .edges import edge_slices
from .labels import Label, Labels
from .roots import RootKind
from .space import Space, Use

if TYPE_CHECKING:
    from collections.abc import Callable

    from ..privacy import Privacy
    from ..stop import Stop
    from .arrays import Array
    from .graph import Graph

T = ClosureType

_ANY_TAG = (T.PAP, T.BCO, T.WHITEHOLE, T.IND_STATIC, T.COMPACT_NFDATA)
_SKIPPED_WHEN_CLEAN = (T.MUT_ARR_PTRS_CLEAN, T.SMALL_MUT_ARR_PTRS_CLEAN)
_C_STACK_WORDS = 64
_DANGLING = {
    Use.NONE: "is not in any block of the heap",
    Use.FREE: f"is {Emptied.FREE.value}",
    Use.IDLE: f"is {Emptied.NURSERY.value}",
    Use.USED: f"is {Emptied.TAIL.value}",
}


class Flaw(StrEnum):
    INVALID_HEADER = auto()
    DANGLING = auto()
    MALFORMED = auto()
    WRONG_TAG = auto()
    UNRECORDED = auto()


class Problem(NamedTuple):
    kind: Flaw
    holder: int  # the address of the object at fault, or 0 for a root
    holder_name: str
    holder_location: str | None
    field: str
    pointer: int
    message: str

    def sentence(self, privacy: Privacy) -> str:
        holder = self.holder_name + f" at {self.holder:#x}" * bool(self.holder)
        holder += f" (made at {self.holder_location})" if self.holder_location else ""
        if self.kind is Flaw.MALFORMED:
            return f"the {holder} is malformed: {self.message}"
        place = f"{self.field} of the {holder}" if self.holder else holder
        return f"{place} holds {privacy.word(self.pointer)}, which {self.message}"


class Verification(NamedTuple):
    objects: int
    counts: Counter[Flaw]
    problems: list[Problem]  # the first few of each kind
    collecting: bool
    unchecked: list[str]


def verify(stop: Stop, limit: int = 20) -> Verification:
    """`limit` bounds the problems described, not those counted; 0 describes all."""
    graph = graph_of(stop)
    if collector_phase(stop.runtime) is Phase.COMPACTING:
        why = "the compacting collector is rewriting the heap: nothing was checked"
        return Verification(0, Counter(), [], True, [why])
    return _Check(stop, graph, limit).run()


def count_skipped(stop: Stop) -> int:
    """How many live pointers lead to nothing that can be read, or to an object that cannot."""
    if graph_of(stop).looks_intact:
        return 0
    counts = verify(stop, 1).counts
    return counts[Flaw.INVALID_HEADER] + counts[Flaw.DANGLING] + counts[Flaw.MALFORMED]


class _Check:
    def __init__(self, stop: Stop, graph: Graph, limit: int) -> None:
        self._stop, self._graph, self._limit = stop, graph, limit or None
        self._space, self._labels = stop.shared(Space), stop.shared(Labels)
        fault = crash_of(stop.backend)
        is_crash = fault and (not was_sent(fault) or fault.code == SI_TKILL)
        self._crashed_thread = fault.thread if fault and is_crash else None
        self._collecting = is_collecting(stop.runtime, self._space, graph)
        self._blocks = graph.positions // self._space.block_words  # by node of the heap
        # By node: whether it is only what an earlier use of its block left behind.
        self._stale = np.zeros(len(graph.kind), bool)
        if not self._collecting:
            self._stale[: graph.heap_end] = graph.positions >= lookup(self._space.limits, self._blocks)
            self._stale[0] = False
        self._trusted = self._trusted_holders()
        self._counts = Counter[Flaw]()
        self._problems: list[Problem] = []

    def run(self) -> Verification:
        graph, unchecked = self._graph, list(self._graph.roots.caveats)
        self._check_pointers()
        if self._counts[Flaw.INVALID_HEADER] and not self._stop.memory.mappings:
            unchecked.append("no mappings are listed, so code that was loaded by GHCi looks like damage")
        self._check_shapes()
        self._check_tags()
        if self._collecting:
            unchecked.append("a collection is under way, so the mutable lists were not checked")
        else:
            try:
                self._check_generations()
            except DamageError as error:
                unchecked.append(f"the mutable lists cannot be read: {error}")
        objects, found = int(graph.live_counts.sum()), +self._counts  # without the kinds that do not occur
        return Verification(objects, found, self._problems[: self._limit], self._collecting, unchecked)

    def _trusted_holders(self) -> Array:
        """A guess from a register may lead to a half-built or long-dead object, so it takes a crash too."""
        graph, space = self._graph, self._space
        unsure = np.isin(space.head, space.allocating) | space.flagged("nonmoving") | space.flagged("swept")
        trusted = graph.surely_live()
        if self._crashed_thread is not None:
            trusted[: graph.heap_end] |= graph.live[: graph.heap_end] & ~lookup(unsure, self._blocks)
        trusted[graph.root] = True
        trusted &= ~self._stale
        # The runtime's C code passes through states that would be damage if it stopped there.
        in_hand = self._in_hand
        trusted[in_hand[self._collecting | graph.kinds.among([T.TSO, T.STACK])[graph.kind[in_hand]]]] = False
        return trusted

    @cached_property
    def _in_hand(self) -> Array:
        """The objects that an interrupted OS thread may be halfway through changing."""
        stop, graph, machine = self._stop, self._graph, self._stop.runtime.machine
        running, values = stop.shared(running_threads), list[int]()
        for thread in stop.backend.os_threads():
            if thread != self._crashed_thread:
                with log.skipping("an OS thread's registers", InspectError):
                    registers = stop.backend.registers(thread)
                    values += registers.values()
                    values += stop.memory.words(registers.get(machine.c_sp, 0), _C_STACK_WORDS)
                values += [v for each in running if each.os_thread == thread for _, v in each.guesses]
        pointers = distinct(np.array([value % (1 << 64) for value in values], np.uint64))
        nodes = np.concatenate([graph.nodes_around(pointers), graph.nodes_at(pointers)])
        return nodes[nodes > 0]

    def _report(self, kind: Flaw, edges: Array, message: Callable[[int], str]) -> None:
        graph = self._graph
        edges = edges[self._trusted[graph.holders(edges)] & ~graph.is_reserve(edges)]
        self._counts[kind] += len(edges)
        for edge in edges[: self._limit].tolist():
            if (holder := graph.holder(edge)) == graph.root:
                root = graph.root_of_edge(edge)
                number = f" {root.label}" if root.kind is RootKind.STABLE_POINTER else ""
                address, label, field = 0, Label(root.kind.replace("_", " ") + number), "root"
            else:
                address, label = graph.address(holder), self._labels.of_node(holder)
                field = self._labels.field(edge)
            pointer = graph.destination(edge) + int(graph.tags[edge])
            self._problems.append(Problem(kind, address, *label[:2], field, pointer, message(edge)))

    def _check_pointers(self) -> None:
        graph, space = self._graph, self._space
        positions = space.positions(graph.broken_addresses)
        inside = positions < space.words
        blocks = np.where(inside, positions // space.block_words, 0)
        allocated = inside & (space.use[blocks] == Use.USED)
        allocated &= (positions < space.limits[blocks]) | self._collecting
        static = np.flatnonzero(~inside & self._trusted[graph.holders(graph.broken_edges)])
        allocated[static] = [
            bool(self._stop.runtime.images.at(a)) for a in graph.broken_addresses[static].tolist()
        ]
        self._report(Flaw.INVALID_HEADER, graph.broken_edges[allocated], self._invalid_header)
        if not self._collecting:
            self._report(
                Flaw.INVALID_HEADER,
                graph.forwarded_edges,
                lambda _: "is reached through a forwarding pointer",
            )
        self._report(Flaw.DANGLING, graph.broken_edges[~allocated], self._dangling)
        if np.any(self._stale & graph.live):
            self._report(Flaw.DANGLING, np.flatnonzero(lookup(self._stale, graph.targets)), self._dangling)

    def _invalid_header(self, edge: int) -> str:
        try:
            header = self._stop.memory.word(self._graph.destination(edge))
        except DamageError:
            return "cannot be read"
        return f"has the header {header:#x}, which starts no closure"

    def _dangling(self, edge: int) -> str:
        space, pointer = self._space, self._graph.destination(edge)
        position = space.position(pointer)
        if position < space.words:
            return _DANGLING[Use(int(space.use[position // space.block_words]))]
        return "is outside the heap and the program" if pointer or self._graph.tags[edge] else "is null"

    def _check_shapes(self) -> None:
        graph = self._graph
        nodes = [node for node in sorted(graph.malformed) if self._trusted[node]]
        self._counts[Flaw.MALFORMED] = len(nodes)
        for node in nodes[: self._limit]:
            label, address = self._labels.of_node(node), graph.address(node)
            self._problems.append(
                Problem(Flaw.MALFORMED, address, *label[:2], "", address, graph.malformed[node])
            )

    def _allowed_tags(self) -> Array:
        """By kind, a bit for each tag that a pointer to it may have. No tag is always allowed."""
        graph, kinds, highest = self._graph, self._graph.kinds, self._space.word - 1
        # Before 9.0, every constructor of a large family could have the tag 1.
        of_constructors = (
            1 | 2 << kinds.tag.clip(0, highest - 1) | (self._stop.runtime.version < (9, 0, 0)) << 1
        )
        allowed = np.where(kinds.among(CONSTRUCTORS), of_constructors, 1).astype(np.uint8)
        allowed[kinds.type == T.CONTINUATION] |= 1 << 2  # as a function of two arguments
        allowed[0] = allowed[kinds.among(_ANY_TAG)] = 0xFF
        with_arity = kinds.among([*FUNCTIONS, T.CONTINUATION])
        functions = np.flatnonzero((graph.live_kinds | graph.live_static_kinds) & with_arity)
        arities = np.array(
            [self._stop.tables.arity(kinds.table(kind)) for kind in functions.tolist()], np.int64
        )
        allowed[functions] |= (1 << arities * (arities <= highest)).astype(np.uint8)
        return allowed

    def _check_tags(self) -> None:
        graph = self._graph
        allowed = lookup(self._allowed_tags(), graph.kind)
        allowed[self._stale] = 0xFF

        def message(edge: int) -> str:
            name = self._labels.of_node(int(graph.targets[edge])).name
            return f"has the tag {graph.tags[edge]}, which does not fit its {name}"

        self._report(
            Flaw.WRONG_TAG, np.flatnonzero(lookup(allowed, graph.targets) >> graph.tags & 1 == 0), message
        )

    def _check_generations(self) -> None:
        graph, runtime = self._graph, self._stop.runtime
        ages = np.full(len(graph.kind), len(runtime.generations) - 1, np.uint8)
        ages[1 : graph.heap_end] = lookup(self._space.generation, self._blocks)[1:]
        ages[self._stale] = len(runtime.generations) - 1
        found = Column(np.int64)
        for part, holders in edge_slices(graph.starts[: graph.root + 1]):
            found.extend(np.flatnonzero(ages.take(graph.targets[part]) < ages.take(holders)) + part.start)
        edges = found.take()
        edges = edges[~np.isin(edges, graph.weak_edges)]
        holders = graph.holders(edges)
        listed = marked(graph.nodes_at(remembered(runtime, self._space)), len(ages))
        excused = marked(np.concatenate([self._in_hand, graph.roots_of_kind(RootKind.CAF)]), len(ages))
        edges, holders = edges[~excused[holders]], holders[~excused[holders]]

        def message(reason: str) -> Callable[[int], str]:
            return lambda edge: f"is in generation {ages[graph.targets[edge]]}, and its older holder {reason}"

        self._report(Flaw.UNRECORDED, edges[~listed[holders]], message("is on no mutable list"))
        edges, holders = edges[listed[holders]], holders[listed[holders]]
        clean = graph.kinds.among(_SKIPPED_WHEN_CLEAN)[graph.kind[holders]]
        self._report(Flaw.UNRECORDED, edges[clean], message("is marked clean"))
        carded = graph.kinds.type[graph.kind[holders]] == T.MUT_ARR_PTRS_DIRTY
        unmarked = self._unmarked_cards(edges[carded], holders[carded])
        self._report(Flaw.UNRECORDED, unmarked, message("has that element's card unmarked"))

    def _unmarked_cards(self, edges: Array, holders: Array) -> Array:
        """Of a dirty array, a minor collection scans only the stretches whose card is marked."""
        graph, stop = self._graph, self._stop
        bits, unmarked = stop.runtime.layout.constants["MUT_ARR_PTRS_CARD_BITS"], Column(np.int64)
        for holder, run in runs(holders):
            array = stop.closures.expect(graph.address(holder), *ARRAYS)
            table = stop.memory.read(
                array.tail_address + array.length * self._space.word, -(-array.length >> bits)
            )
            cards = np.frombuffer(table, np.uint8)[edges[run] - graph.first_own_edge(holder) >> bits]
            unmarked.extend(edges[run][cards == 0])
        return unmarked.take()
