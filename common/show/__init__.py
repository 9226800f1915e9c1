"""Values in Haskell syntax."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ..errors import DamageError

if TYPE_CHECKING:
    from ..program import Program


class Limits(NamedTuple):
    depth: int = 20
    elements: int = 200  # of each list or container
    characters: int = 8000  # of the whole value
    contents: bool = True  # false hides what strings and byte arrays hold


def show(program: Program, pointer: int, limits: Limits = Limits()) -> str:
    """One line. Damage is shown in place, never raised."""
    try:
        closure = program.closures.value_at(pointer)
        if closure.constructor is None:
            return f"<{closure.type.name}>"
        inner = limits._replace(depth=limits.depth - 1)
        fields = [
            f"({show(program, field, inner)})" if limits.depth else "..." for field in closure.pointers[:4]
        ]
        return " ".join([closure.constructor.name, *fields, *map(hex, closure.words)])[: limits.characters]
    except DamageError as error:
        return f"<{error}>"
