"""From where a value is to its node."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import log
from ..errors import DamageError
from . import arrays, base, containers, numbers, sequences  # noqa: F401  # They register printers.
from .constructors import constructor_node
from .nodes import Mismatch, Node
from .objects import object_node
from .registry import printer_for

if TYPE_CHECKING:
    from ..closure_decode import Closure
    from .nodes import Context, Value


def read(context: Context, value: Value) -> tuple[Closure | None, Node | None]:
    """The closure that is the value's identity, and its node unless that closure has been shown already."""
    if value.stored:
        return None, value.stored
    closure = context.closures.value_at(value.pointer)
    while closure.address not in context.shown:
        constructor = closure.constructor
        if constructor is None:
            return closure, object_node(context, closure)
        printer = printer_for(constructor)
        try:
            result = printer(context, closure) if printer else None
        except (Mismatch, DamageError) as error:
            log.skipped(f"the printer for {constructor.qualified}", repr(error))
            result = None
        if result is None or isinstance(result, Node):
            return closure, result or constructor_node(context, closure, constructor)
        closure = result
    return closure, None
