"""GHC's z-encoding of names in symbols (`GHC.Utils.Encoding`), and the parts of a Haskell symbol."""

from __future__ import annotations

import re
from typing import NamedTuple

_CODES = dict(
    zip(
        "()[]:Zz&|^$=>#.<-!+'\\/*_%",
        ["Z" + letter for letter in "LRMNCZ"] + ["z" + letter for letter in "zabcdeghilmnpqrstuv"],
    )
)
_CHARACTERS = {code: character for character, code in _CODES.items()}
_ESCAPE = re.compile(r"z[0-9][0-9a-f]{0,6}U|Z[0-9]{1,3}[TH]|[zZ].")
# [unit_]Module_name[_unique or _UseSite_number]_suffix. An encoded part holds no underscore.
_SYMBOL = re.compile(
    r"(?:([^\W_]+)_)?([A-Z][^\W_]*)_(?!con_(?:info|entry)\b)([^\W\d_][^\W_]*)"
    r"(?:_[A-Z][^\W_]*_\d+|_[a-z][^\W_]*)??_((?:con_)?(?:info|entry)|closure|slow|bytes)(?:\$def)?"
)
_INTERNAL = re.compile(r"_\w+_[a-z][0-9A-Za-z]{1,10}_entry")


class HaskellSymbol(NamedTuple):
    unit: str  # empty for the main package
    module: str
    name: str
    suffix: str  # "info", "con_info", "closure"


def encode(name: str) -> str:
    if tuple_name := re.fullmatch(r"\((,*)\)|\(#(,+| ?)#\)", name):
        boxed, unboxed = tuple_name.groups()
        if boxed is not None:
            return f"Z{len(boxed) + 1 if boxed else 0}T"
        return f"Z{unboxed.count(',') + 1}H"
    return "".join(_encode_character(character, first=index == 0) for index, character in enumerate(name))


def _encode_character(character: str, *, first: bool) -> str:
    if character in _CODES:
        return _CODES[character]
    if character.isascii() and (character.isalpha() or (character.isdigit() and not first)):
        return character
    digits = f"{ord(character):x}"
    return f"z{'' if digits[0].isdigit() else '0'}{digits}U"


def decode(text: str) -> str:
    return _ESCAPE.sub(_decode_escape, text)


def _decode_escape(match: re.Match[str]) -> str:
    escape = match[0]
    if len(escape) == 2:
        return _CHARACTERS.get(escape, escape)
    if escape[0] == "z":
        code = int(escape[1:-1], 16)
        return chr(code) if code <= 0x10FFFF else escape
    commas = "," * (int(escape[1:-1]) - 1)
    return f"({commas})" if escape[-1] == "T" else f"(#{commas or ' '}#)"


def parse_symbol(symbol: str) -> HaskellSymbol | None:
    """None for C, for the runtime's own code, and for local labels."""
    match = _SYMBOL.fullmatch(symbol)
    if match is None or symbol.startswith("stg_"):
        return None
    unit, module, name, suffix = match.groups("")
    return HaskellSymbol(decode(unit), decode(module), decode(name), suffix)


def parse_internal_symbol(symbol: str) -> HaskellSymbol | None:
    """One that `-fexpose-internal-symbols` gives a closure that is not exported, as `_Main_go_s1x_entry`."""
    return parse_symbol(symbol[1:]) if _INTERNAL.fullmatch(symbol) else None


def c_title(symbol: str) -> str:
    """GHC names the C side of a `foreign import "wrapper"` $unit$Module$Module_name, z-encoded."""
    stub = symbol.startswith("zd") and re.fullmatch(r"\$.+\$([\w.']+)\$(?:\w+?_)?(.+)", decode(symbol))
    return f"the wrapper {stub[1]}.{stub[2]}" if stub else symbol
