"""Times, and other numbers that have a notation of their own."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .literals import decimal_literal, integer_literal
from .nodes import Mismatch, Node, cell_of, number, unpack
from .numbers import integer_value
from .registry import prints, prints_type

if TYPE_CHECKING:
    from fractions import Fraction

    from .nodes import Cell, Context, Value

_PICO = 10**12
_DAY = 86_400
_DAYS_IN_400_YEARS = 146_097
_MODIFIED_JULIAN_ORDINAL = 678_576  # of 1858-11-17, counting 0001-01-01 as 1


def _date(day: int) -> str:
    from datetime import date

    # The calendar repeats itself, and Python's ends with the year 9999.
    cycles, rest = divmod(day + _MODIFIED_JULIAN_ORDINAL - 1, _DAYS_IN_400_YEARS)
    found = date.fromordinal(rest + 1)
    year = found.year + 400 * cycles
    return f"{'-' * (year < 0)}{abs(year):04}-{found.month:02}-{found.day:02}"


def _fixed(units: int, resolution: int, *, trimmed: bool) -> str:
    """As `showFixed`."""
    whole, part = divmod(abs(units), resolution)
    places = len(str(resolution - 1)) if resolution > 1 else 0
    digits = str(-(-part * 10**places // resolution)).zfill(places)[:places]
    digits = digits.rstrip("0") if trimmed else digits
    return f"{'-' * (units < 0)}{whole}{'.' * bool(digits)}{digits}"


def _exact(numerator: int, denominator: int) -> Fraction:
    from fractions import Fraction

    return Fraction(numerator, denominator)


def _integer_at(context: Context, pointer: int) -> int:
    return integer_value(context, context.closures.value_at(pointer))


@prints_type("time", "Day")
def day(context: Context, value: Value) -> Node:
    text = _date(integer_value(context, cell_of(context, value)))
    return Node(text, plain=text)


@prints_type("time", "DiffTime", "NominalDiffTime")
def duration(context: Context, value: Value) -> Node:
    units = integer_value(context, cell_of(context, value))
    return Node(f"{_fixed(units, _PICO, trimmed=True)}s", plain=_exact(units, _PICO))


@prints_type("base", "Fixed")
def fixed(context: Context, value: Value) -> Node:
    name = value.type.arguments[-1].name if value.type.arguments else ""
    if name in ("E0", "E1", "E2", "E3", "E6", "E9", "E12"):
        resolution = 10 ** int(name[1:])
    elif name.isdecimal() and int(name):
        resolution = int(name)
    else:
        raise Mismatch
    units = integer_value(context, cell_of(context, value))
    return number(_fixed(units, resolution, trimmed=False), _exact(units, resolution))


@prints("time", "UTCTime", "UTCTime", unpacked=True)
def utc_time(context: Context, cell: Cell) -> Node:
    days, units = (_integer_at(context, pointer) for pointer in unpack(cell, pointers=2, words=0))
    if not 0 <= units < (_DAY + 1) * _PICO:
        raise Mismatch
    minutes = min(units // _PICO, _DAY - 1) // 60  # A leap second is the 61st of the last minute.
    seconds = units - minutes * 60 * _PICO
    second = "0" * (seconds < 10 * _PICO) + _fixed(seconds, _PICO, trimmed=True)
    text = f"{_date(days)} {minutes // 60:02}:{minutes % 60:02}:{second} UTC"
    return Node(text, plain=text)


@prints("scientific", "Scientific", "Scientific", unpacked=True)
def scientific(context: Context, cell: Cell) -> Node:
    pointer, word = unpack(cell, pointers=1, words=1)
    coefficient, exponent = _integer_at(context, pointer), context.signed(word)
    digits = integer_literal(abs(coefficient))
    text = decimal_literal(digits.rstrip("0"), len(digits) + exponent) if coefficient else "0.0"
    exact = coefficient * _exact(10, 1) ** exponent if abs(exponent) < 1000 else None
    return number("-" * (coefficient < 0) + text, exact)


@prints("uuid-types", "UUID", "UUID", unpacked=True)
def uuid(context: Context, cell: Cell) -> Node:
    """Two halves; before uuid-types 1.0.4, four quarters."""
    words = cell.words
    if cell.pointers or context.memory.word_size != 8 or len(words) not in (2, 4):
        raise Mismatch
    size = 32 // len(words)
    digits = "".join(f"{word:016x}"[-size:] for word in words)
    text = "-".join((digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]))
    return Node(text, public="<UUID>", plain=text)
