"""Numbers, characters and strings, spelt as `show` spells them. Printable Unicode is left unescaped."""

from __future__ import annotations

import math
import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from decimal import Context

_CONTROL_NAMES = (
    "NUL SOH STX ETX EOT ENQ ACK a b t n v f r SO SI "
    "DLE DC1 DC2 DC3 DC4 NAK SYN ETB CAN EM SUB ESC FS GS RS US"
)
_ESCAPES = {**dict(enumerate(_CONTROL_NAMES.split())), 127: "DEL", ord("\\"): "\\"}
_UNESCAPES = {name: chr(code) for code, name in _ESCAPES.items()}
_NOT_PLAIN = re.compile(r"[^ !#-\[\]-~]")
_FORMATS = {4: (24, -149), 8: (53, -1074)}  # by size: bits of precision, exponent of the least subnormal
_SHORT_INTEGER_BITS = 2000  # Python refuses to print long integers; its lowest setting is 640 digits.


def _escaped(char: str, quote: str, unicode: bool) -> str:
    if char == quote or ord(char) in _ESCAPES:
        return f"\\{_ESCAPES.get(ord(char), quote)}"
    return char if char.isprintable() and (unicode or char.isascii()) else f"\\{ord(char)}"


def char_literal(char: str) -> str:
    return "'" + _escaped(char, "'", unicode=True) + "'"


def string_literal(text: str, *, unicode: bool = True) -> str:
    def escape(match: re.Match[str]) -> str:
        spelling, following = _escaped(match[0], '"', unicode), text[match.end() : match.end() + 1]
        numeric = spelling[1:].isdigit() and "0" <= following <= "9"
        return spelling + "\\&" if numeric or (spelling, following) == ("\\SO", "H") else spelling

    return f'"{_NOT_PLAIN.sub(escape, text)}"'


def read_literal(text: str) -> int | float | str | None:
    """A number, string or character as Haskell spells it."""

    def unescape(match: re.Match[str]) -> str:
        code = match[1]
        if code[0].isdigit() or code[0] == "x":
            return chr(min(int(code.lstrip("x"), 16 if code[0] == "x" else 10), 0x10FFFF))
        return "" if code == "&" else _UNESCAPES.get(code, code)

    if re.fullmatch(r"-?(0[xX][0-9a-fA-F]+|[0-9][0-9_]{0,500})", text):
        return int(text.replace("_", ""), 16 if "x" in text.lower() else 10)
    if re.fullmatch(r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?", text):
        return float(text)
    if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'":
        names = "|".join(sorted(filter(str.isupper, _UNESCAPES), key=len, reverse=True))
        return re.sub(rf"\\([0-9]{{1,7}}|x[0-9a-fA-F]{{1,6}}|{names}|.)", unescape, text[1:-1])
    return None


def float_literal(value: float, size: int) -> str:
    """A Float (of size 4) or a Double."""
    if math.isnan(value):
        return "NaN"
    sign, value = "-" if math.copysign(1, value) < 0 else "", abs(value)
    if value == 0 or math.isinf(value):
        return sign + ("Infinity" if value else "0.0")
    return sign + decimal_literal(*_shortest_digits(value, *_FORMATS[size]))


def decimal_literal(digits: str, point: int) -> str:
    """0.digits * 10^point"""
    if 0 <= point <= 7:
        return f"{digits[:point].ljust(point, '0') or 0}.{digits[point:] or 0}"
    return f"{digits[0]}.{digits[1:] or 0}e{point - 1}"


def _shortest_digits(value: float, precision: int, least: int) -> tuple[str, int]:
    """Digits d and a power p such that 0.d * 10^p reads back as the value.

    Python's `repr` will not do: GHC never picks a number exactly halfway to a neighbour, so that its 1e23
    is 9.999999999999999e22.
    """
    exponent = max(math.frexp(value)[1] - precision, least)
    mantissa = int(math.ldexp(value, -exponent))
    # The value and its distances to those halfway points, all as fractions over `scale`.
    unit, scale = 1 << max(exponent, 0), 4 << max(-exponent, 0)
    rest, above = 4 * mantissa * unit, 2 * unit
    below = unit if mantissa == 1 << precision - 1 and exponent > least else above
    point = math.floor(math.log10(value)) - 1
    if point < 0:
        rest, above, below = (part * 10**-point for part in (rest, above, below))
    else:
        scale *= 10**point
    while rest + above > scale:
        scale, point = scale * 10, point + 1
    digits = ""
    while True:
        digit, rest = divmod(rest * 10, scale)
        above, below = above * 10, below * 10
        down, up = rest < below, rest + above > scale
        if down or up:
            return digits + str(digit + (up and (not down or 2 * rest >= scale))), point
        digits += str(digit)


def integer_literal(value: int) -> str:
    if value.bit_length() <= _SHORT_INTEGER_BITS:
        return str(value)
    import decimal

    exact = _decimal_context(decimal.MAX_PREC)

    def convert(part: int) -> decimal.Decimal:
        """By halves, since converting at once takes quadratic time."""
        half = part.bit_length() // 2
        if half <= _SHORT_INTEGER_BITS:
            return decimal.Decimal(part)
        return exact.fma(convert(part >> half), exact.power(2, half), convert(part & (1 << half) - 1))

    return str(convert(value))


def approximation(leading: int, shift: int) -> str:
    """`leading * 2^shift`, in scientific notation."""
    rough = _decimal_context(30)
    return f"{rough.multiply(leading, rough.power(2, shift)):.12e}".replace("+", "")


def _decimal_context(precision: int) -> Context:
    import decimal

    return decimal.Context(precision, Emax=decimal.MAX_EMAX)
