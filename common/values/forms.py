"""What printers are given, and what they give back: one level of a value, with holes for its fields."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from itertools import islice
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
_CELLS_PER_TREE_ELEMENT = 10


class Limits(NamedTuple):
    depth: int = 20
    elements: int = 200  # of each list or container
    characters: int = 8000  # of the whole value
    contents: bool = True  # false hides what strings and byte arrays hold


class Child(NamedTuple):
    """A value inside another, and the precedence of its surroundings."""

    pointer: int
    precedence: int = 0


Part = str | Child
Item = tuple[Part, ...]  # one element of a container


class Form(NamedTuple):
    parts: str | Iterable[Part]  # read only as far as the limits allow
    precedence: int = ATOM
    brief: str = "..."  # stands for the parts below the depth limit


class Mismatch(Exception):
    """A constructor has a library's name but not the layout that its printer knows."""


class Context:
    """The state of one `show`, as printers see it."""

    def __init__(self, stop: Stop, limits: Limits) -> None:
        self.stop = stop
        self.memory = stop.memory
        self.limits = limits
        # Some characters are kept back for closing brackets and sizes.
        self.room = limits.characters - min(limits.characters // 5, 400)
        self.countable = min(limits.characters * _CELLS_PER_CHARACTER, _MAX_COUNTED_CELLS)
        self.cut = False  # whether a limit has hidden something
        self.shown: dict[int, int] = {}  # closures that are not to be written twice, and where they start

    @property
    def element_limit(self) -> int:
        return max(0, min(self.limits.elements, self.room))

    @property
    def string_limit(self) -> int:
        return max(0, min(max(self.limits.elements, _MIN_STRING_LENGTH), self.room))

    def signed(self, word: int) -> int:
        bits = 8 * self.memory.word_size
        return word - (word >> bits - 1 << bits)

    def ellipsis(self, size: str) -> str:
        self.cut = True
        return f"... <{size}>"

    def separated(self, items: Iterable[Item], size: str | None = None, by: str = ",") -> Iterator[Part]:
        """As many items as the limits allow. Without a `size`, the rest are counted if they are few."""
        rest = iter(items)
        for index, item in enumerate(rest):
            if index:
                yield by
            if index >= self.limits.elements or self.room <= 0:
                if size is None:
                    bound = self.countable // _CELLS_PER_TREE_ELEMENT
                    more = sum(1 for _ in islice(rest, bound))
                    self.countable -= more * _CELLS_PER_TREE_ELEMENT
                    size = amount(index + 1 + more, "element", exact=more < bound)
                yield self.ellipsis(size)
                return
            yield from item

    def bracketed(self, items: Iterable[Item], size: int | None = None) -> Iterator[Part]:
        yield "["
        yield from self.separated(items, None if size is None else amount(size, "element"))
        yield "]"


def amount(count: int, noun: str, *, exact: bool = True) -> str:
    return f"{'' if exact else 'at least '}{count:,} {noun}{'' if count == 1 else 's'}"


def unpack(closure: Closure, pointers: int, words: int) -> list[int]:
    """A constructor's boxed fields, then its raw words, if it has just so many."""
    if (closure.table.pointers, closure.table.non_pointers) != (pointers, words):
        raise Mismatch
    return closure.pointers + closure.words


def number(text: str) -> Form:
    return Form(text, NEGATIVE if text.startswith("-") else ATOM)


def infix(left: int, operator: str, right: int, precedence: int) -> Form:
    parts = (Child(left, precedence + 1), f" {operator} ", Child(right, precedence + 1))
    return Form(parts, precedence, f"... {operator} ...")


def raw_word(word: int) -> str:
    return str(word) if word < 1 << 20 else hex(word)
