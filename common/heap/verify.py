"""A sanity check of the live heap that needs no debug runtime."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .. import log
from ..binary.closure_types import ARRAYS, CONSTRUCTORS, FUNCTIONS, ClosureType
from ..errors import DamageError, InspectError
from ..rts.collector import Phase, collector_phase
from ..rts.leftovers import Emptied
from ..target.signals import SI_TKILL, crash_of, was_sent
from .arrays import Column, distinct, lookup, marked, runs, slices
from .build import graph_of
from .collector import is_collecting, remembered
from .labels import Label, Labels
from .roots import RootKind
from .space import Use

if TYPE_CHECKING:
    from collections.abc import Callable

    from ..privacy import Privacy
    from ..stop import Stop
    from .arrays import Array

T = ClosureType
KINDS = ("invalid_header", "dangling", "malformed", "wrong_tag", "unrecorded")

_ANY_TAG = (T.PAP, T.BCO, T.WHITEHOLE, T.IND_STATIC, T.COMPACT_NFDATA)
_SKIPPED_WHEN_CLEAN = (T.MUT_ARR_PTRS_CLEAN, T.SMALL_MUT_ARR_PTRS_CLEAN)
_C_STACK_WORDS = 64
_DANGLING = {
    Use.NONE: "is not in any block of the heap",
    Use.FREE: f"is {Emptied.FREE.value}",
    Use.IDLE: f"is {Emptied.NURSERY.value}",
    Use.USED: f"is {Emptied.TAIL.value}",
}


class Problem(NamedTuple):
    kind: str  # one of KINDS
    holder: int  # the address of the object at fault, or 0 for a root
    holder_name: str
    holder_location: str | None
    field: str
    pointer: int
    message: str

    def sentence(self, privacy: Privacy) -> str:
        holder = self.holder_name + f" at {self.holder:#x}" * bool(self.holder)
        holder += f" (made at {self.holder_location})" if self.holder_location else ""
        if not self.field:
            return f"the {holder} is malformed: {self.message}"
        place = holder if self.field == "root" else f"{self.field} of the {holder}"
        return f"{place} holds {privacy.word(self.pointer)}, which {self.message}"


class Verification(NamedTuple):
    objects: int
    counts: dict[str, int]  # by kind, of those that occur
    problems: list[Problem]  # the first few of each kind
    collecting: bool
    unchecked: list[str]


def verify(stop: Stop, limit: int = 20) -> Verification:
    """`limit` bounds the problems described, not those counted; 0 describes all."""
    return _Check(stop, limit).run()


def count_skipped(stop: Stop) -> int:
    """How many live pointers lead to nothing that can be read, or to an object that cannot."""
    if graph_of(stop).looks_intact:
        return 0
    counts = verify(stop, 1).counts
    return sum(counts.get(kind, 0) for kind in ("invalid_header", "dangling", "malformed"))


class _Check:
    def __init__(self, stop: Stop, limit: int) -> None:
        self._stop = stop
        self._graph = graph_of(stop)
        self._space = self._graph.space
        self._labels = stop.shared(Labels)
        self._limit = limit or None
        self._counts: dict[str, int] = {}
        self._problems: list[Problem] = []

    def run(self) -> Verification:
        graph = self._graph
        self._exact = graph.reached_from(graph.successors(graph.root)[: graph.roots.exact_count])
        self._collecting = is_collecting(self._stop, graph)
        unchecked = list(graph.roots.caveats)
        objects = int(np.count_nonzero(graph.live[: graph.heap_end]))
        if collector_phase(self._stop.runtime) is Phase.COMPACTING:
            return Verification(
                0, {}, [], True, ["the compacting collector is rewriting the heap: nothing was checked"]
            )
        stale = self._stale()
        self._trusted = self._trusted_holders(stale)
        self._check_pointers(stale)
        if "invalid_header" in self._counts and not self._stop.memory.mappings:
            unchecked.append("no mappings are listed, so code that was loaded by GHCi looks like damage")
        self._check_shapes()
        self._check_tags(stale)
        if self._collecting:
            unchecked.append("a collection is under way, so the mutable lists were not checked")
        else:
            try:
                self._check_generations(stale)
            except DamageError as error:
                unchecked.append(f"the mutable lists cannot be read: {error}")
        return Verification(objects, self._counts, self._problems[: self._limit], self._collecting, unchecked)

    @cached_property
    def _blocks(self) -> Array:
        """By node of the heap."""
        blocks: Array = self._graph.positions // self._space.block_words
        return blocks

    def _stale(self) -> Array:
        """By node: whether it is only what an earlier use of its block left behind."""
        graph, space = self._graph, self._space
        stale = np.zeros(len(graph.kind), bool)
        if not self._collecting:
            stale[1 : graph.heap_end] = (graph.positions >= lookup(space.limits, self._blocks))[1:]
        return stale

    def _trusted_holders(self, stale: Array) -> Array:
        """A guess from a register may lead to a half-built or long-dead object, so it takes a crash too."""
        graph, space = self._graph, self._space
        unsure = np.isin(space.head, space.allocating) | space.flagged("nonmoving") | space.flagged("swept")
        trusted = self._exact.copy()
        guessed = graph.live[: graph.heap_end] & (self._crashed_thread is not None)
        trusted[: graph.heap_end] |= guessed & ~lookup(unsure, self._blocks)
        trusted[graph.root] = True
        trusted &= ~stale
        # The runtime's C code passes through states that would be damage if it stopped there.
        in_hand = self._in_hand
        trusted[in_hand[self._collecting | graph.kinds.among([T.TSO, T.STACK])[graph.kind[in_hand]]]] = False
        return trusted

    @cached_property
    def _crashed_thread(self) -> int | None:
        fault = crash_of(self._stop.backend)
        return fault.thread if fault and (not was_sent(fault) or fault.code == SI_TKILL) else None

    @cached_property
    def _in_hand(self) -> Array:
        """The objects that an interrupted OS thread may be halfway through changing."""
        stop, graph, machine = self._stop, self._graph, self._stop.runtime.machine
        values: list[int] = []
        for thread in stop.backend.os_threads():
            if thread != self._crashed_thread:
                with log.skipping("an OS thread's registers", InspectError):
                    registers = stop.backend.registers(thread)
                    values += registers.values()
                    values += stop.memory.words(registers.get(machine.c_sp, 0), _C_STACK_WORDS)
                values += [
                    v for each in graph.roots.running if each.os_thread == thread for _, v in each.guesses
                ]
        pointers = distinct(np.array([value % (1 << 64) for value in values], np.uint64))
        nodes = np.concatenate(
            [graph.nodes_around(self._space.positions(pointers)), graph.nodes_at(pointers)]
        )
        return nodes[nodes > 0]

    def _report(self, kind: str, edges: Array, message: Callable[[int], str]) -> None:
        graph = self._graph
        edges = edges[self._trusted[graph.holders(edges)] & ~graph.is_reserve(edges)]
        if len(edges):
            self._counts[kind] = self._counts.get(kind, 0) + len(edges)
        for edge, holder in zip(edges[: self._limit].tolist(), graph.holders(edges[: self._limit]).tolist()):
            if holder == graph.root:
                root = graph.root_of_edge(edge)
                number = f" {root.label}" if root.kind is RootKind.STABLE_POINTER else ""
                address, label, field = 0, Label(root.kind.replace("_", " ") + number), "root"
            else:
                address, label, field = (
                    graph.address(holder),
                    self._labels.of_node(holder),
                    self._labels.field(edge),
                )
            problem = Problem(
                kind, address, label.name, label.location, field, graph.pointer(edge), message(edge)
            )
            self._problems.append(problem)

    def _check_pointers(self, stale: Array) -> None:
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
        self._report("invalid_header", graph.broken_edges[allocated], self._invalid_header)
        if not self._collecting:
            self._report(
                "invalid_header", graph.forwarded_edges, lambda _: "is reached through a forwarding pointer"
            )
        self._report("dangling", graph.broken_edges[~allocated], self._dangling)
        if np.any(stale & graph.live):
            self._report("dangling", np.flatnonzero(lookup(stale, graph.targets)), self._dangling)

    def _invalid_header(self, edge: int) -> str:
        try:
            header = self._stop.memory.word(self._graph.pointer(edge) & -self._space.word)
        except DamageError:
            return "cannot be read"
        return f"has the header {header:#x}, which starts no closure"

    def _dangling(self, edge: int) -> str:
        space, pointer = self._space, self._graph.pointer(edge)
        position = space.position(pointer)
        if position < space.words:
            return _DANGLING[Use(int(space.use[position // space.block_words]))]
        return "is outside the heap and the program" if pointer else "is null"

    def _check_shapes(self) -> None:
        graph = self._graph
        nodes = [node for node in sorted(graph.malformed) if self._trusted[node]]
        if nodes:
            self._counts["malformed"] = len(nodes)
        for node in nodes[: self._limit]:
            label, address = self._labels.of_node(node), graph.address(node)
            self._problems.append(
                Problem("malformed", address, *label[:2], "", address, graph.malformed[node])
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
        functions = np.flatnonzero(marked(graph.kind[graph.live], len(kinds)) & with_arity)
        arities = np.array(
            [self._stop.tables.arity(kinds.table(kind)) for kind in functions.tolist()], np.int64
        )
        allowed[functions] |= (1 << arities * (arities <= highest)).astype(np.uint8)
        return allowed

    def _check_tags(self, stale: Array) -> None:
        graph = self._graph
        allowed = lookup(self._allowed_tags(), graph.kind)
        allowed[stale] = 0xFF

        def message(edge: int) -> str:
            name = self._labels.of_node(int(graph.targets[edge])).name
            return f"has the tag {graph.tags[edge]}, which does not fit its {name}"

        self._report(
            "wrong_tag", np.flatnonzero(lookup(allowed, graph.targets) >> graph.tags & 1 == 0), message
        )

    def _check_generations(self, stale: Array) -> None:
        graph, space = self._graph, self._space
        ages = np.full(len(graph.kind), len(space.generations) - 1, np.uint8)
        ages[1 : graph.heap_end] = lookup(space.generation, self._blocks)[1:]
        ages[stale] = len(space.generations) - 1
        found = Column(np.int64)
        for part in slices(graph.root):
            starts = graph.starts[part.start : part.stop + 1]
            held = lookup(ages, graph.targets[starts[0] : starts[-1]])
            found.extend(np.flatnonzero(held < np.repeat(ages[part], np.diff(starts))) + starts[0])
        edges = found.take()
        edges = edges[~np.isin(edges, graph.weak_edges)]
        holders = graph.holders(edges)
        listed, excused = np.zeros(len(ages), bool), np.zeros(len(ages), bool)
        listed[remembered(self._stop, graph)] = True
        excused[self._in_hand] = excused[graph.roots_of_kind(RootKind.CAF)] = True
        edges, holders = edges[~excused[holders]], holders[~excused[holders]]

        def message(reason: str) -> Callable[[int], str]:
            return lambda edge: f"is in generation {ages[graph.targets[edge]]}, and its older holder {reason}"

        self._report("unrecorded", edges[~listed[holders]], message("is on no mutable list"))
        edges, holders = edges[listed[holders]], holders[listed[holders]]
        clean = graph.kinds.among(_SKIPPED_WHEN_CLEAN)[graph.kind[holders]]
        self._report("unrecorded", edges[clean], message("is marked clean"))
        carded = graph.kinds.type[graph.kind[holders]] == T.MUT_ARR_PTRS_DIRTY
        unmarked = self._unmarked_cards(edges[carded], holders[carded])
        self._report("unrecorded", unmarked, message("has that element's card unmarked"))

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
