"""Pretty-printing of pointers to closures."""

from __future__ import annotations

import re
from functools import cache
from typing import TYPE_CHECKING

import gdb

from ghc_common import log

from .session import SESSION
from .settings import NAME

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ghc_common.closure_decode import Field
    from ghc_common.debugger.summary import ClosurePointer

_CLOSURE_TAG = "StgClosure_"


def _word_type() -> gdb.Type:
    """Without debug information there is no StgClosure, so a type that C has no use for stands in."""
    return gdb.lookup_type("void").volatile().pointer().pointer()


def field_value(field: Field) -> gdb.Value:
    """A pointer that prints as a Haskell value, or else a number."""
    pointer = gdb.Value(field.value).cast(_word_type())
    return pointer if field.is_pointer else pointer.cast(gdb.lookup_type("long"))


def variable_value(variable: ClosurePointer | int | float | str) -> gdb.Value:
    if isinstance(variable, tuple):
        return gdb.Value(variable.address).cast(_word_type())
    return gdb.Value(variable.encode(errors="replace").decode() if isinstance(variable, str) else variable)


@cache
def _serves_an_ide() -> bool:
    """gdb's Python is not told, and gdb's own `print` would repeat a value's children after it."""
    with log.skipping("gdb's arguments", OSError), open("/proc/self/cmdline", "rb") as arguments:
        return re.search(rb"\0--?i[a-z]*[=\0](mi\d?|dap)\0", arguments.read()) is not None
    return False


class _ClosurePrinter:
    def __init__(self, pointer: int) -> None:
        self._pointer = pointer

    def to_string(self) -> str:
        from ghc_common.debugger.summary import summarise
        from ghc_common.errors import InspectError

        try:
            shown = summarise(
                SESSION.quiet_program, self._pointer, SESSION.element_limit, SESSION.depth_limit
            )
            return f"{self._pointer:#x} {shown}"
        except InspectError:
            return f"{self._pointer:#x}"


class _ExpandingPrinter(_ClosurePrinter):
    def children(self) -> Iterator[tuple[str, gdb.Value]]:
        from ghc_common.debugger.summary import variables
        from ghc_common.errors import InspectError

        with log.skipping("a variable's fields", InspectError):
            for label, variable in variables(SESSION.quiet_program, self._pointer, SESSION.element_limit):
                yield label, variable_value(variable)


class ClosurePrinters:
    def __init__(self) -> None:
        self.name = NAME
        self.enabled = True
        self.subprinters = None

    def __call__(self, value: gdb.Value) -> _ClosurePrinter | None:
        kind = value.type.strip_typedefs()
        if kind.code != gdb.TYPE_CODE_PTR:
            return None
        target = kind.target().strip_typedefs()
        is_ours = target.code == gdb.TYPE_CODE_PTR and str(target.target()) == "volatile void"
        if (is_ours or target.tag == _CLOSURE_TAG) and not value.is_optimized_out and int(value):
            return (_ExpandingPrinter if _serves_an_ide() else _ClosurePrinter)(int(value))
        return None
