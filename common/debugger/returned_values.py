"""What a function has returned, from the registers at its caller's return point (`GHC.Cmm.CallConv`)."""

from __future__ import annotations

import re
import struct
from typing import TYPE_CHECKING, NamedTuple

from ..errors import DamageError
from ..values import Limits, show

if TYPE_CHECKING:
    from collections.abc import Callable

    from ..stop import Stop

_REGISTERS = ("R1", "R2", "R3", "R4", "R5", "R6")
_FLOAT_REGISTERS = {"x86_64": [f"xmm{number}" for number in range(1, 7)]}
_FLOATS = {"Double#": ("d", 17), "Float#": ("f", 9)}
_RAW = re.compile(r"(Int|Word|Char|Addr|StablePtr)(\d*)#(?: .*)?")
_TOKEN = re.compile(r"\(#|#\)|->|=>|[()\[\],]")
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
        return Returned(show(stop, words[0], _LIMITS), words[0], True) if _is_value(stop, words[0]) else None
    texts, pointer = [], None
    for part in _results(kind):
        if not (floats if part in _FLOATS else words) or part.startswith("(#"):
            return None  # It is on the stack, or an unboxed sum.
        if part in _FLOATS:
            texts.append(_float_text(float_register(floats.pop(0)), *_FLOATS[part]))
        elif raw := _RAW.fullmatch(part):
            texts.append(_raw_text(words.pop(0), raw[1], int(raw[2] or 8 * stop.runtime.word_size)))
        else:
            texts.append(show(stop, pointer := words.pop(0), _LIMITS))
    if len(texts) == 1:
        return Returned(texts[0], pointer)
    return Returned(f"(# {', '.join(texts)} #)" if texts else "()")


def _is_value(stop: Stop, word: int) -> bool:
    try:
        return bool(word % stop.runtime.word_size and stop.closures.value_at(word))
    except DamageError:
        return False


def _split(text: str, separators: tuple[str, ...]) -> list[str]:
    """At the separators that are in no brackets."""
    parts, depth, start = [], 0, 0
    for token in _TOKEN.finditer(text):
        # The `#` of `(Maybe Int#)` belongs to the name, but either way one bracket closes.
        depth += (token[0] in ("(#", "(", "[")) - (token[0] in ("#)", ")", "]"))
        if depth == 0 and token[0] in separators:
            parts.append(text[start : token.start()].strip())
            start = token.end()
    return [*parts, text[start:].strip()]


def _results(kind: str) -> list[str]:
    """The types in registers: an unboxed tuple's parts, without the state token."""
    result = _split(re.sub(r"^forall [^.]*\. ", "", kind), ("->", "=>"))[-1]
    is_tuple = result.startswith("(#") and "|" not in result
    parts = (
        [each for part in _split(result[2:-2], (",",)) for each in _results(part)] if is_tuple else [result]
    )
    return [part for part in parts if part and not part.startswith("State#")]


def _float_text(data: bytes, code: str, most_digits: int) -> str:
    """With the fewest digits that give the same number back."""
    number = struct.unpack_from(f"<{code}", data)[0]
    rounded = (float(f"{number:.{digits}g}") for digits in range(1, most_digits + 1))
    exact = (
        each
        for each in rounded
        if abs(each) <= 2 * abs(number) and data.startswith(struct.pack(f"<{code}", each))
    )
    return repr(next(exact, number))


def _raw_text(word: int, kind: str, bits: int) -> str:
    word %= 1 << bits
    if kind == "Char" and word < 0x110000:
        return f"'{chr(word)}'" if chr(word).isprintable() and word < 128 else f"'\\{word}'"
    if kind in ("Int", "Word"):
        return str(word - (word >> bits - 1 << bits) if kind == "Int" else word)
    return hex(word)
