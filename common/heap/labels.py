"""Words for the heap's objects, and for the pointers between them."""

from __future__ import annotations

from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .. import log
from ..binary.closure_shapes import Tail
from ..binary.closure_types import CONSTRUCTORS, FUNCTIONS, THUNKS, ClosureType, thunk_title
from ..binary.code_name import NamedBy
from ..binary.names import name_of_symbol
from ..errors import DamageError
from ..stacks.frame_names import describe_frame
from .arrays import largest, lookup
from .build import graph_of
from .roots import settled_sps

if TYPE_CHECKING:
    from ..binary.info_tables import Constructor
    from ..stacks.frames import Frame
    from ..stop import Stop
    from .arrays import Array
    from .groups import Group

_STATES = ("_CLEAN", "_DIRTY")
_ELEMENT_FIELDS = {"Data.Map.Internal.Bin": 2, "Data.Set.Internal.Bin": 1, "Data.HashMap.Internal.Leaf": 2}
_MAX_NAMED = 200
_SPARE_CLASSES = 32  # for the users of `classes` to give out
_TIMER_MODULES = ("GHC.Event.PSQ", "GHC.Internal.Event.PSQ")
_SEVERAL: dict[int, str] = {ClosureType.TSO: "threads", ClosureType.IND_STATIC: "CAFs"}


class Label(NamedTuple):
    name: str  # "Main.Order", "thunk in Main.total", "ARR_WORDS"
    location: str | None = None  # where it was allocated
    module: str | None = None  # the module that allocated it or, failing that, defines it


def constructors_named(constructors: dict[int, Constructor], name: str) -> dict[int, Constructor]:
    """A name may be qualified, and an operator may be in parentheses."""
    spellings = {name, name.removeprefix("(").removesuffix(")")}
    return {kind: each for kind, each in constructors.items() if spellings & {each.name, each.qualified}}


class Labels:
    """Use `stop.shared(Labels)`."""

    def __init__(self, stop: Stop) -> None:
        self._stop = stop
        self._graph = graph_of(stop)
        self._kinds = self._graph.kinds
        self._labels: dict[int, Label] = {0: Label("no closure")}

    def constructor_of(self, kind: int) -> Constructor | None:
        table = self._kinds.table(kind)
        with log.skipping("a constructor's name", DamageError):
            return self._stop.tables.constructor(table) if table.type in CONSTRUCTORS else None
        return None

    def constructors(self, kinds: Array) -> dict[int, Constructor]:
        """By kind, of those that a mask chooses."""
        chosen = np.flatnonzero(kinds & self._kinds.among(CONSTRUCTORS)).tolist()
        return {kind: own for kind in chosen if (own := self.constructor_of(kind))}

    @cached_property
    def live_constructors(self) -> dict[int, Constructor]:
        return self.constructors(self._graph.live_kinds)

    def constructor(self, kind: int) -> str:
        """The name that `+RTS -hT` gives, without its package: a constructor, else a closure type."""
        own = self.constructor_of(kind)
        return own.qualified if own else self._kinds.table(kind).type.name

    def name(self, kind: int) -> str:
        """The same, but a thunk or a function by the name of its code, if that has one."""
        is_named = kind in self._worth_naming and self._stop.names.of_table(self._kinds.table(kind)).name
        return self.of_kind(kind).name if is_named else self.constructor(kind)

    @cached_property
    def _worth_naming(self) -> set[int]:
        """In a large program, working out every name would take longer than the census."""
        symbols = (image.symbol_named("stg_IND_info") for image in self._stop.runtime.images.all)
        if not any(symbols) and not len(self._stop.ipe):
            return set()
        code = np.flatnonzero(self._graph.live_kinds & self._kinds.among(FUNCTIONS | THUNKS))
        return set(code[largest(self._graph.live_bytes[code], _MAX_NAMED)].tolist())

    def of_kind(self, kind: int) -> Label:
        if kind not in self._labels:
            self._labels[kind] = self._label(kind)
        return self._labels[kind]

    def _label(self, kind: int) -> Label:
        table, name = self._kinds.table(kind), self.constructor(kind)
        if table.type in FUNCTIONS or table.type in THUNKS:
            code = self._stop.names.of_table(table)
            title = code.title(table.address)
            if table.type in FUNCTIONS or code.source is NamedBy.RUNTIME:
                title = f"{'function' if table.type in FUNCTIONS else 'thunk'} {title}"
            else:
                title = thunk_title(table.type, title, code.inferred)
            return Label(title, code.location, code.module)
        if table.type not in CONSTRUCTORS:
            return Label(name.removesuffix(_STATES[0]).removesuffix(_STATES[1]))
        entry, own = self._stop.ipe.lookup(table.address), self.constructor_of(kind)
        module = (own and own.module) or None
        return Label(name, entry.location, entry.module) if entry else Label(name, None, module)

    def of_node(self, node: int) -> Label:
        graph = self._graph
        if graph.type(node) == ClosureType.IND_STATIC:
            return self._caf(graph.address(node))
        if graph.type(node) == ClosureType.TSO:
            thread = np.array([node])
            state = "finished " if self.finished_among(thread) else ""
            return Label(f"{state}thread {graph.field(thread, 'StgTSO.id')[0]}")
        return self.of_kind(int(graph.kind[node]))

    def of_group(self, group: Group) -> Label:
        graph, label = self._graph, self.of_node(group.node)
        if len(group.heads) > 1 and graph.type(group.node) in _SEVERAL:
            return Label(_SEVERAL[graph.type(group.node)])
        has_one_site = np.all(lookup(graph.kind, group.heads) == graph.kind[group.node])
        return label if has_one_site else Label(label.name)

    def sites_of(self, nodes: Array) -> list[tuple[str, float]]:
        """Each known location that allocated some of the nodes, with its share; the commonest first."""
        counts, found = np.bincount(lookup(self._graph.kind, nodes)), Counter[str]()
        for kind in np.flatnonzero(counts).tolist():
            if location := self.of_kind(kind).location:
                found[location] += int(counts[kind])
        return [(location, count / len(nodes)) for location, count in found.most_common()]

    def finished_among(self, threads: Array) -> int:
        states = self._graph.field(threads, "StgTSO.what_next")
        return int(np.isin(states, list(self._stop.threads.endings)).sum())

    @cached_property
    def _timer_kinds(self) -> list[int]:
        return [
            each
            for each, own in self.live_constructors.items()
            if own.module in _TIMER_MODULES and own.name in ("Bin", "Tip")
        ]

    def pending_timers(self, kind: int) -> int:
        """How many there are, if a kind is a node of the timer manager's queue; else 0."""
        return int(self._graph.live_counts[self._timer_kinds].sum()) if kind in self._timer_kinds else 0

    def note(self, group: Group) -> str | None:
        """What the runtime's objects mean to the program."""
        graph = self._graph
        if graph.type(group.node) == ClosureType.TSO and len(group.heads) > 1:
            finished = self.finished_among(group.heads)
            return f"{finished:,} have finished" if finished else None
        timers = self.pending_timers(int(graph.kind[group.node]))
        return f"{timers:,} pending timers" if timers > 1 else None

    def _caf(self, address: int) -> Label:
        stop = self._stop
        code = stop.names.of_table(table) if (table := stop.closures.caf_code(address)) else None
        if not (code and code.name) and (symbol := stop.runtime.images.symbol_at(address)):
            code = name_of_symbol(symbol)
        if code is None:
            return Label(f"CAF {address:#x}")
        return Label(
            thunk_title(ClosureType.IND_STATIC, code.title(address), code.inferred),
            code.location,
            code.module,
        )

    @cached_property
    def classes(self) -> Array:
        """By kind: one number for all the tables of a constructor, or all the states of a mutable object."""
        live, code = np.flatnonzero(self._graph.live_kinds).tolist(), self._kinds.among(FUNCTIONS | THUNKS)
        numbers: dict[str | int, int] = {}
        classes = self._kinds.type.astype(np.int32)  # That is enough for static closures.
        for kind in live:
            key = kind if code[kind] else self.constructor(kind).replace(*_STATES)
            classes[kind] = numbers.setdefault(key, max(ClosureType) + 1 + len(numbers))
        return classes.astype(np.min_scalar_type(int(classes.max()) + _SPARE_CLASSES))

    @cached_property
    def element_fields(self) -> Array:
        """By kind: how many of its first fields hold elements, and not more of their container."""
        counts = np.zeros(len(self._kinds), np.uint8)
        for kind, own in self.live_constructors.items():
            counts[kind] = 1 if own.name == ":" else _ELEMENT_FIELDS.get(own.qualified, 0)
        return counts

    def field_name(self, edge: int) -> str | None:
        """The name or number of the field that an edge is, if it is one."""
        from ..values.fields import field_name  # With it come all the printers, which a census does without.

        graph, stop = self._graph, self._stop
        holder = graph.holder(edge)
        kind, index = graph.kind[holder], edge - graph.first_own_edge(holder)
        with log.skipping("a field's name", DamageError):
            closure = stop.closures.at(graph.address(holder))
            if 0 <= index < self._kinds.fields[kind]:
                offset = (int(self._kinds.first[kind]) + index) * stop.memory.word_size
                return field_name(stop, closure, closure.address + offset)
            fields = [field for field in (*closure.fields(), *closure.items()) if field.is_pointer]
            if matches := self._lead_like(edge, [field.value for field in fields]):
                field = fields[matches[-1]]
                return field_name(stop, closure, field.address) or field.name
        return None

    def field(self, edge: int) -> str:
        """Which part of its holder an edge is."""
        holder = self._graph.holder(edge)
        index = edge - self._graph.first_own_edge(holder)
        if index < 0:
            return "as the key of a weak pointer"
        if self._kinds.shape(self._graph.kind[holder]).tail is Tail.POINTERS:
            return f"element {index}"
        if name := self.field_name(edge):
            return f"field {name}"
        with log.skipping("a frame's name", DamageError):
            if frame := self.frame(edge):
                return f"frame {describe_frame(self._stop, frame).text}"
        return "code"

    def _lead_like(self, edge: int, values: list[int]) -> list[int]:
        """The indices of the values that lead where an edge does."""
        graph, pointers = self._graph, np.array(values, np.uint64)
        if graph.targets[edge]:
            return list(np.flatnonzero(graph.nodes_at(pointers) == graph.targets[edge]).tolist())
        untagged = pointers & ~np.uint64(self._stop.closures.tag_mask)
        return list(np.flatnonzero(untagged == graph.destination(edge)).tolist())

    def frame(self, edge: int) -> Frame | None:
        """The innermost frame, in the stack that holds an edge, that leads where the edge does."""
        graph, stop, word = self._graph, self._stop, self._stop.memory.word_size
        frames: list[Frame] = []
        values: list[int] = []
        with log.skipping("some frames", DamageError):
            stack = stop.closures.at(graph.address(graph.holder(edge)))
            if stack.shape.tail not in (Tail.STACK, Tail.FRAMES):
                return None
            live = stop.shared(settled_sps).get(stack.address)
            start, end = (live, stop.walker.bounds(stack.address).stop) if live else stop.frames.extent(stack)
            for frame in stop.frames.between(start, end):
                layout = stop.frames.layout(frame.address)
                held = [stop.memory.word(frame.address + at * word) for at in layout.pointers]
                held += filter(None, [layout.srt])
                frames += [frame] * len(held)
                values += held
        matches = self._lead_like(edge, values)
        return frames[matches[0]] if matches else None
