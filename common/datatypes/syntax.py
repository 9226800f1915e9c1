"""Haskell types, and the syntax in which GHC prints them."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from collections.abc import Mapping, Sequence

FUNCTION, LIST, UNBOXED_TUPLE, UNBOXED_SUM = "->", "[]", "(#,#)", "(#|#)"
UNPACK = "{-# UNPACK #-}"

# Most values are shown without reading any type, so the patterns are compiled on first use.
_SYMBOLS = r"[^\w\s()\[\]{},`'\";]+"
_TOKEN = (
    re.escape(UNPACK)
    + r"""|\(#(?=[\s,|])|#\)|[()\[\]{},`]|"(?:\\.|[^"\\])*"|"""
    + rf"(?:[A-Z][\w']*\.)*(?:(?:[RN]:)?\w[\w']*#*|{_SYMBOLS})"
)
# Multiplicities, and the unit before a name that two packages define.
_NOISE = r"%\S+(?=\s+->)|\b[a-z][\w.-]*:(?=[A-Z])"
_QUALIFIED = r"(?s)((?:[A-Z][\w']*\.)*)(.+)"
_CLOSERS = {"(": ")", "[": "]", "{": "}", "(#": "#)"}
_MAX_NESTING = 40
_MAX_TOKENS = 50_000


class Type(NamedTuple):
    name: str  # of a type constructor or a variable
    arguments: tuple[Type, ...] = ()
    module: str = ""  # empty where the source does not say
    unit: str = ""

    @property
    def is_variable(self) -> bool:
        return self.name[0].islower() or self.name[0] == "_"

    @property
    def has_variables(self) -> bool:
        return self.is_variable or any(argument.has_variables for argument in self.arguments)

    def __str__(self) -> str:
        name, arguments = self.name, self.arguments
        if name == LIST and len(arguments) == 1:
            return f"[{arguments[0]}]"
        if name.startswith("(,") and arguments:
            return f"({', '.join(map(str, arguments))})"
        if name in (UNBOXED_TUPLE, UNBOXED_SUM):
            return f"(# {(', ' if name == UNBOXED_TUPLE else ' | ').join(map(str, arguments))} #)"
        parts = [f"({a})" if a.arguments and a.name[0] not in "[(" else str(a) for a in arguments]
        if name == FUNCTION and len(parts) == 2:
            return f"{parts[0]} -> {arguments[1]}"
        return " ".join([name, *parts])


UNKNOWN = Type("_")


class SyntaxProblem(ValueError):
    """Text that is not a type or declaration in a form that we know."""


class Brackets(NamedTuple):
    """What stands between brackets."""

    opener: str
    tokens: list[Token]


Token = str | Brackets


class Signature(NamedTuple):
    dictionaries: int
    arguments: list[list[Token]]
    result: list[Token]


def substitute(type: Type, bindings: Mapping[str, Type]) -> Type:
    """Variables that are not bound become unknown."""
    arguments = tuple([substitute(argument, bindings) for argument in type.arguments])
    if type.is_variable:
        bound = bindings.get(type.name, UNKNOWN)
        return bound._replace(arguments=bound.arguments + arguments) if arguments else bound
    return type._replace(arguments=arguments) if arguments else type


def match(pattern: Type, type: Type) -> dict[str, Type]:
    """What the pattern's variables stand for, as far as the two agree."""
    if pattern.is_variable:
        return {} if pattern.arguments else {pattern.name: type}
    if pattern.name != type.name or len(pattern.arguments) != len(type.arguments):
        return {}
    pairs = zip(pattern.arguments, type.arguments)
    return {name: bound for pair in pairs for name, bound in match(*pair).items()}


def tokens_of(text: str) -> list[Token]:
    words = re.findall(_TOKEN, re.sub(_NOISE, "", text).replace("⊸", "->"))
    path = [Brackets("", [])]
    for word in words[:_MAX_TOKENS]:
        if word in _CLOSERS:
            path.append(Brackets(word, []))
            path[-2].tokens.append(path[-1])
        elif word == _CLOSERS.get(path[-1].opener):
            path.pop()
        else:
            path[-1].tokens.append(word)
        if len(path) > _MAX_NESTING:
            break
    if len(path) > 1 or len(words) > _MAX_TOKENS:
        raise SyntaxProblem(text)
    return path[0].tokens


def split(tokens: Sequence[Token], separator: str) -> list[list[Token]]:
    parts: list[list[Token]] = [[]]
    for token in tokens:
        if token == separator:
            parts.append([])
        else:
            parts[-1].append(token)
    return parts


def is_operator(token: Token) -> bool:
    if not isinstance(token, str) or token[-1:].isalnum():
        return False
    return re.fullmatch(_SYMBOLS, unqualified(token)) is not None


def unqualified(name: str) -> str:
    parts = re.fullmatch(_QUALIFIED, name)
    return parts[2] if parts else name


def signature(tokens: list[Token]) -> Signature:
    """Without its `forall`. Each constraint is a dictionary, except a GADT's equalities."""
    dictionaries = 0
    while True:
        arrows = [index for index, token in enumerate(tokens) if token in ("=>", "->")]
        if tokens[:1] == ["forall"] and "." in tokens:
            tokens = tokens[tokens.index(".") + 1 :]
        elif arrows and tokens[arrows[0]] == "=>":
            context, tokens = tokens[: arrows[0]], tokens[arrows[0] + 1 :]
            inside = context[0].tokens if len(context) == 1 and isinstance(context[0], Brackets) else context
            constraints = ([unqualified(t) for t in c if isinstance(t, str)] for c in split(inside, ","))
            dictionaries += sum("~#" not in each and "~R#" not in each for each in constraints)
        else:
            *arguments, result = split(tokens, "->")
            return Signature(dictionaries, arguments, result)


def parse_type(tokens: list[Token], module: str = "") -> Type:
    """`module` is the home of unqualified names."""
    dictionaries, arguments, result = signature(split(tokens, "::")[0])
    if dictionaries:
        return Type(FUNCTION)
    if arguments:  # Only that it is a function matters, so long ones are cut short.
        rest = parse_type(result, module) if len(arguments) == 1 else UNKNOWN
        return Type(FUNCTION, (parse_type(arguments[0], module), rest))
    visible = [token for before, token in zip(["", *result], result) if "@" not in (before, token)]
    if not visible:
        raise SyntaxProblem(tokens)
    operators = [index for index, token in enumerate(visible) if is_operator(token) or token == "`"]
    if operators and len(visible) > 1:
        at, quoted = operators[0], visible[operators[0]] == "`"
        if len(operators) != 1 + quoted or not 0 < at <= operators[-1] < len(visible) - 1:
            return UNKNOWN  # Without fixities, a chain of operators cannot be grouped.
        sides = parse_type(visible[:at], module), parse_type(visible[operators[-1] + 1 :], module)
        return _atom(visible[at + quoted], module)._replace(arguments=sides)
    head, *rest_of = (_atom(token, module) for token in visible)
    return head._replace(arguments=(*head.arguments, *rest_of))


def _atom(token: Token, module: str) -> Type:
    if isinstance(token, str):
        name = unqualified(token)
        if name == "List" and token.startswith("GHC."):
            return Type(LIST)
        return Type(name, (), "" if name[0].islower() else token[: -len(name)][:-1] or module)
    is_sum = token.opener == "(#" and "|" in token.tokens
    parts = split(token.tokens, "|" if is_sum else ",")
    types = tuple(parse_type(part, module) for part in parts if part)
    if token.opener == "(":
        return types[0] if len(parts) == len(types) == 1 else Type(f"({',' * (len(parts) - 1)})", types)
    return Type({"[": LIST, "(#": UNBOXED_SUM if is_sum else UNBOXED_TUPLE}.get(token.opener, "_"), types)
