"""Words for the heap's objects, and for the pointers between them."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .. import log
from ..binary.closure_shapes import Tail
from ..binary.closure_types import CONSTRUCTORS, FUNCTIONS, THUNKS, ClosureType, thunk_title
from ..binary.names import name_of_symbol
from ..errors import DamageError
from ..stacks.frame_names import describe_frame
from .arrays import lookup
from .build import graph_of

if TYPE_CHECKING:
    from ..stacks.frames import Frame
    from ..stop import Stop
    from .arrays import Array
    from .groups import Group

_STATES = ("_CLEAN", "_DIRTY")
_SEVERAL: dict[int, str] = {ClosureType.TSO: "threads", ClosureType.IND_STATIC: "CAFs"}


class Label(NamedTuple):
    name: str  # "Main.Order", "thunk in Main.total", "ARR_WORDS"
    location: str | None = None  # where it was allocated
    module: str | None = None  # the module that allocated it or, failing that, defines it


class Labels:
    """Use `program.shared(Labels)`."""

    def __init__(self, stop: Stop) -> None:
        self._stop = stop
        self._graph = graph_of(stop)
        self._kinds = self._graph.kinds
        self._labels: dict[int, Label] = {0: Label("no closure")}

    def constructor(self, kind: int) -> str:
        """The name that `+RTS -hT` gives, without its package: a constructor, else a closure type."""
        table = self._kinds.table(kind)
        with log.skipping("a constructor's name", DamageError):
            if table.type in CONSTRUCTORS:
                return self._stop.tables.constructor(table).qualified
        return table.type.name

    def of_kind(self, kind: int) -> Label:
        if kind not in self._labels:
            self._labels[kind] = self._label(kind)
        return self._labels[kind]

    def _label(self, kind: int) -> Label:
        table, name = self._kinds.table(kind), self.constructor(kind)
        if table.type in FUNCTIONS or table.type in THUNKS:
            code = self._stop.names.of_table(table)
            title = code.title(table.address)
            if table.type in FUNCTIONS or code.source == "runtime":
                title = f"{'function' if table.type in FUNCTIONS else 'thunk'} {title}"
            else:
                title = thunk_title(table.type, title)
            return Label(title, code.location, code.module)
        if table.type not in CONSTRUCTORS:
            return Label(name.removesuffix(_STATES[0]).removesuffix(_STATES[1]))
        entry, module = self._stop.ipe.lookup(table.address), None
        with log.skipping("a constructor's module", DamageError):
            module = self._stop.tables.constructor(table).module or None
        return Label(name, entry.location, entry.module) if entry else Label(name, None, module)

    def of_node(self, node: int) -> Label:
        graph = self._graph
        if graph.type(node) == ClosureType.IND_STATIC:
            return self._caf(graph.address(node))
        if graph.type(node) == ClosureType.TSO:
            with log.skipping("a thread's number", DamageError):
                return Label(f"thread {self._stop.runtime.field(graph.address(node), 'StgTSO.id')}")
        return self.of_kind(int(graph.kind[node]))

    def of_group(self, group: Group) -> Label:
        graph, label = self._graph, self.of_node(group.node)
        if len(group.heads) > 1 and graph.type(group.node) in _SEVERAL:
            return Label(_SEVERAL[graph.type(group.node)])
        has_one_site = np.all(lookup(graph.kind, group.heads) == graph.kind[group.node])
        return label if has_one_site else Label(label.name)

    def _caf(self, address: int) -> Label:
        stop = self._stop
        code = stop.names.of_table(table) if (table := stop.closures.caf_code(address)) else None
        if not (code and code.name) and (symbol := stop.runtime.images.symbol_at(address)):
            code = name_of_symbol(symbol)
        if code is None:
            return Label(f"CAF {address:#x}")
        return Label(f"CAF {code.title(address)}", code.location, code.module)

    @cached_property
    def classes(self) -> Array:
        """By kind: one number for all the tables of a constructor, or all the states of a mutable object."""
        live, code = np.flatnonzero(self._graph.live_kinds).tolist(), self._kinds.among(FUNCTIONS | THUNKS)
        numbers: dict[str | int, int] = {}
        classes = self._kinds.type.astype(np.int32)  # That is enough for static closures.
        for kind in live:
            key = kind if code[kind] else self.constructor(kind).replace(*_STATES)
            classes[kind] = numbers.setdefault(key, max(ClosureType) + 1 + len(numbers))
        return classes

    def field(self, edge: int) -> str:
        """Which part of its holder an edge is."""
        graph = self._graph
        holder = int(graph.holders(np.array([edge]))[0])
        start, shape = graph.first_own_edge(holder), self._kinds.shape(graph.kind[holder])
        if edge < start:
            return "as the key of a weak pointer"
        if shape.tail is Tail.POINTERS:
            return f"element {edge - start}"
        with log.skipping("a field's name", DamageError):
            closure = self._stop.closures.at(graph.address(holder))
            fields = [field for field in (*closure.fields(), *closure.items()) if field.is_pointer]
            if edge - start < self._kinds.fields[graph.kind[holder]]:
                name = closure.shape.slots[edge - start].name
            else:
                matches = self._lead_like(edge, [field.value for field in fields])
                name = fields[matches[-1]].name if matches else ""
            if name:
                return f"field {name}"
            if frame := self.frame(edge):
                return f"frame {describe_frame(self._stop, frame).text}"
        return "code"

    def _lead_like(self, edge: int, values: list[int]) -> list[int]:
        """The indices of the values that lead where an edge does."""
        graph, pointers = self._graph, np.array(values, np.uint64)
        if graph.targets[edge]:
            return list(np.flatnonzero(graph.nodes_at(pointers) == graph.targets[edge]).tolist())
        untagged = pointers & ~np.uint64(graph.space.word - 1)
        return list(np.flatnonzero(untagged == graph.pointer(edge) & -graph.space.word).tolist())

    def frame(self, edge: int) -> Frame | None:
        """The innermost frame, in the stack that holds an edge, that leads where the edge does."""
        graph, stop = self._graph, self._stop
        frames: list[Frame] = []
        values: list[int] = []
        with log.skipping("some frames", DamageError):
            stack = stop.closures.at(graph.address(int(graph.holders(np.array([edge]))[0])))
            if stack.shape.tail not in (Tail.STACK, Tail.FRAMES):
                return None
            live = next(
                (each.settled_sp for each in graph.roots.running if each.stack == stack.address), None
            )
            start, end = (live, stop.walker.bounds(stack.address)[1]) if live else stop.frames.extent(stack)
            for frame in stop.frames.between(start, end):
                layout = stop.frames.layout(frame.address)
                held = [stop.memory.word(frame.address + at * graph.space.word) for at in layout.pointers]
                held += filter(None, [layout.srt])
                frames += [frame] * len(held)
                values += held
        matches = self._lead_like(edge, values)
        return frames[matches[0]] if matches else None
