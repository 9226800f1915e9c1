"""Boxed numbers and characters."""

from __future__ import annotations

import math
import sys
from typing import TYPE_CHECKING

from ..binary.closure_types import ClosureType
from ..datatypes.primitives import BOXES
from ..datatypes.storage import Scalar
from .literals import approximation, integer_literal
from .nodes import Mismatch, Node, Unpacked, infix, number, unpack
from .records import scalar_node, scalar_value
from .registry import name_under, prints

if TYPE_CHECKING:
    from ..closure_decode import Closure
    from .nodes import Cell, Context

_SMALL_INTEGERS = {"IS": "Int#", "S#": "Int#", "NS": "Word#", "NatS#": "Word#"}
_LEADING_LIMBS = 4
_MAX_LIMBS = 64  # of an integer that is part of a date or the like


def box_scalar(context: Context, cell: Cell) -> Scalar:
    """Where a boxed number, character or address lies."""
    name = name_under(boxed, cell)
    if name is None or cell.pointers:
        raise Mismatch
    if isinstance(cell, Unpacked):
        offset = cell.record.slots[0].offset
        return Scalar(offset, context.memory.word_size, _SMALL_INTEGERS[name], boxed=True)
    primitive = context.primitives.boxed_by(BOXES.get(name) or _SMALL_INTEGERS[name])
    size = context.primitives.size(primitive)
    if cell.table.non_pointers != -(-size // context.memory.word_size):
        raise Mismatch
    return Scalar(cell.shape.slots[0].offset, size, primitive, boxed=True)


@prints("base", "Types", "I#", "W#", "D#", "F#", "C#")
@prints("base", "Int", "I8#", "I16#", "I32#", "I64#")
@prints("base", "Word", "W8#", "W16#", "W32#", "W64#")
@prints("base", "Ptr", "Ptr", "FunPtr")
@prints("base", "Integer", "IS", "S#", unpacked=True)
@prints("base", "Natural", "NS", "NatS#")
def boxed(context: Context, cell: Cell) -> Node:
    scalar = box_scalar(context, cell)
    if not isinstance(cell, Unpacked):
        context.scalars[cell.table.address] = scalar
    return scalar_node(context, cell.address, scalar)


def integer_value(context: Context, cell: Cell) -> int:
    """What a whole number of any type holds, unless it is huge."""
    if name_under(big_integer, cell):
        magnitude, skipped = _limbs(context, cell, _MAX_LIMBS)
        value = None if skipped else magnitude
    else:
        scalar = box_scalar(context, cell)
        value = int(scalar_value(context, cell.address, scalar)) if scalar.primitive[0] in "IW" else None
    if value is None:
        raise Mismatch
    return value


def _limbs(context: Context, cell: Cell, most: float) -> tuple[int, int]:
    """A large integer, or only its leading limbs and the number of bits after them."""
    [pointer] = unpack(cell, pointers=1, words=0)
    memory, limbs = context.memory, context.closures.expect(pointer, ClosureType.ARR_WORDS)
    count = limbs.length // memory.word_size
    skipped = 0 if count <= most else max(0, count - _LEADING_LIMBS)
    words = memory.words(limbs.tail_address + skipped * memory.word_size, count - skipped)
    if sys.byteorder == "big":
        words.byteswap()
    sign = -1 if name_under(big_integer, cell) in ("IN", "Jn#") else 1
    return sign * int.from_bytes(words.tobytes(), "little"), 8 * memory.word_size * skipped


@prints("base", "Integer", "IP", "IN", "Jp#", "Jn#", unpacked=True)
@prints("base", "Natural", "NB", "NatJ#")
def big_integer(context: Context, cell: Cell) -> Node:
    value, shift = _limbs(context, cell, context.room / (8 * context.memory.word_size * math.log10(2)))
    sign = "-" * (value < 0)
    if shift:
        return Node(f"<about {sign}{approximation(abs(value), shift)}>", cut=True)
    return number(sign + integer_literal(abs(value)), value)


def char_value(closure: Closure) -> str:
    [code] = unpack(closure, pointers=0, words=1)
    if code > sys.maxunicode or name_under(boxed, closure) != "C#":
        raise Mismatch
    return chr(code)


@prints("base", "Real", ":%", unpacked=True)
def ratio(context: Context, closure: Cell) -> Node:
    numerator, denominator = unpack(closure, pointers=2, words=0)
    return infix(numerator, "%", denominator, 7)


@prints("base", "Complex", ":+", unpacked=True)
def complex_number(context: Context, closure: Cell) -> Node:
    real, imaginary = unpack(closure, pointers=2, words=0)
    return infix(real, ":+", imaginary, 6)
