"""Boxed numbers and characters."""

from __future__ import annotations

import math
import struct
import sys
from typing import TYPE_CHECKING

from ..binary.closure_types import ClosureType
from .literals import approximation, char_literal, float_literal, integer_literal
from .nodes import Mismatch, Node, infix, number, unpack
from .registry import name_under, prints

if TYPE_CHECKING:
    from ..closure_decode import Closure
    from .nodes import Context

# Sizes in bytes; 0 is a word.
_SIGNED = {"I#": 0, "IS": 0, "S#": 0, "I8#": 1, "I16#": 2, "I32#": 4, "I64#": 8}
_SIZES = {**_SIGNED, "W#": 0, "NS": 0, "NatS#": 0, "W8#": 1, "W16#": 2, "W32#": 4, "W64#": 8}
_LEADING_LIMBS = 4


def _payload(context: Context, closure: Closure, size: int) -> bytes:
    if closure.table.pointers or closure.table.non_pointers != -(-size // context.memory.word_size):
        raise Mismatch
    return context.memory.read(closure.address + closure.shape.slots[0].offset, size)


def integral_value(context: Context, closure: Closure) -> int:
    """What a boxed Int, Word, or one of their sized or small arbitrary-precision kin holds."""
    name, word = name_under(integral, closure), context.memory.word_size
    if name is None:
        raise Mismatch
    size = _SIZES[name] or word
    if size < word and context.stop.runtime.version < (9, 2, 0):
        size = word  # Until then, the narrow types held a whole Int# or Word#.
    data = _payload(context, closure, size)
    return int.from_bytes(data, context.memory.machine.byte_order, signed=name in _SIGNED)


@prints("base", "Types", "I#", "W#")
@prints("base", "Int", "I8#", "I16#", "I32#", "I64#")
@prints("base", "Word", "W8#", "W16#", "W32#", "W64#")
@prints("base", "Integer", "IS", "S#")
@prints("base", "Natural", "NS", "NatS#")
def integral(context: Context, closure: Closure) -> Node:
    return number(str(integral_value(context, closure)))


@prints("base", "Integer", "IP", "IN", "Jp#", "Jn#")
@prints("base", "Natural", "NB", "NatJ#")
def big_integer(context: Context, closure: Closure) -> Node:
    [pointer] = unpack(closure, pointers=1, words=0)
    memory, limbs = context.memory, context.closures.expect(pointer, ClosureType.ARR_WORDS)
    sign = "-" if name_under(big_integer, closure) in ("IN", "Jn#") else ""
    count, width = limbs.length // memory.word_size, 8 * memory.word_size
    skipped = 0 if count * width * math.log10(2) <= context.room else max(0, count - _LEADING_LIMBS)
    words = memory.words(limbs.tail_address + skipped * memory.word_size, count - skipped)
    if sys.byteorder == "big":
        words.byteswap()
    magnitude = int.from_bytes(words.tobytes(), "little")
    if skipped:
        return Node(f"<about {sign}{approximation(magnitude, skipped * width)}>", cut=True)
    return number(sign + integer_literal(magnitude))


@prints("base", "Types", "D#", "F#")
def floating(context: Context, closure: Closure) -> Node:
    code, size = ("d", 8) if name_under(floating, closure) == "D#" else ("f", 4)
    [value] = struct.unpack(context.memory.machine.struct_prefix + code, _payload(context, closure, size))
    return number(float_literal(value, size))


def char_value(closure: Closure) -> str:
    [code] = unpack(closure, pointers=0, words=1)
    if code > sys.maxunicode or not name_under(character, closure):
        raise Mismatch
    return chr(code)


@prints("base", "Types", "C#")
def character(context: Context, closure: Closure) -> Node:
    return Node(char_literal(char_value(closure)), public="<character>")


@prints("base", "Real", ":%")
def ratio(context: Context, closure: Closure) -> Node:
    numerator, denominator = unpack(closure, pointers=2, words=0)
    return infix(numerator, "%", denominator, 7)


@prints("base", "Complex", ":+")
def complex_number(context: Context, closure: Closure) -> Node:
    real, imaginary = unpack(closure, pointers=2, words=0)
    return infix(real, ":+", imaginary, 6)


@prints("base", "Ptr", "Ptr", "FunPtr")
def address(context: Context, closure: Closure) -> Node:
    [value] = unpack(closure, pointers=0, words=1)
    return Node(f"0x{value:0{2 * context.memory.word_size}x}")
