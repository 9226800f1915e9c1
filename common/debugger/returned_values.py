"""What a function has returned, from the registers at its caller's return point (`GHC.Cmm.CallConv`)."""

from __future__ import annotations

import struct
import sys
from typing import TYPE_CHECKING, NamedTuple

from .. import log
from ..datatypes.primitives import POINTERS, Primitives
from ..datatypes.syntax import UNBOXED_SUM, SyntaxProblem, parse_type, signature, tokens_of
from ..values import Limits, show
from ..values.literals import char_literal, float_literal

if TYPE_CHECKING:
    from collections.abc import Callable

    from ..stop import Stop

_REGISTERS = ("R1", "R2", "R3", "R4", "R5", "R6")
_FLOAT_REGISTERS = {"x86_64": [f"xmm{number}" for number in range(1, 7)]}
_FLOAT_CODES = {"Double#": "<d", "Float#": "<f"}
_LIMITS = Limits(depth=6, elements=20, characters=400)


class Returned(NamedTuple):
    text: str
    address: int | None = None  # if it is one closure
    inferred: bool = False  # no type says that the register holds a pointer


def returned_value(
    stop: Stop, kind: str | None, registers: dict[str, int], float_register: Callable[[str], bytes]
) -> Returned | None:
    """`kind` is the function's type as compiled. None if the value cannot be placed."""
    roles = stop.runtime.machine.stg_registers
    words = [registers[roles[name]] for name in _REGISTERS if name in roles]
    floats = list(_FLOAT_REGISTERS.get(stop.runtime.machine.cpu, ()))
    if kind is None:
        is_value = words[0] % stop.runtime.word_size and stop.closures.find_value(words[0])
        return Returned(show(stop, words[0], _LIMITS), words[0], True) if is_value else None
    primitives = Primitives.of_runtime(stop.runtime)
    if (parts := _results(primitives, kind)) is None:
        return None
    texts, pointer = [], None
    for part in parts:
        if not (floats if part in _FLOAT_CODES else words):
            return None  # It is on the stack.
        if part in _FLOAT_CODES:
            (number,) = struct.unpack_from(_FLOAT_CODES[part], float_register(floats.pop(0)))
            texts.append(float_literal(number, primitives.size(part)))
        elif part in POINTERS:
            texts.append(show(stop, pointer := words.pop(0), _LIMITS))
        else:
            texts.append(_word_text(words.pop(0), part, 8 * primitives.size(part)))
    if len(texts) == 1:
        return Returned(texts[0], pointer)
    return Returned(f"(# {', '.join(texts)} #)" if texts else "()")


def _results(primitives: Primitives, kind: str) -> tuple[str, ...] | None:
    """The primitives in registers: an unboxed tuple's parts, without the state token."""
    with log.skipping("the type of a result", SyntaxProblem):
        result = parse_type(signature(tokens_of(kind)).result)
        is_sum = UNBOXED_SUM in (result.name, *(part.name for part in result.arguments))
        return None if is_sum else primitives.of(result)
    return None


def _word_text(word: int, primitive: str, bits: int) -> str:
    word %= 1 << bits
    if primitive == "Char#" and word <= sys.maxunicode:
        return char_literal(chr(word))
    if primitive.startswith("Int"):
        return str(word - (word >> bits - 1 << bits))
    return str(word) if primitive.startswith("Word") else hex(word)
