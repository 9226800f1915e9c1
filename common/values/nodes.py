"""A value as a tree, which is read one node at a time: it may be huge, cyclic or damaged."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ..datatypes.primitives import Primitives
from ..datatypes.storage import Pointer, Record, Scalar, Sum
from ..datatypes.syntax import UNKNOWN, Type
from ..errors import DamageError

if TYPE_CHECKING:
    from fractions import Fraction

    from ..binary.info_tables import Constructor
    from ..closure_decode import Closure
    from ..datatypes.catalogue import DataTypes
    from ..datatypes.storage import Opaque
    from ..stop import Stop

# Precedences, as in showsPrec.
CONS = 5
NEGATIVE = 6
APPLICATION = 10
ATOM = 11

# The types of a container's parts, in the terms of its declaration in `datatypes.builtin`.
KEY, ELEMENT = Type("k"), Type("a")
REST = "rest"  # the label of what follows the evaluated part of a list or string

# A field's name or number, and one step of a path.
LABEL = r"(?:[^\W\dA-Z][\w']*#*|\d+|\([^\w\s()]+\))"
STEP = rf"""\.{LABEL}|\[(?:"(?:\\.|[^"\\])*"|[^]"])+\]"""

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
    type: Type = UNKNOWN
    # For a value with no closure of its own: how it lies in the closure at `pointer`, or its node.
    stored: Scalar | Record | Sum | Opaque | Node | None = None
    number: int = 0  # of a field that has a name too

    @property
    def address(self) -> int | None:
        """A pointer to its closure, if it has one."""
        return None if self.stored else self.pointer


class Unpacked(NamedTuple):
    """A constructor that lies inside the closure at `address`, as printers see it."""

    address: int
    record: Record
    constructor: Constructor
    pointers: list[int]
    words: list[int]


if TYPE_CHECKING:
    Cell = Closure | Unpacked
    Plain = int | float | Fraction | str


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
    # Of a search tree: where a key would be, given a function that says to which side of a key it lies.
    search: Callable[[Callable[[Value], int]], Entry | None] | None = None


class Break(str):
    """What stands where a line may be broken, if it is not."""

    __slots__ = ()


OPEN, CLOSE = Break(), Break()  # inside brackets; told apart by identity, as are the others
SPACE = Break(" ")
FILL, FILLING_SPACE = Break(), Break(" ")  # between things that may share a line


Part = str | Value | Items


class Node(NamedTuple):
    parts: str | Sequence[Part]  # in Haskell syntax
    precedence: int = ATOM
    brief: str = "..."  # stands for the parts below the depth limit
    public: str | None = None  # if the node is private: what may be said of it
    cut: bool = False  # whether a limit has left some of it out
    plain: Plain | None = None  # what it compares as
    constructor: str | None = None
    is_wrapper: bool = False  # like a newtype, `Just` or an `IORef`, which paths look through
    is_thunk: bool = False  # or a string that ends in one
    is_raw: bool = False  # whether it has words of no known type


class Template(NamedTuple):
    """What the closures of one constructor have in common."""

    node: Node  # whose fields are yet to be placed in a closure
    result: Type  # the constructor's, with the variables that the fields' types use


class Mismatch(Exception):
    """A constructor has a library's name but not the layout that its printer knows."""


class Context:
    """What printers read with, and how much more they may read."""

    def __init__(self, stop: Stop, limits: Limits) -> None:
        self.stop = stop
        self.memory = stop.memory
        self.closures = stop.closures
        self.limits = limits
        self.primitives = Primitives.of_runtime(stop.runtime)
        # Some characters are kept back for closing brackets and sizes.
        self.room = limits.characters - min(limits.characters // 5, 400)
        self.countable = min(limits.characters * _CELLS_PER_CHARACTER, _MAX_COUNTED_CELLS)
        self.scalars: dict[int, Scalar] = {}  # by info pointer: where a box holds its number
        self.templates: dict[int, Template] = {}  # by info pointer
        self.plain_types: set[Type] = set()  # those that add nothing to what their closures say
        self.shown: dict[int, int] = {}  # closures that are not to be written twice, and where they start

    @cached_property
    def types(self) -> DataTypes:
        from ..datatypes.catalogue import DataTypes

        return self.stop.binary.shared(DataTypes)

    def has_read(self, module: str) -> bool:
        """Whether this value has needed a module's declarations already, so that they cost nothing more."""
        return "types" in vars(self) and self.types.has_read(module)

    @property
    def string_limit(self) -> int:
        return max(0, min(max(self.limits.elements, _MIN_STRING_LENGTH), self.room))

    def signed(self, word: int) -> int:
        bits = 8 * self.memory.word_size
        return word - (word >> bits - 1 << bits)


def amount(count: int, noun: str, *, exact: bool = True) -> str:
    return f"{'' if exact else 'at least '}{count:,} {noun}{'' if count == 1 else 's'}"


def alternative(context: Context, address: int, sum: Sum) -> Record:
    tag = context.memory.word(address + sum.slots[0].offset)
    if not 1 <= tag <= len(sum.alternatives):
        raise DamageError(address, f"the unpacked sum in {address:#x} has the tag {tag}")
    return sum.alternatives[tag - 1]


def cell_of(context: Context, value: Value) -> Cell:
    """The constructor of a value, under any newtypes."""
    stored, memory, address = value.stored, context.memory, value.pointer
    while isinstance(stored, Record) and stored.is_newtype:
        inner = stored.members[0].storage
        if isinstance(inner, Pointer):
            return context.closures.value_at(memory.word(address + inner.offset))
        stored = inner
    if stored is None:
        return context.closures.value_at(address)
    record = alternative(context, address, stored) if isinstance(stored, Sum) else stored
    if not isinstance(record, Record):
        raise Mismatch
    pointers = [memory.word(address + slot.offset) for slot in record.slots if isinstance(slot, Pointer)]
    words = [memory.integer(address + s.offset, s.size) for s in record.slots if isinstance(s, Scalar)]
    return Unpacked(address, record, record.constructor, pointers, words)


def unpack(closure: Cell, pointers: int, words: int) -> list[int]:
    """A constructor's boxed fields, then its raw words, if it has just so many."""
    boxed, raw = closure.pointers, closure.words
    if (len(boxed), len(raw)) != (pointers, words):
        raise Mismatch
    return boxed + raw


def number(text: str, plain: float | Fraction | None) -> Node:
    return Node(text, NEGATIVE if text.startswith("-") else ATOM, plain=plain)


def integer(value: int) -> Node:
    return number(str(value), value)


def literal(node: Node) -> Value:
    return Value(0, stored=node)


def infix(left: int, operator: str, right: int, precedence: int) -> Node:
    first, second = Value(left, precedence + 1, "1", ELEMENT), Value(right, precedence + 1, "2", ELEMENT)
    return Node((first, f" {operator} ", second), precedence, f"... {operator} ...")


def raw_word(word: int) -> str:
    return str(word) if word < 1 << 20 else hex(word)
