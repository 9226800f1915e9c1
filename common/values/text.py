"""A value's tree as text: limits, parentheses, privacy, damage, and names for what occurs twice."""

from __future__ import annotations

from itertools import chain, islice
from typing import TYPE_CHECKING

from ..binary.closure_types import CONSTRUCTORS, ClosureType
from ..errors import InspectError
from .indentation import indented
from .nodes import ATOM, CLOSE, FILL, OPEN, Context, Entry, Gap, Items, Limits, Node, Value, amount
from .reader import read, typed

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..closure_decode import Closure
    from ..datatypes.syntax import Type
    from ..stop import Stop
    from .nodes import Part

# A number, string or static constant this short is easier to read again than to look up.
_TRIVIAL_LENGTH = 32
_CELLS_PER_TREE_ELEMENT = 10


# A node whose parts are being written: those that are left, the bindings for their types, its closure, its
# first piece, which is an opening parenthesis or empty, and the room that there was before it.
_Open = tuple["Iterator[Part]", "dict[str, Type] | None", "Closure | None", int, int]


class Writer(Context):
    """Keeps its own stack, since values nest deeper than Python's calls can."""

    def __init__(self, stop: Stop, limits: Limits, width: int | None = None) -> None:
        """With a `width`, a value that is wider is broken into indented lines."""
        super().__init__(stop, limits)
        self.has_raw_words = False
        self.cut = False  # whether a limit has hidden something
        self._width = width
        self._pieces: list[str] = []
        self._ends: dict[int, int] = {}  # the last piece of each node that has several, by its first
        self._bare: set[int] = set()  # the first pieces of nodes that need parentheses to be named
        self._references: dict[int, list[int]] = {}  # the pieces that refer to a first piece

    def write(self, value: Value) -> str:
        pieces, outer = self._pieces, list[_Open]()
        current: _Open = iter([value]), None, None, 0, self.room
        while True:
            try:
                for part in current[0]:
                    if isinstance(part, str):
                        pieces.append(part)
                        self.room -= len(part)
                    elif isinstance(part, Items):
                        current = chain(self._items(part), current[0]), *current[1:]
                        break
                    elif inner := self._enter(typed(part, current[1]), len(outer)):
                        outer.append(current)
                        current = inner
                        break
                else:
                    if not outer:
                        return self._finish()
                    done, current = current, outer.pop()
                    self._leave(done)
            except InspectError as error:
                self._add(f"<{error}>")

    def _add(self, text: str) -> None:
        self._pieces.append(text)
        self.room -= len(text)

    def _enter(self, value: Value, depth: int) -> _Open | None:
        """None if that has written all of it."""
        node, closure, bindings = read(self, value)
        start, room = len(self._pieces), self.room
        if node is None:
            assert closure
            self._references.setdefault(self.shown[closure.address], []).append(start)
            self._add("x0")
            return None
        if node.public is not None and not self.limits.contents:
            node = Node(node.public)
        self.cut |= node.cut
        self.has_raw_words |= node.is_raw
        parenthesised, parts = value.precedence > node.precedence, node.parts
        if not isinstance(parts, str) and (depth >= self.limits.depth or room <= 0):
            parts, self.cut = node.brief, True
        elif closure and not (isinstance(parts, str) and _is_trivial(closure, parts)):
            self.shown[closure.address] = start
            if not parenthesised and node.precedence < ATOM:
                self._bare.add(start)
        if isinstance(parts, str):
            self._add(f"({parts})" if parenthesised else parts)
            return None
        self._add("(" if parenthesised else "")
        return iter(parts), bindings, closure, start, room

    def _items(self, items: Items) -> Iterator[str | Value]:
        """As many as the limits allow. If their number is not recorded, the rest are counted if few."""
        rest, count, exact = items.each(), items.size, items.exact
        is_breakable = self._width and count != 0 and items.separator == ","
        if is_breakable:
            yield OPEN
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
                break
            if isinstance(item, Entry):
                yield from ("(", item.key, ",", item.value, ")")
            elif isinstance(item, Gap):
                yield from ("... ", item.rest)
            else:
                yield item
        if is_breakable:
            yield CLOSE

    def _leave(self, done: _Open) -> None:
        _, _, closure, start, room = done
        self._ends[start] = len(self._pieces)
        self._add(")" if self._pieces[start] else "")
        if room - self.room <= _TRIVIAL_LENGTH and closure and self.stop.runtime.images.at(closure.address):
            del self.shown[closure.address]

    def _finish(self) -> str:
        pieces = self._pieces
        for number, start in enumerate(sorted(self._references), 1):
            for reference in self._references[start]:
                pieces[reference] = f"x{number}"
            if start in self._bare:
                pieces[start] = f"({pieces[start]}"
                pieces[self._ends.get(start, start)] += ")"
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
