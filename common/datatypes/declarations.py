"""Declarations of types, and the syntax in which `ghc --show-iface` prints them."""

from __future__ import annotations

import re
from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

from .. import log
from .syntax import (
    UNPACK,
    Brackets,
    SyntaxProblem,
    Type,
    is_operator,
    match,
    parse_type,
    signature,
    split,
    substitute,
    tokens_of,
)

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .syntax import Token

DEFAULT_FIXITY = 9
HIDDEN = "_"  # the constructor of a newtype that `show` leaves out

_DECLARATION = r"(?m)^  ((?:data|newtype|type) (?!family |role ).*(?:\n   .*)*)"
_FIXITIES = r"(?m)^fixities (.*(?:\n .*)*)"
_FIXITY = r"infix[lr]? (\d) (\S+?),?(?=\s|$)"


class DeclaredField(NamedTuple):
    type: Type
    label: str | None = None
    unpacked: bool | None = None  # None where no source says
    written: Type | None = None  # the type as provenance spells it, to compare with the worker's


class DataCon(NamedTuple):
    name: str
    fields: tuple[DeclaredField, ...]
    result: Type
    dictionaries: int | None = None
    fixity: int | None = None  # if it was declared infix
    tag: int | None = None  # from 0
    worker: tuple[Type, ...] | None = None  # the types that its closure holds, after unpacking

    @property
    def is_record(self) -> bool:
        return bool(self.fields and self.fields[0].label) and all(field.label for field in self.fields)


class Kind(Enum):
    DATA = auto()
    NEWTYPE = auto()
    WRAPPER = auto()  # one constructor with one field: `data` or `newtype`, the binary does not say
    SYNONYM = auto()  # with one hidden constructor


class Declaration(NamedTuple):
    kind: Kind
    head: Type
    constructors: tuple[DataCon, ...]

    def unwrapped(self, type: Type) -> Type:
        """What a newtype or synonym stands for, given its arguments."""
        [constructor] = self.constructors
        return substitute(constructor.fields[0].type, match(constructor.result, type))


def assumed_fixity(name: str, fields: int) -> int | None:
    """The binary does not record an operator's fixity, and the default is never ambiguous."""
    return DEFAULT_FIXITY if fields == 2 and is_operator(name) else None


def essentials(text: str) -> str:
    """What `parse_interface` reads, after the line that names the module."""
    heading = re.findall(r"(?m)^interface .*", text)[:1]
    fixities = [f"fixities {each}" for each in re.findall(_FIXITIES, text)]
    return "\n".join([*heading, *fixities, *(f"  {each}" for each in re.findall(_DECLARATION, text))])


def parse_interface(text: str, module: str) -> list[Declaration]:
    listed = " ".join(re.findall(_FIXITIES, text))
    fixities = {name.strip("`"): int(level) for level, name in re.findall(_FIXITY, listed)}
    declarations = []
    for each in re.findall(_DECLARATION, text):
        with log.skipping(f"a declaration in {module}", SyntaxProblem):
            if declaration := parse_declaration(each, module, fixities):
                declarations.append(declaration)
    return declarations


def parse_declaration(text: str, module: str, fixities: dict[str, int]) -> Declaration | None:
    """None for a kind signature."""
    text = re.split(r"\n +(?:C type|Kind):", text)[0]
    opening, *gadt = re.split(r"\swhere\n {4}(?=\S)", text, maxsplit=1)
    keyword, *tokens = tokens_of(opening)
    left, *right = split(tokens, "=")
    if keyword == "type" and len(right) != 1:
        return None
    head = parse_type(left[1:] if left[:1] == ["instance"] else left, module)
    if keyword == "type":
        meaning = DeclaredField(parse_type(right[0], module))
        return Declaration(Kind.SYNONYM, head, (DataCon(HIDDEN, (meaning,), head, 0),))
    if gadt:
        signatures = re.split(r"\n {4}(?=\S)", gadt[0])
        constructors = [_gadt(tokens_of(each), module, fixities) for each in signatures]
    else:
        constructors = [_plain(each, head, module, fixities) for part in right for each in split(part, "|")]
    tagged = tuple(each._replace(tag=tag) for tag, each in enumerate(constructors))
    return Declaration(Kind.NEWTYPE if keyword == "newtype" else Kind.DATA, head, tagged)


def _name(tokens: list[Token]) -> str:
    """`x` or `(+)`."""
    if len(tokens) == 1:
        if isinstance(tokens[0], str):
            return tokens[0]
        if tokens[0].opener == "[":
            return "[]"
        return _name(tokens[0].tokens) if tokens[0].tokens else "()"
    raise SyntaxProblem(tokens)


def _fields(tokens: list[Token], module: str) -> Iterator[DeclaredField]:
    """Types side by side, each perhaps after `!`, UNPACK, or both and a coercion."""
    while tokens:
        marks = 3 if tokens[:2] == ["!", UNPACK] else int(tokens[0] in ("!", UNPACK))
        yield DeclaredField(parse_type(tokens[marks : marks + 1], module), None, UNPACK in tokens[:marks])
        tokens = tokens[marks + 1 :]


def _field(tokens: list[Token], module: str) -> DeclaredField:
    if tokens[:1] in (["!"], [UNPACK]):
        return next(_fields(tokens, module))
    return DeclaredField(parse_type(tokens, module), None, unpacked=False)


def _record(tokens: list[Token], module: str) -> tuple[DeclaredField, ...] | None:
    if len(tokens) != 1 or not isinstance(tokens[0], Brackets) or tokens[0].opener != "{":
        return None
    entries = (entry for entry in split(tokens[0].tokens, ",") if entry)
    return tuple(_field(entry[2:], module)._replace(label=_name(entry[:1])) for entry in entries)


def _plain(tokens: list[Token], head: Type, module: str, fixities: dict[str, int]) -> DataCon:
    dictionaries, _, tokens = signature(tokens)
    for at, token in enumerate(tokens):
        if token == "`" or (is_operator(token) and str(token).startswith(":")):
            quoted = token == "`"
            name, right = _name(tokens[at + quoted :][:1]), tokens[at + 1 + 2 * quoted :]
            sides = _field(tokens[:at], module), _field(right, module)
            return DataCon(name, sides, head, dictionaries, fixities.get(name, DEFAULT_FIXITY))
    record = _record(tokens[1:], module)
    fields = tuple(_fields(tokens[1:], module)) if record is None else record
    return DataCon(_name(tokens[:1]), fields, head, dictionaries)


def _gadt(tokens: list[Token], module: str, fixities: dict[str, int]) -> DataCon:
    name, (dictionaries, arguments, result) = _name(tokens[:1]), signature(tokens[2:])
    record = _record(arguments[0], module) if arguments else None
    fields = tuple(_field(each, module) for each in arguments) if record is None else record
    fixity = fixities.get(name) if is_operator(name) and len(arguments) == 2 else None
    return DataCon(name, fields, parse_type(result, module), dictionaries, fixity)
