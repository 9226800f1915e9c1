"""A value as a tree, which is read one node at a time: it may be huge, cyclic or damaged."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ..closure_decode import Closure
    from ..stop import Stop

# Precedences, as in showsPrec.
CONS = 5
NEGATIVE = 6
APPLICATION = 10
ATOM = 11

_MIN_STRING_LENGTH = 80
# Structures that do not record their size are counted, within a budget that grows with the output's.
_CELLS_PER_CHARACTER = 16
_MAX_COUNTED_CELLS = 128_000


class Limits(NamedTuple):
    depth: int = 20
    elements: int = 200  # of each list or container
    characters: int = 8000  # of the whole value
    contents: bool = True  # false hides private nodes: what strings and byte arrays hold


class Value(NamedTuple):
    """Where a value is, and what its parent knows of it."""

    pointer: int
    precedence: int = 0  # of its surroundings
    label: str = ""
    stored: Node | None = None  # for a value with no closure of its own


class Entry(NamedTuple):
    key: Value
    value: Value


class Gap(NamedTuple):
    """A part of a container that is unevaluated or damaged."""

    rest: Value


Item = Value | Entry | Gap


class Items(NamedTuple):
    """The elements of a list or container."""

    each: Callable[[], Iterator[Item]]
    size: int | None = None  # if it is known
    exact: bool = True  # false if there may be more
    separator: str = ","


Part = str | Value | Items


class Node(NamedTuple):
    parts: str | Sequence[Part]  # in Haskell syntax
    precedence: int = ATOM
    brief: str = "..."  # stands for the parts below the depth limit
    public: str | None = None  # if the node is private: what may be said of it
    cut: bool = False  # whether a limit has left some of it out


class Mismatch(Exception):
    """A constructor has a library's name but not the layout that its printer knows."""


class Context:
    """What printers read with, and how much more they may read."""

    def __init__(self, stop: Stop, limits: Limits) -> None:
        self.stop = stop
        self.memory = stop.memory
        self.closures = stop.closures
        self.limits = limits
        # Some characters are kept back for closing brackets and sizes.
        self.room = limits.characters - min(limits.characters // 5, 400)
        self.countable = min(limits.characters * _CELLS_PER_CHARACTER, _MAX_COUNTED_CELLS)
        self.shown: dict[int, int] = {}  # closures that are not to be written twice, and where they start

    @property
    def string_limit(self) -> int:
        return max(0, min(max(self.limits.elements, _MIN_STRING_LENGTH), self.room))

    def signed(self, word: int) -> int:
        bits = 8 * self.memory.word_size
        return word - (word >> bits - 1 << bits)


def amount(count: int, noun: str, *, exact: bool = True) -> str:
    return f"{'' if exact else 'at least '}{count:,} {noun}{'' if count == 1 else 's'}"


def unpack(closure: Closure, pointers: int, words: int) -> list[int]:
    """A constructor's boxed fields, then its raw words, if it has just so many."""
    boxed, raw = closure.pointers, closure.words
    if (len(boxed), len(raw)) != (pointers, words):
        raise Mismatch
    return boxed + raw


def number(text: str) -> Node:
    return Node(text, NEGATIVE if text.startswith("-") else ATOM)


def literal(node: Node) -> Value:
    return Value(0, stored=node)


def infix(left: int, operator: str, right: int, precedence: int) -> Node:
    parts = (Value(left, precedence + 1, "1"), f" {operator} ", Value(right, precedence + 1, "2"))
    return Node(parts, precedence, f"... {operator} ...")


def raw_word(word: int) -> str:
    return str(word) if word < 1 << 20 else hex(word)
