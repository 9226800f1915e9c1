"""Values in Haskell syntax. `registry` says how to add a printer for a library's type."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .nodes import Limits, Value

if TYPE_CHECKING:
    from ..stop import Stop

__all__ = ["Limits", "show"]


def show(stop: Stop, pointer: int, limits: Limits | None = None) -> str:
    """One line. Damage is shown in place, never raised."""
    from .text import Writer

    return Writer(stop, limits or Limits()).write(Value(pointer))
