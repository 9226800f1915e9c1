"""A value's tree as text: limits, parentheses, privacy, damage, and names for what occurs twice."""

from __future__ import annotations

from itertools import chain, islice
from typing import TYPE_CHECKING, NamedTuple, cast

from ..binary.closure_types import CONSTRUCTORS, ClosureType
from ..errors import InspectError
from .indentation import indented
from .nodes import (
    ATOM,
    CLOSE,
    FILL,
    OPEN,
    Context,
    Entry,
    Gap,
    Items,
    Limits,
    Node,
    Value,
    amount,
)
from .reader import read, typed

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from ..closure_decode import Closure
    from ..datatypes.syntax import Type
    from ..stop import Stop
    from .nodes import Part

# A number, string or static constant this short is easier to read again than to look up.
_TRIVIAL_LENGTH = 32
_CELLS_PER_TREE_ELEMENT = 10


class _Open(NamedTuple):
    """A node whose parts are being written."""

    parts: Iterator[str | Value]
    bindings: dict[str, Type] | None
    closure: Closure | None
    start: int  # its first piece, which is an opening parenthesis or empty
    room: int


class Writer(Context):
    """Keeps its own stack, since values nest deeper than Python's calls can."""

    def __init__(self, stop: Stop, limits: Limits, width: int | None = None) -> None:
        """With a `width`, a value that is wider is broken into indented lines."""
        super().__init__(stop, limits)
        self.has_raw_words = False
        self._width = width
        self._ends: dict[int, int] = {}  # the last piece of each node, by its first
        self.cut = False  # whether a limit has hidden something
        self._pieces: list[str] = []
        self._open: list[_Open] = []
        self._bare_ends: dict[int, int] = {}  # last pieces, by first, of what needs parentheses to be named
        self._references: dict[int, list[int]] = {}  # the pieces that refer to a first piece

    def write(self, value: Value) -> str:
        pieces, opened = self._pieces, self._open
        part: str | Value | None = value
        while True:
            try:
                if isinstance(part, str):
                    pieces.append(part)
                    self.room -= len(part)
                elif part is None:
                    self._leave(opened.pop())
                else:
                    self._enter(typed(part, opened[-1].bindings) if opened else part)
                if not opened:
                    return self._finish()
                part = next(opened[-1].parts, None)
            except InspectError as error:
                part = f"<{error}>"

    def _add(self, text: str) -> None:
        self._pieces.append(text)
        self.room -= len(text)

    def _enter(self, value: Value) -> None:
        node, closure, bindings = read(self, value)
        start = len(self._pieces)
        if node is None:
            assert closure
            self._references.setdefault(self.shown[closure.address], []).append(start)
            self._add("x0")
            return
        parts = node.parts
        if (
            node.plain is not None
            and node.public is None
            and isinstance(parts, str)
            and len(parts) <= _TRIVIAL_LENGTH
        ):
            self._add(f"({parts})" if value.precedence > node.precedence else parts)  # A number, in short.
            return
        if node.public is not None and not self.limits.contents:
            node = Node(node.public)
        self.cut |= node.cut
        self.has_raw_words |= node.is_raw
        parenthesised, parts = value.precedence > node.precedence, node.parts
        if not isinstance(parts, str) and (len(self._open) >= self.limits.depth or self.room <= 0):
            parts, self.cut = node.brief, True
        elif closure and not (isinstance(parts, str) and _is_trivial(closure, parts)):
            self.shown[closure.address] = start
            if node.precedence < ATOM and not parenthesised:
                self._bare_ends[start] = start
        if isinstance(parts, str):
            self._add(f"({parts})" if parenthesised else parts)
        else:
            flat = (
                self._flattened(parts)
                if Items in map(type, parts)
                else cast("Iterator[str | Value]", iter(parts))
            )
            self._open.append(_Open(flat, bindings, closure, start, self.room))
            self._add("(" if parenthesised else "")

    def _flattened(self, parts: Sequence[Part]) -> Iterator[str | Value]:
        for part in parts:
            if not isinstance(part, Items):
                yield part
            elif self._width and part.size != 0 and part.separator == ",":
                yield from chain([OPEN], self._items(part), [CLOSE])
            else:
                yield from self._items(part)

    def _items(self, items: Items) -> Iterator[str | Value]:
        """As many as the limits allow. If their number is not recorded, the rest are counted if few."""
        rest, count, exact = items.each(), items.size, items.exact
        for index, item in enumerate(rest):
            if index:
                yield items.separator
                if self._width:
                    yield FILL
            if index >= self.limits.elements or self.room <= 0:
                if count is None:
                    bound = self.countable // _CELLS_PER_TREE_ELEMENT
                    more = sum(1 for _ in islice(rest, bound))
                    self.countable -= more * _CELLS_PER_TREE_ELEMENT
                    count, exact = index + 1 + more, more < bound
                self.cut = True
                yield f"... <{amount(count, 'element', exact=exact)}>"
                return
            if isinstance(item, Entry):
                yield from ("(", item.key, ",", item.value, ")")
            elif isinstance(item, Gap):
                yield from ("... ", item.rest)
            else:
                yield item

    def _leave(self, done: _Open) -> None:
        if done.start in self._bare_ends:
            self._bare_ends[done.start] = len(self._pieces)
        self._ends[done.start] = len(self._pieces)
        self._add(")" if self._pieces[done.start] else "")
        address = done.closure and done.closure.address
        if address and done.room - self.room <= _TRIVIAL_LENGTH and self.stop.runtime.images.at(address):
            del self.shown[address]

    def _finish(self) -> str:
        pieces = self._pieces
        for number, start in enumerate(sorted(self._references), 1):
            for reference in self._references[start]:
                pieces[reference] = f"x{number}"
            if start in self._bare_ends:
                pieces[start] = f"({pieces[start]}"
                pieces[self._bare_ends[start]] += ")"
            pieces[start] = f"x{number}@{pieces[start]}"
        text = "".join(pieces)
        if not text.isprintable():  # Names come from the target too.
            pieces = [piece if piece.isprintable() else _escaped(piece) for piece in pieces]
            text = "".join(pieces)
        if len(text) > self.limits.characters:
            self.cut = True
            return (text[: max(0, self.limits.characters - 3)] + "...")[: self.limits.characters]
        return indented(pieces, self._ends, self._width) if self._width and len(text) > self._width else text


def _escaped(text: str) -> str:
    return "".join(char if char.isprintable() else f"\\{ord(char)}" for char in text)


def _is_trivial(leaf: Closure, text: str) -> bool:
    if leaf.type in CONSTRUCTORS or leaf.type == ClosureType.ARR_WORDS:
        return len(text) <= _TRIVIAL_LENGTH
    return leaf.type == ClosureType.FUN_STATIC
