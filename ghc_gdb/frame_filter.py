"""Names, lines and values for Haskell frames, in `backtrace` and in IDEs."""

from __future__ import annotations

import os
import sys
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import gdb
from gdb.FrameDecorator import FrameDecorator

from .printers import field_value
from .session import SESSION
from .settings import FRAMES, NAME
from .unwinder import UNWINDER

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ghc_common.closure_decode import Field
    from ghc_common.debugger.thread_frames import Caption

    from .haskell_frames import HaskellFrame


class HaskellFrameFilter:
    def __init__(self) -> None:
        self.name = NAME
        self.priority = 100
        self._enabled = True

    @property
    def enabled(self) -> bool:
        return self._enabled and bool(FRAMES.value)

    @enabled.setter
    def enabled(self, value: bool) -> None:
        self._enabled = value

    def filter(self, iterator: Iterator[Any]) -> Iterator[FrameDecorator]:
        for frame in iterator:
            place = UNWINDER.place_of(frame.inferior_frame())
            yield _HaskellDecorator(frame, place) if place else _CDecorator(frame)


class _CDecorator(FrameDecorator):
    def function(self) -> str:
        """Under any filter, gdb names a frame with no debug information after what follows its call."""
        name = super().function()
        return name if isinstance(name, str) else self.inferior_frame().name() or "??"


class _VariableName(str):
    """The command line wants text for a variable's symbol, and DAP an object with this attribute."""

    @property
    def print_name(self) -> str:
        return str(self)


class _Variable(NamedTuple):
    field: Field

    def symbol(self) -> str:
        return _VariableName(self.field.name)

    def value(self) -> gdb.Value:
        return field_value(self.field)


class _HaskellDecorator(FrameDecorator):
    def __init__(self, base: FrameDecorator, place: HaskellFrame) -> None:
        super().__init__(base)
        self._frames, self._number = place.frames, place.number

    @cached_property
    def _caption(self) -> Caption:
        return self._frames.caption(self._number)

    def function(self) -> str:
        return self._caption.title

    def filename(self) -> str:
        file = self._caption.file
        # An IDE opens the file, whereas people prefer the short name.
        found = file and "gdb.dap" in sys.modules and source_path(file, self.inferior_frame())
        return found or file  # type: ignore[return-value]

    def line(self) -> int | None:
        return self._caption.line

    def frame_args(self) -> list[_Variable]:  # type: ignore[override]
        return [_Variable(field) for field in self._frames.arguments(self._number)]

    def frame_locals(self) -> list[_Variable]:  # type: ignore[override]
        return [_Variable(field) for field in self._frames.slots(self._number)]


def source_path(file: str, frame: gdb.Frame) -> str | None:
    table = frame.find_sal().symtab
    if table and table.filename.endswith(file) and os.path.isfile(table.fullname()):
        return table.fullname()
    return SESSION.source_path(file)
