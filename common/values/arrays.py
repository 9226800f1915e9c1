"""Arrays and vectors."""

from __future__ import annotations

from itertools import chain, islice, product
from math import prod
from typing import TYPE_CHECKING

from ..binary.closure_types import ARRAYS, ClosureType
from ..errors import DamageError
from .forms import APPLICATION, ATOM, Child, Form, Mismatch, amount, raw_word, unpack
from .literals import char_literal
from .numbers import char_value, character, integral_value
from .objects import elements
from .registry import name_under, prints

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from ..closure_decode import Closure
    from .forms import Context, Part


def _bounds(function: str, low: int, high: int) -> tuple[Part, ...]:
    return f"{function} (", Child(low), ",", Child(high), ") "


def _axis(context: Context, low: int, high: int) -> tuple[range, Callable[[int], str]]:
    first, last = map(context.stop.closures.value_at, (low, high))
    if context.limits.contents and name_under(character, first):
        return range(ord(char_value(first)), ord(char_value(last)) + 1), lambda code: char_literal(chr(code))
    return range(integral_value(context, first), integral_value(context, last) + 1), str


def _indices(context: Context, low: int, high: int, count: int) -> Iterator[str]:
    """As `range` gives them, for numbers, characters and tuples of those."""
    first, last = map(context.stop.closures.value_at, (low, high))
    is_tuple = first.constructor is not None and first.constructor.name.startswith("(,")
    pairs = zip(first.pointers, last.pointers) if is_tuple else [(low, high)]
    axes = [_axis(context, *pair) for pair in pairs]
    if prod(max(0, axis.stop - axis.start) for axis, _ in axes) != count:
        raise Mismatch
    spelt = product(*(map(spell, islice(axis, context.element_limit + 1)) for axis, spell in axes))
    return (f"({','.join(index)})" if is_tuple else index[0] for index in spelt)


@prints("base", "Arr", "Array", "STArray")
def boxed_array(context: Context, closure: Closure) -> Form:
    low, high, pointer, count = unpack(closure, pointers=3, words=1)
    array = context.stop.closures.expect(pointer, *ARRAYS)
    if count != array.length:
        raise Mismatch
    items = elements(context, array)
    try:
        indices = _indices(context, low, high, count)
    except (Mismatch, DamageError):
        function = "listArray"
    else:
        function, items = "array", ((f"({index},", *item, ")") for index, item in zip(indices, items))
    parts = chain(_bounds(function, low, high), context.bracketed(items, count))
    return Form(parts, APPLICATION, f"{function} ...")


@prints("array", "Base", "UArray", "STUArray")
def unboxed_array(context: Context, closure: Closure) -> Form:
    """The elements' size follows from their number; their type is not recorded."""
    low, high, pointer, count = unpack(closure, pointers=3, words=1)
    array = context.stop.closures.expect(pointer, ClosureType.ARR_WORDS)
    size, spare = divmod(array.length, count or 1)
    parts: Iterator[Part] = iter((Child(pointer),))
    # Bools are bits, padded to a word, so that one word may hold any number of elements.
    if context.limits.contents and not spare and size in (1, 2, 4, 8) and array.length > 8:
        starts = range(array.tail_address, array.tail_address + array.length, size)
        items = ((raw_word(context.memory.integer(start, size)),) for start in starts)
        parts = chain((f"<raw {size}-byte elements ",), context.bracketed(items, count), ">")
    return Form(chain(_bounds("listArray", low, high), parts), APPLICATION, "listArray ...")


@prints("vector", "Vector", "Vector", "MVector")
def vector(context: Context, closure: Closure) -> Form:
    pointer, offset, count = unpack(closure, pointers=1, words=2)
    array = context.stop.closures.expect(pointer, *ARRAYS, ClosureType.ARR_WORDS)
    if offset + count > array.length:
        raise Mismatch
    if array.type in ARRAYS:
        return Form(context.bracketed(elements(context, array, offset, count), count), ATOM, "[...]")
    title = f"<unboxed vector of {amount(count, 'element')}"
    return Form(
        (title, f" from index {offset:,}" if offset else "", " in ", Child(pointer), ">"), ATOM, f"{title}>"
    )
