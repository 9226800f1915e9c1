"""Results that several analyses need, kept with what they are computed from."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, Self, TypeVar, cast

if TYPE_CHECKING:
    from collections.abc import Callable

T = TypeVar("T")


class Sharing:
    def __init__(self) -> None:
        self._shared: dict[object, Any] = {}

    def shared(self, make: Callable[[Self], T]) -> T:
        """`make(self)`, computed once for as long as this lives. Analyses keep their indexes here."""
        if make not in self._shared:
            self._shared[make] = make(self)
        return cast("T", self._shared[make])
