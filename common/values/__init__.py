"""Values in Haskell syntax. `registry` says how to add a printer for a library's type."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .forms import Limits

if TYPE_CHECKING:
    from ..stop import Stop

__all__ = ["Limits", "show"]

_DEFAULT_LIMITS = Limits()


def show(stop: Stop, pointer: int, limits: Limits = _DEFAULT_LIMITS) -> str:
    """One line. Damage is shown in place, never raised."""
    from .writer import Writer

    return Writer(stop, limits).write(pointer)
