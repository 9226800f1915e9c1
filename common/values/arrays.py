"""Arrays and vectors."""

from __future__ import annotations

from math import prod
from typing import TYPE_CHECKING

from ..binary.closure_types import ARRAYS, ClosureType
from ..errors import DamageError
from .literals import char_literal
from .nodes import APPLICATION, ATOM, Entry, Items, Mismatch, Node, Value, amount, literal, raw_word, unpack
from .numbers import char_value, character, integral_value
from .objects import element, elements
from .registry import name_under, prints

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from ..closure_decode import Closure
    from .nodes import Context, Part


def _array(function: str, low: int, high: int, *contents: Part) -> Node:
    bounds = f"{function} (", Value(low, label="low"), ",", Value(high, label="high"), ") "
    return Node((*bounds, *contents), APPLICATION, f"{function} ...")


def _axis(context: Context, low: int, high: int) -> tuple[range, Callable[[int], str]]:
    first, last = map(context.closures.value_at, (low, high))
    if name_under(character, first):
        return range(ord(char_value(first)), ord(char_value(last)) + 1), lambda code: char_literal(chr(code))
    return range(integral_value(context, first), integral_value(context, last) + 1), str


@prints("base", "Arr", "Array", "STArray")
def boxed_array(context: Context, closure: Closure) -> Node:
    """With the indices that `range` gives, for numbers, characters and tuples of those."""
    low, high, pointer, count = unpack(closure, pointers=3, words=1)
    array = context.closures.expect(pointer, *ARRAYS)
    if count != array.length:
        raise Mismatch
    items = elements(context, array)
    first, last = map(context.closures.value_at, (low, high))
    is_tuple = first.constructor is not None and first.constructor.name.startswith("(,")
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


@prints("array", "Base", "UArray", "STUArray")
def unboxed_array(context: Context, closure: Closure) -> Node:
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


@prints("vector", "Vector", "Vector", "MVector")
def vector(context: Context, closure: Closure) -> Node:
    pointer, offset, count = unpack(closure, pointers=1, words=2)
    array = context.closures.expect(pointer, *ARRAYS, ClosureType.ARR_WORDS)
    if offset + count > array.length:
        raise Mismatch
    if array.type in ARRAYS:
        return Node(("[", elements(context, array, offset, count), "]"), ATOM, "[...]")
    title = f"<unboxed vector of {amount(count, 'element')}"
    return Node(
        (title, f" from index {offset:,}" if offset else "", " in ", Value(pointer), ">"), ATOM, f"{title}>"
    )
