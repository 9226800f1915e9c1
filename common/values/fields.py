"""What a closure's fields are called, in every command."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..closure_decode import Closure
    from ..stop import Stop


def field_name(stop: Stop, closure: Closure, address: int) -> str | None:
    """Of the fixed field that covers an address: its name if it has one, else its number, from 1."""
    for slot in closure.shape.slots:
        if 0 <= address - closure.address - slot.offset < slot.size:
            return str(int(slot.name) + 1) if slot.name.isdigit() else slot.name
    return None
