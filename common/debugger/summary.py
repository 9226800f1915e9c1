"""A value short enough to stand beside a variable's name."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..render.text import printable
from ..values import Limits, show

if TYPE_CHECKING:
    from ..program import Program


def summarise(program: Program, pointer: int, elements: int | None = None, depth: int | None = None) -> str:
    """`elements` and `depth` are the debugger's own limits, where the user has changed them."""
    limits = Limits(depth=depth or 6, elements=elements or 20)
    return printable(show(program, pointer, limits if elements or depth else limits._replace(characters=400)))
