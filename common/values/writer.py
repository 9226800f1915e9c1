"""Joining forms into one line: limits, parentheses, damage, and names for what occurs twice."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from ..binary.closure_types import CONSTRUCTORS, ClosureType
from ..errors import DamageError, InspectError
from .constructors import constructor_form
from .forms import ATOM, Child, Context, Form, Limits, Mismatch
from .objects import object_form
from .registry import printer_for

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..closure_decode import Closure
    from ..stop import Stop
    from .forms import Part

for _module in ("arrays", "base", "containers", "numbers", "sequences"):
    import_module(f"{__package__}.{_module}")

# A number, string or static constant this short is easier to read again than to look up.
_TRIVIAL_LENGTH = 32


class _Open(NamedTuple):
    """A closure whose parts are being written."""

    parts: Iterator[Part]
    address: int
    start: int  # its first piece, which is an opening parenthesis or empty
    room: int


class Writer(Context):
    """Keeps its own stack, since values nest deeper than Python's calls can."""

    def __init__(self, stop: Stop, limits: Limits) -> None:
        super().__init__(stop, limits)
        self._pieces: list[str] = []
        self._open: list[_Open] = []
        self._bare_ends: dict[int, int] = {}  # last pieces, by first, of what needs parentheses to be named
        self._references: dict[int, list[int]] = {}  # the pieces that refer to a first piece

    def write(self, pointer: int) -> str:
        self._enter(Child(pointer))
        while self._open:
            try:
                part = next(self._open[-1].parts, None)
            except InspectError as error:
                part = f"<{error}>"
            if part is None:
                self._leave(self._open.pop())
            elif isinstance(part, str):
                self._add(part)
            else:
                self._enter(part)
        return self._finish()

    def _add(self, text: str) -> None:
        self._pieces.append(text)
        self.room -= len(text)

    def _enter(self, child: Child) -> None:
        try:
            closure = self.stop.closures.value_at(child.pointer)
            closure, form = self._form(closure)
        except InspectError as error:
            self._add(f"<{error}>")
            return
        start = len(self._pieces)
        if form is None:
            self._references.setdefault(self.shown[closure.address], []).append(start)
            self._add("x0")
            return
        parenthesised = child.precedence > form.precedence
        if isinstance(form.parts, str):
            text = form.parts
            if not self._is_trivial(closure, text):
                self.shown[closure.address] = start
                if form.precedence < ATOM and not parenthesised:
                    self._bare_ends[start] = start
        elif len(self._open) >= self.limits.depth or self.room <= 0:
            text, self.cut = form.brief, True
        else:
            self.shown[closure.address] = start
            if form.precedence < ATOM and not parenthesised:
                self._bare_ends[start] = start
            self._open.append(_Open(iter(form.parts), closure.address, start, self.room))
            self._add("(" if parenthesised else "")
            return
        self._add(f"({text})" if parenthesised else text)

    def _is_trivial(self, leaf: Closure, text: str) -> bool:
        if leaf.type in CONSTRUCTORS or leaf.type == ClosureType.ARR_WORDS:
            return len(text) <= _TRIVIAL_LENGTH
        return leaf.type == ClosureType.FUN_STATIC

    def _leave(self, done: _Open) -> None:
        if done.start in self._bare_ends:
            self._bare_ends[done.start] = len(self._pieces)
        self._add(")" if self._pieces[done.start] else "")
        if done.room - self.room <= _TRIVIAL_LENGTH and self.stop.runtime.images.at(done.address):
            del self.shown[done.address]

    def _form(self, closure: Closure) -> tuple[Closure, Form | None]:
        """No form if the closure has been shown already."""
        if closure.address in self.shown:
            return closure, None
        constructor = closure.constructor
        if constructor is None:
            return closure, object_form(self, closure)
        if printer := printer_for(constructor):
            try:
                result = printer(self, closure)
                return (closure, result) if isinstance(result, Form) else self._form(result)
            except (Mismatch, DamageError):
                pass
        return closure, constructor_form(self, closure, constructor)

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
            text = "".join(char if char.isprintable() else f"\\{ord(char)}" for char in text)
        if len(text) > self.limits.characters:
            self.cut = True
            return (text[: max(0, self.limits.characters - 3)] + "...")[: self.limits.characters]
        return text
