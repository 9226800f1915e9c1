"""A value as a debugger's variable: a short summary, and children."""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from ..render.text import printable
from ..values import Limits, show
from ..values.nodes import Value
from ..values.tree import children, summary

if TYPE_CHECKING:
    from ..program import Program


def summarise(program: Program, pointer: int, elements: int | None = None, depth: int | None = None) -> str:
    """`elements` and `depth` are the debugger's own limits, where the user has changed them."""
    limits = Limits(depth=depth or 6, elements=elements or 20)
    return printable(show(program, pointer, limits if elements or depth else limits._replace(characters=400)))


class ClosurePointer(NamedTuple):
    address: int


def as_variable(program: Program, value: Value) -> ClosurePointer | int | float | str:
    """A field in terms that a debugger has types for."""
    if value.address is not None:
        return ClosurePointer(value.address)
    from ..values.paths import unwrapped

    plain = unwrapped(program, value)[-1].plain
    if isinstance(plain, float | str) or (isinstance(plain, int) and -(1 << 63) <= plain < 1 << 64):
        return plain
    return printable(summary(program, value))


def variables(
    program: Program, pointer: int, limit: int | None
) -> list[tuple[str, ClosurePointer | int | float | str]]:
    parts = islice(children(program, Value(pointer)), limit or Limits().elements)
    return [(printable(part.label), as_variable(program, part)) for part in parts]
