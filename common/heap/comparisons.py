"""One comparison, made of many values at once.

Values that share a constructor share a layout, so one of them shows where the field of all lies. What has no
such plan, like a key of a map or a date, is read one value at a time.
"""

from __future__ import annotations

from enum import IntEnum
from fractions import Fraction
from typing import TYPE_CHECKING

import numpy as np

from .. import log
from ..binary.closure_types import CONSTRUCTORS, MUT_VARS, MVARS, ClosureType
from ..datatypes.storage import Pointer, Record, Scalar, Sum
from ..datatypes.syntax import LIST
from ..errors import DamageError, InspectError
from ..values.nodes import Context, Mismatch, Unpacked, Value, cell_of
from ..values.numbers import box_scalar, boxed
from ..values.paths import NoSuchFieldError, PathError, Step, UnevaluatedError, next_steps, unwrapped, walk
from ..values.queries import HOLDS, OF_CONSTRUCTORS, OF_STRINGS, ConstructorName, FieldPath, Relation
from ..values.reader import record_of
from ..values.registry import name_under, package_of, printer_for
from ..values.sequences import byte_string, list_cell, text_chunk, text_encoding
from ..values.tree import GLANCE, summary
from .arrays import distinct, lookup, runs
from .progress import progress
from .words import records_at, words_at

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..datatypes.storage import Member, Storage
    from ..stop import Stop
    from ..target.memory import Memory
    from ..values.nodes import Cell
    from ..values.queries import Comparison, Operand
    from .arrays import Array
    from .graph import Graph

_FEW = 8  # values, which are not worth a plan
_MAX_STEPS = 64
_WINDOW_BITS = 20
_CONTENTS = {
    **dict.fromkeys(MUT_VARS, "var"),
    **dict.fromkeys(MVARS, "value"),
    ClosureType.TVAR: "current_value",
}
_WRAPPERS = ("Just", "STRef", "MVar", "TVar")
_FIRST = Step("1", is_field=True)


class Truth(IntEnum):
    """In this order, `&&` is the least of two and `||` the greatest."""

    FALSE = 0
    THUNK = 1
    TRUE = 2


def _outcomes(holds: Array) -> Array:
    result: Array = holds.astype(np.uint8) * np.uint8(Truth.TRUE)
    return result


class Comparer:
    def __init__(self, stop: Stop, graph: Graph, comparison: Comparison) -> None:
        self._stop, self._graph, self._context = stop, graph, Context(stop, GLANCE)
        self._path, self._relation, self._other = comparison
        self._header = stop.runtime.layout.sizes["StgHeader"]
        self.has_compared = False
        self.mistake: InspectError | None = None  # what to say if no value could be compared

    def of(self, nodes: Array) -> Array:
        if isinstance(self._other, FieldPath):
            return self._singly(self._graph.addresses(nodes), Value(0), self._path.steps)
        return self._closures(nodes, Value(0), self._path.steps, 0)

    # One value

    def _one(self, value: Value, steps: tuple[Step, ...]) -> Truth:
        other: Operand | Fraction | None = self._other
        try:
            found = walk(self._stop, value, steps)
            nodes = unwrapped(self._stop, found)
            if isinstance(other, FieldPath):
                last = unwrapped(self._stop, walk(self._stop, value, other.steps))[-1]
                if last.is_thunk:
                    return Truth.THUNK
                is_nullary = last.constructor and isinstance(last.parts, str) and not last.is_raw
                other = ConstructorName(last.constructor or "") if is_nullary else last.plain
        except UnevaluatedError:
            return Truth.THUNK
        except NoSuchFieldError as error:
            self.mistake = self.mistake or (error if error.has_fields else None)
            return Truth.FALSE
        except (PathError, DamageError):
            return Truth.FALSE
        holds, plain = HOLDS[self._relation], nodes[-1].plain
        if isinstance(other, ConstructorName) and self._relation in OF_CONSTRUCTORS:
            names = [node.constructor for node in nodes] + [LIST] * (plain == "")
            if other.name in names or not nodes[-1].is_thunk:
                self.has_compared = self.has_compared or any(names)
                if not any(names) and plain is not None:
                    self._mismatch(found)
                return Truth.TRUE if holds(other.name in names, True) else Truth.FALSE
        if nodes[-1].is_thunk:
            return Truth.THUNK
        plain = "" if isinstance(other, str) and nodes[-1].constructor == LIST else plain
        are_strings = isinstance(plain, str) and isinstance(other, str)
        are_numbers = all(isinstance(each, int | float | Fraction) for each in (plain, other))
        if are_strings or (are_numbers and self._relation not in OF_STRINGS):
            self.has_compared = True
            is_inexact = isinstance(other, float) and isinstance(plain, Fraction) and abs(plain) < 1e308
            return Truth.TRUE if holds(float(plain or 0) if is_inexact else plain, other) else Truth.FALSE
        if nodes[-1].constructor != "Nothing":
            self._mismatch(found)
        return Truth.TRUE if self._relation is Relation.UNEQUAL else Truth.FALSE

    def _mismatch(self, found: Value) -> None:
        other = self._other
        kind = (
            "a string" if isinstance(other, str) else "a number" if isinstance(other, int | float) else None
        )
        what = kind or (f"the field {other}" if isinstance(other, FieldPath) else "a constructor")
        hint = "; a string goes in double quotes" * (kind is None)
        held = f"{self._path}, which holds values like {summary(self._stop, found, 60)}"
        self.mistake = self.mistake or InspectError(f"cannot compare {held}, with {what}{hint}")

    def _singly(self, addresses: Array, like: Value, steps: tuple[Step, ...]) -> Array:
        known, outcomes = distinct(addresses), bytearray()
        with progress(self._stop, f"comparing {self._path}") as advance:
            for address in known.tolist():
                if not len(outcomes) % 1024:
                    advance(len(outcomes) / len(known))
                outcomes.append(self._one(like._replace(pointer=address), steps))
        result: Array = np.frombuffer(outcomes, np.uint8)[known.searchsorted(addresses)]
        return result

    # Many values

    def _words(self, addresses: Array, offset: int) -> Array:
        return words_at(self._stop.memory, addresses + np.uint64(offset))

    def _nodes(self, pointers: Array) -> Array:
        return self._graph.past_indirections(self._graph.nodes_at(pointers))

    def _groups(self, nodes: Array) -> Iterator[Array]:
        """The places of the nodes of each constructor, or of each other type of closure."""
        kinds, kind, numbers = self._graph.kinds, self._graph.kind[nodes], dict[object, int]()
        classes = np.zeros(len(kinds), np.int32)
        for each in np.flatnonzero(np.bincount(kind)[1:]).tolist():
            table = kinds.table(each + 1)
            name = self._stop.tables.constructor(table) if table.type in CONSTRUCTORS else table.type
            classes[each + 1] = numbers.setdefault(name, len(numbers) + 1)
        by_node = lookup(classes, kind)
        return (np.flatnonzero(by_node == number) for number in numbers.values())

    def _closures(self, nodes: Array, like: Value, steps: tuple[Step, ...], depth: int) -> Array:
        """`like` has their type."""
        outcomes = np.zeros(len(nodes), np.uint8)
        for places in self._groups(nodes):
            addresses = self._graph.addresses(nodes[places])
            outcomes[places] = self._alike(addresses, Value(0, type=like.type), steps, depth + 1)
        return outcomes

    def _alike(self, addresses: Array, like: Value, steps: tuple[Step, ...], depth: int) -> Array:
        """Closures of one constructor, or what is stored at one place in each of them."""
        if len(addresses) > _FEW and depth < _MAX_STEPS:
            with log.skipping("a plan for many values", Mismatch, DamageError, PathError):
                outcomes = self._planned(
                    addresses, like._replace(pointer=int(addresses[0])), steps, depth + 1
                )
                if outcomes is not None:
                    return outcomes
        return self._singly(addresses, like, steps)

    def _planned(self, addresses: Array, model: Value, steps: tuple[Step, ...], depth: int) -> Array | None:
        stored = model.stored
        if isinstance(stored, Scalar):
            return None if steps else self._numbers(addresses, model, stored)
        if isinstance(stored, Sum):
            outcomes, tags = (
                np.zeros(len(addresses), np.uint8),
                self._words(addresses, stored.slots[0].offset),
            )
            for tag, record in enumerate(stored.alternatives, 1):
                chosen = tags == tag
                outcomes[chosen] = self._alike(addresses[chosen], model._replace(stored=record), steps, depth)
            return outcomes
        if move := self._move(model, steps):
            storage, child, rest = move
            if isinstance(storage, Pointer):
                return self._closures(self._nodes(self._words(addresses, storage.offset)), child, rest, depth)
            return self._alike(addresses, child._replace(stored=storage), rest, depth)
        cell = cell_of(self._context, model)
        node = unwrapped(self._stop, model)[-1]
        is_declared = node.constructor and cell.constructor and not printer_for(cell.constructor)
        if (is_declared and not (steps and self._record(cell) is None)) or (
            cell.constructor is None and node.is_thunk
        ):
            # It lacks the field, or only its constructor matters.
            return np.full(len(addresses), self._one(model, steps), np.uint8)
        if steps:
            return None
        if name_under(boxed, cell):
            return self._numbers(addresses, model, box_scalar(self._context, cell))
        return self._strings(addresses, model, cell) if isinstance(self._other, str) else None

    def _record(self, cell: Cell) -> Record | None:
        return cell.record if isinstance(cell, Unpacked) else record_of(self._context, cell)

    def _move(self, model: Value, steps: tuple[Step, ...]) -> tuple[Storage, Value, tuple[Step, ...]] | None:
        """One step along the path, or into a wrapper: where it leads, its type, and the steps that remain."""

        def member_of(record: Record | None) -> Member | None:
            name = steps[0].text if steps and steps[0].is_field else None
            members = record.members if record and name else ()
            return next((each for each in members if name in (each.label, str(each.number))), None)

        if isinstance(model.stored, Record) and model.stored.is_newtype:
            if member_of(model.stored):
                raise Mismatch
            return model.stored.members[0].storage, model, steps
        cell = cell_of(self._context, model)
        if not isinstance(cell, Unpacked) and cell.type in _CONTENTS:
            slot = next(slot for slot in cell.shape.slots if slot.name == _CONTENTS[cell.type])
            return Pointer(slot.offset), walk(self._stop, model, [Step(slot.name, True)]), steps
        if cell.constructor is None:
            return None
        record, name = self._record(cell), cell.constructor.name
        if package_of(cell.constructor.unit)[0] == "base" and name in _WRAPPERS:
            first = record.members[0].storage if record else Pointer(self._header)
            if name != "Just":
                return first, model, steps
            if steps[:1] == (_FIRST,):
                raise Mismatch
            return (
                (first, walk(self._stop, model, [_FIRST]), steps) if steps or self._other != (name,) else None
            )
        member = member_of(record)
        if steps and not member and steps[0].is_field and _is_newtype_label(self._stop, model, steps[0]):
            raise Mismatch
        return member and (member.storage, walk(self._stop, model, steps[:1]), steps[1:])

    def _numbers(self, addresses: Array, model: Value, scalar: Scalar) -> Array | None:
        """The model shows whether its type makes something else of the number, such as a date."""
        other, plain = self._other, unwrapped(self._stop, model)[-1].plain
        if scalar.primitive == "Char#" and isinstance(other, str) and len(other) == 1:
            other = ord(other)
        elif not isinstance(plain, int | float) or not isinstance(other, int | float):
            return None
        if self._relation in OF_STRINGS or scalar.size > self._stop.memory.word_size:
            return None
        [bits] = records_at(self._stop.memory, addresses + np.uint64(scalar.offset), 1, scalar.size)
        code = {"I": "i", "D": "f", "F": "f"}.get(scalar.primitive[0], "u")
        self.has_compared = True
        return _outcomes(HOLDS[self._relation](bits.view(f"{code}{scalar.size}"), other))

    def _strings(self, addresses: Array, model: Value, cell: Cell) -> Array | None:
        word, count = self._stop.memory.word_size, len(cell.pointers) + len(cell.words)
        slots = [slot.offset for slot in cell.record.slots] if isinstance(cell, Unpacked) else None
        offsets = slots or [self._header + n * word for n in range(count)]
        if name_under(list_cell, cell) and not slots and self._relation in OF_CONSTRUCTORS:
            return (
                self._characters(addresses)
                if isinstance(unwrapped(self._stop, model)[-1].plain, str)
                else None
            )
        if name_under(text_chunk, cell) == "Text" and cell.constructor and count == 3:
            pointers, starts, lengths = (self._words(addresses, offset) for offset in offsets)
            encoding, unit = text_encoding(self._context, cell.constructor)
            arrays, payload = self._nodes(pointers), self._stop.runtime.layout.offset("StgArrBytes.payload")
            starts, lengths = starts * np.uint64(unit) + np.uint64(payload), lengths * np.uint64(unit)
            sizes = self._graph.sizes_of(arrays)
            if np.any((np.maximum(starts + lengths, lengths) > sizes) & (arrays < self._graph.heap_end)):
                return None
            starts += self._graph.addresses(arrays)
        elif name_under(byte_string, cell) == "BS" and count == 3:
            (starts, lengths), encoding = (
                (self._words(addresses, offset) for offset in offsets[1:]),
                "latin-1",
            )
        else:
            return None
        self.has_compared = True
        return _outcomes(
            _compare_packed(self._stop.memory, starts, lengths, encoding, self._relation, str(self._other))
        )

    def _characters(self, addresses: Array) -> Array:
        """`String`s, a character at a time, for as long as any agrees with the one that is wanted."""
        graph, wanted = self._graph, str(self._other)
        outcomes, places = np.zeros(len(addresses), np.uint8), np.arange(len(addresses))
        is_value = graph.kinds.among(CONSTRUCTORS)
        for index, character in enumerate(wanted):
            heads = self._nodes(self._words(addresses, self._header))
            outcomes[places[~is_value[graph.kind[heads]]]] = Truth.THUNK
            same = is_value[graph.kind[heads]] & (
                self._words(graph.addresses(heads), self._header) == ord(character)
            )
            tails = self._nodes(self._words(addresses[same], self._header + self._stop.memory.word_size))
            places, kind = places[same], graph.kind[tails]
            outcomes[places[~is_value[kind]]] = Truth.THUNK
            goes_on = is_value[kind] & (graph.kinds.fields[kind] == 2)
            if index == len(wanted) - 1:
                outcomes[places[is_value[kind] & ~goes_on]] = Truth.TRUE
            places, addresses = places[goes_on], graph.addresses(tails[goes_on])
        self.has_compared = True
        return outcomes if self._relation is Relation.EQUAL else np.uint8(Truth.TRUE) - outcomes


def _is_newtype_label(stop: Stop, model: Value, step: Step) -> bool:
    return f".{step.text}" in next_steps(stop, model)


def _compare_packed(
    memory: Memory, starts: Array, lengths: Array, encoding: str, relation: Relation, other: str
) -> Array:
    """Whether the relation holds of the string at each place. They are read a megabyte at a time."""
    holds, result = HOLDS[relation], np.full(len(starts), relation is Relation.UNEQUAL)
    places = np.arange(len(starts))
    if relation in OF_CONSTRUCTORS:
        places = np.flatnonzero(lengths == len(other.encode(encoding, errors="replace")))
    places = places[np.argsort(starts[places], kind="stable")]
    for _, run in runs(starts[places] >> np.uint64(_WINDOW_BITS)):
        chosen = places[run]
        firsts = starts[chosen] - starts[chosen[0]]
        lasts = firsts + lengths[chosen]
        data = bytes(memory.view(int(starts[chosen[0]]), int(lasts.max())))
        bounds = zip(firsts.tolist(), lasts.tolist())
        result[chosen] = [
            holds(data[first:last].decode(encoding, "replace"), other) for first, last in bounds
        ]
    return result
