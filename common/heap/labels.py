"""Words for the heap's objects, and for the pointers between them."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..binary.closure_shapes import Tail
from ..binary.closure_types import CONSTRUCTORS, FUNCTIONS, THUNKS, ClosureType
from ..binary.names import name_of_symbol
from ..errors import DamageError
from ..stacks.frame_names import describe_frame
from .graph import Graph

if TYPE_CHECKING:
    from ..stacks.frames import Frame
    from ..stop import Stop
    from .arrays import Array

_STATES = ("_CLEAN", "_DIRTY")


class Label(NamedTuple):
    name: str  # "Main.Order", "thunk in Main.total", "ARR_WORDS"
    location: str | None = None  # where it was allocated
    module: str | None = None  # the module that allocated it or, failing that, defines it


class Labels:
    """Use `program.shared(Labels)`."""

    def __init__(self, stop: Stop) -> None:
        self._stop = stop
        self._graph = stop.shared(Graph)
        self._kinds = self._graph.kinds
        self._labels: dict[int, Label] = {0: Label("no closure")}

    def constructor(self, kind: int) -> str:
        """The name that `+RTS -hT` gives, without its package: a constructor, else a closure type."""
        table = self._kinds.table(kind)
        with suppress(DamageError):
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
            what = (
                "function" if table.type in FUNCTIONS else "thunk" if code.source == "runtime" else "thunk in"
            )
            return Label(f"{what} {code.title(table.address)}", code.location, code.module)
        if table.type not in CONSTRUCTORS:
            return Label(name.removesuffix(_STATES[0]).removesuffix(_STATES[1]))
        entry, module = self._stop.ipe.lookup(table.address), None
        with suppress(DamageError):
            module = self._stop.tables.constructor(table).module or None
        return Label(name, entry.location, entry.module) if entry else Label(name, None, module)

    def of_node(self, node: int) -> Label:
        graph = self._graph
        if graph.type(node) == ClosureType.IND_STATIC:
            return self._caf(graph.address(node))
        if graph.type(node) == ClosureType.TSO:
            with suppress(DamageError):
                return Label(f"thread {self._stop.runtime.field(graph.address(node), 'StgTSO.id')}")
        return self.of_kind(int(graph.kind[node]))

    def _caf(self, address: int) -> Label:
        stop, code = self._stop, None
        with suppress(DamageError):
            table = stop.tables.find(stop.runtime.field(address, "StgIndStatic.saved_info"))
            code = stop.names.of_table(table) if table and table.type == ClosureType.THUNK_STATIC else None
        if not (code and code.name) and (symbol := stop.runtime.images.symbol_at(address)):
            code = name_of_symbol(symbol)
        if code is None:
            return Label(f"CAF {address:#x}")
        return Label(f"CAF {code.title(address)}", code.location, code.module)

    @cached_property
    def classes(self) -> Array:
        """By kind: one kind for all the tables of a constructor, or all the states of a mutable object."""
        classes = np.arange(len(self._kinds), dtype=np.int32)
        first: dict[str, int] = {}
        for kind in np.flatnonzero(self._graph.live_kinds & ~self._kinds.among(FUNCTIONS | THUNKS)).tolist():
            classes[kind] = first.setdefault(self.constructor(kind).replace(*_STATES), kind) if kind else 0
        return classes

    def edge_between(self, holder: int, node: int) -> int:
        return int(self._graph.starts[holder] + np.argmax(self._graph.successors(holder) == node))

    def field(self, edge: int) -> str:
        """Which part of its holder an edge is."""
        graph = self._graph
        holder = int(graph.holders(np.array([edge]))[0])
        start, shape = graph.first_own_edge(holder), self._kinds.shape(graph.kind[holder])
        if edge < start:
            return "as the key of a weak pointer"
        if shape.tail is Tail.POINTERS:
            return f"element {edge - start}"
        with suppress(DamageError):
            closure = self._stop.closures.at(graph.address(holder))
            fields = [field for field in (*closure.fields(), *closure.items()) if field.is_pointer]
            if edge - start < self._kinds.count[graph.kind[holder]]:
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
        with suppress(DamageError):
            stack = stop.closures.at(graph.address(int(graph.holders(np.array([edge]))[0])))
            if stack.shape.tail not in (Tail.STACK, Tail.FRAMES):
                return None
            live = graph.live_stacks.get(stack.address)
            start, end = (live, stop.walker.bounds(stack.address)[1]) if live else stop.frames.extent(stack)
            for frame in stop.frames.between(start, end):
                held = [field.value for field in stop.frames.fields(frame) if field.is_pointer]
                held += filter(None, [stop.tables.srt(frame.table)])
                frames += [frame] * len(held)
                values += held
        matches = self._lead_like(edge, values)
        return frames[matches[0]] if matches else None
