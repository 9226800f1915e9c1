"""The expressions of `heap find --where`, such as `hits > 7 && not (role contains "staff")`."""

from __future__ import annotations

import operator
import re
from enum import Enum, auto
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from ..errors import InspectError
from .literals import read_literal
from .nodes import LABEL, STEP
from .paths import Step, parse_steps

if TYPE_CHECKING:
    from collections.abc import Callable

_MAX_TOKENS = 200
_NUMBER = r"-?(?:0[xX][0-9a-fA-F]+|[0-9][0-9_]*(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?)"
_TOKEN = re.compile(
    rf"""\s*(?:(?P<literal>"(?:\\.|[^"\\])*"|'(?:\\.[^']*|[^'\\])'|{_NUMBER})|\((?P<negative>-[0-9.eE]+)\)"""
    rf"|(?P<operator>&&|\|\||[=/!<>]=|[<>()!]|`\w+`|(?:not|contains|in|is(?:In|Pre|Suf)fixOf)(?![\w'.\[]))"
    rf"|(?P<constructor>(?:[A-Z][\w']*\.)*[A-Z][\w']*|\[\])|(?P<path>(?:{LABEL}|{STEP})(?:{STEP})*|\.))"
)


class Relation(Enum):
    EQUAL = auto()
    LESS = auto()
    AT_MOST = auto()
    GREATER = auto()
    AT_LEAST = auto()
    UNEQUAL = auto()
    CONTAINS = auto()
    STARTS_WITH = auto()
    ENDS_WITH = auto()


HOLDS: dict[Relation, Callable[[Any, Any], Any]] = {
    Relation.EQUAL: operator.eq,
    Relation.UNEQUAL: operator.ne,
    Relation.LESS: operator.lt,
    Relation.AT_MOST: operator.le,
    Relation.GREATER: operator.gt,
    Relation.AT_LEAST: operator.ge,
    Relation.CONTAINS: operator.contains,
    Relation.STARTS_WITH: str.startswith,
    Relation.ENDS_WITH: str.endswith,
}
OF_STRINGS = (Relation.CONTAINS, Relation.STARTS_WITH, Relation.ENDS_WITH)
OF_CONSTRUCTORS = (Relation.EQUAL, Relation.UNEQUAL)

# The relation if the field is on the left, and if it is on the right.
_OPERATORS = {
    "==": (Relation.EQUAL, Relation.EQUAL),
    "/=": (Relation.UNEQUAL, Relation.UNEQUAL),
    "!=": (Relation.UNEQUAL, Relation.UNEQUAL),
    "<": (Relation.LESS, Relation.GREATER),
    "<=": (Relation.AT_MOST, Relation.AT_LEAST),
    ">": (Relation.GREATER, Relation.LESS),
    ">=": (Relation.AT_LEAST, Relation.AT_MOST),
    "contains": (Relation.CONTAINS, None),
    "in": (None, Relation.CONTAINS),
    "isInfixOf": (None, Relation.CONTAINS),
    "isPrefixOf": (None, Relation.STARTS_WITH),
    "isSuffixOf": (None, Relation.ENDS_WITH),
}


class FieldPath(NamedTuple):
    steps: tuple[Step, ...]

    def __str__(self) -> str:
        return "".join(map(str, self.steps)).removeprefix(".") or "."


class ConstructorName(NamedTuple):
    name: str


Operand = FieldPath | ConstructorName | int | float | str


class Comparison(NamedTuple):
    path: FieldPath
    relation: Relation
    other: Operand


class Not(NamedTuple):
    inner: Query


class Junction(NamedTuple):
    is_or: bool
    left: Query
    right: Query


Query = Comparison | Not | Junction


def parse_path(text: str) -> FieldPath:
    """With or without its first dot. A lone dot is the value itself."""
    text = text.strip()
    path = "" if text == "." else text if text.startswith((".", "[")) else f".{text}"
    return FieldPath(tuple(parse_steps(path)))


def parse_query(text: str) -> Query:
    parser = _QueryParser(text)
    query = parser.junction(is_or=True)
    if parser.tokens:
        parser.fail("&& or ||")
    return query


class _QueryParser:
    def __init__(self, text: str) -> None:
        self._text, at = text.rstrip(), 0
        self.tokens: list[re.Match[str]] = []
        while at < len(self._text):
            token = _TOKEN.match(self._text, at)
            if token is None:
                hint = "; write == to compare" * self._text[at:].lstrip().startswith("=")
                raise InspectError(f"cannot read `{self._text[at:].strip()}` in the expression{hint}")
            self.tokens.insert(0, token)
            at = token.end()
            if len(self.tokens) > _MAX_TOKENS:
                raise InspectError(f"the expression has more than {_MAX_TOKENS} words, which is the limit")

    def fail(self, expected: str) -> NoReturn:
        place = f"before `{self._text[self.tokens[-1].start() :].strip()}`" if self.tokens else "at the end"
        raise InspectError(f'expected {expected} {place}; an expression is like hits > 7 && role == "staff"')

    def _accept(self, *operators: str) -> str | None:
        found = self.tokens and (self.tokens[-1]["operator"] or "").strip("`")
        if found and found in operators:
            self.tokens.pop()
            return found
        return None

    def junction(self, *, is_or: bool) -> Query:
        query = self.junction(is_or=False) if is_or else self._term()
        while self._accept("||" if is_or else "&&"):
            query = Junction(is_or, query, self.junction(is_or=False) if is_or else self._term())
        return query

    def _term(self) -> Query:
        if self._accept("not", "!"):
            return Not(self._term())
        if self._accept("("):
            query = self.junction(is_or=True)
            return query if self._accept(")") else self.fail(")")
        name = self._accept("isInfixOf", "isPrefixOf", "isSuffixOf")
        left = self._operand()
        name = name or self._accept(*_OPERATORS)
        if name is None:
            if not isinstance(left, FieldPath):
                self.fail("a comparison")
            return Comparison(left, Relation.EQUAL, ConstructorName("True"))
        right, (forward, backward) = self._operand(), _OPERATORS[name]
        if forward and isinstance(left, FieldPath):
            comparison = Comparison(left, forward, right)
        elif backward and isinstance(right, FieldPath):
            comparison = Comparison(right, backward, left)
        else:
            raise InspectError(f"`{name}` needs a field on its {'left' if forward else 'right'}")
        if isinstance(comparison.other, ConstructorName) and comparison.relation not in OF_CONSTRUCTORS:
            raise InspectError(f"a constructor can only be compared with == and /=, not `{name}`")
        if comparison.relation in OF_STRINGS and not isinstance(comparison.other, str | FieldPath):
            raise InspectError(f"`{name}` takes a string, in double quotes")
        return comparison

    def _operand(self) -> Operand:
        if not self.tokens or self.tokens[-1]["operator"]:
            self.fail("a field or a value")
        token = self.tokens[-1]
        literal = read_literal(token["literal"] or token["negative"] or "")
        if literal is None and not token["path"] and not token["constructor"]:
            self.fail("a number")
        self.tokens.pop()
        if literal is not None:
            return literal
        if token["path"]:
            return parse_path(token["path"])
        return ConstructorName(token["constructor"].rpartition(".")[2])
