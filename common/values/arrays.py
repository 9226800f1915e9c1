"""Arrays and vectors."""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING

from ..binary.closure_types import ARRAYS, ClosureType
from ..closure_decode import name_of
from ..datatypes.builtin import builtin
from ..datatypes.declarations import HIDDEN
from ..datatypes.primitives import BOXES
from ..datatypes.storage import Scalar
from ..errors import DamageError
from .literals import char_literal
from .nodes import (
    APPLICATION,
    ATOM,
    Entry,
    Items,
    Mismatch,
    Node,
    Value,
    amount,
    cell_of,
    literal,
    raw_word,
    unpack,
)
from .numbers import boxed, char_value, integer_value
from .objects import element, elements
from .records import applied
from .registry import name_under, prints, prints_type

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from ..datatypes.syntax import Type
    from .nodes import Cell, Context, Part


def _array(function: str, low: int, high: int, *contents: Part) -> Node:
    bounds = f"{function} (", Value(low, label="low"), ",", Value(high, label="high"), ") "
    return Node((*bounds, *contents), APPLICATION, f"{function} ...")


def _axis(context: Context, low: int, high: int) -> tuple[range, Callable[[int], str]]:
    first, last = map(context.closures.value_at, (low, high))
    if name_under(boxed, first) == "C#":
        return range(ord(char_value(first)), ord(char_value(last)) + 1), lambda code: char_literal(chr(code))
    return range(integer_value(context, first), integer_value(context, last) + 1), str


@prints("base", "Arr", "Array", "STArray", unpacked=True)
def boxed_array(context: Context, closure: Cell) -> Node:
    """With the indices that `range` gives, for numbers, characters and tuples of those."""
    low, high, pointer, count = unpack(closure, pointers=3, words=1)
    array = context.closures.expect(pointer, *ARRAYS)
    if count != array.length:
        raise Mismatch
    items = elements(context, array)
    first, last = map(context.closures.value_at, (low, high))
    is_tuple = name_of(first).startswith("(,")
    try:
        pairs = zip(first.pointers, last.pointers) if is_tuple else [(low, high)]
        axes = [_axis(context, *pair) for pair in pairs]
    except (Mismatch, DamageError):
        axes = []
    if not axes or prod(max(0, axis.stop - axis.start) for axis, _ in axes) != count:
        return _array("listArray", low, high, "[", items, "]")
    public = None if all(spell is str for _, spell in axes) else "<index>"

    def entries() -> Iterator[Entry]:
        for position in range(count):
            rest, index = position, list[str]()
            for axis, spell in reversed(axes):
                rest, step = divmod(rest, len(axis))
                index.insert(0, spell(axis[step]))
            key = Node(f"({','.join(index)})" if is_tuple else index[0], public=public)
            yield Entry(literal(key), element(context, array, position))

    return _array("array", low, high, "[", Items(entries, count), "]")


@prints("array", "Base", "UArray", "STUArray", unpacked=True)
def unboxed_array(context: Context, closure: Cell) -> Node:
    """The elements' size follows from their number; their type is not recorded."""
    low, high, pointer, count = unpack(closure, pointers=3, words=1)
    array = context.closures.expect(pointer, ClosureType.ARR_WORDS)
    size, spare = divmod(array.length, count or 1)
    # Bools are bits, padded to a word, so that one word may hold any number of elements.
    if spare or size not in (1, 2, 4, 8) or array.length <= 8:
        return _array("listArray", low, high, Value(pointer))
    starts = range(array.tail_address, array.tail_address + array.length, size)
    items = Items(lambda: (literal(Node(raw_word(context.memory.integer(at, size)))) for at in starts), count)
    raw = Node((f"<raw {size}-byte elements [", items, "]>"), public=f"<{amount(array.length, 'byte')}>")
    return _array("listArray", low, high, literal(raw))


@prints("vector", "Vector", "Vector", "MVector", unpacked=True)
def vector(context: Context, closure: Cell) -> Node:
    pointer, offset, count = unpack(closure, pointers=1, words=2)
    if _is_storable(closure):
        return Node(f"<storable vector of {amount(offset, 'element')} at {count:#x}>")
    array = context.closures.expect(pointer, *ARRAYS, ClosureType.ARR_WORDS)
    if offset + count > array.length:
        raise Mismatch
    if array.type in ARRAYS:
        return Node(("[", elements(context, array, offset, count), "]"), ATOM, "[...]")
    title = f"<unboxed vector of {amount(count, 'element')}"
    start = f" from index {offset:,}" if offset else ""
    return Node((title, start, " in ", Value(pointer), ">"), ATOM, f"{title}>")


def _is_storable(cell: Cell) -> bool:
    return cell.constructor is not None and "Storable" in cell.constructor.module


@prints_type("vector", "Vector")
def packed_vector(context: Context, value: Value) -> Node | None:
    """An unboxed, primitive or storable one, of numbers, characters, `Bool`s or tuples of those."""
    if value.type.module == "Data.Vector" or len(value.type.arguments) != 1:
        return None
    count, at = _packed_elements(context, cell_of(context, value), value.type.arguments[0])
    items = Items(lambda: map(at, range(count)), count)
    return Node(("[", items, "]"), ATOM, "[...]", public=f"<vector of {amount(count, 'element')}>")


def _packed_elements(context: Context, cell: Cell, type: Type) -> tuple[int, Callable[[int], Value]]:
    declaration = builtin(type.name, type.module)
    if declaration is None or len(declaration.constructors) not in (1, 2):
        raise Mismatch
    first = declaration.constructors[0]
    if type.name.startswith("(,"):
        *pointers, count = unpack(cell, pointers=len(type.arguments), words=1)
        vectors = map(context.closures.value_at, pointers)
        columns = [_packed_elements(context, *pair) for pair in zip(vectors, type.arguments)]
        if any(length < count for length, _ in columns):
            raise Mismatch
        return count, lambda n: literal(
            applied(first, [at(n)._replace(label=str(i)) for i, (_, at) in enumerate(columns, 1)])
        )
    if first.name == HIDDEN and not type.arguments:  # One of C's types.
        return _packed_elements(context, cell, first.fields[0].type)
    is_bool = first.name == "False"
    primitive = ("Int32#" if _is_storable(cell) else "Word8#") if is_bool else BOXES.get(first.name)
    if primitive is None or not name_under(vector, cell):
        raise Mismatch
    size = 4 if primitive == "Char#" else context.primitives.size(primitive)
    pointer, offset, count = unpack(cell, pointers=1, words=2)
    if _is_storable(cell):
        count, start = offset, count
    else:
        array = context.closures.expect(pointer, ClosureType.ARR_WORDS)
        start = array.tail_address + offset * size
        if (offset + count) * size > array.length:
            raise Mismatch
    if count and not context.memory.is_readable(start + count * size - 1):
        raise Mismatch
    if is_bool:
        false, true = (literal(Node(name, constructor=name)) for name in ("False", "True"))
        return count, lambda n: true if context.memory.integer(start + n * size, size) else false
    return count, lambda n: Value(
        cell.address, type=type, stored=Scalar(start - cell.address + n * size, size, primitive, boxed=True)
    )
