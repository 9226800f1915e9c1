"""gdb's terminal and settings, and the program at its current stop."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import gdb

from ghc_common.commands.session import Session

if TYPE_CHECKING:
    from ghc_common.program import Program

_UNLIMITED = 1 << 30


class GdbSession(Session):
    def __init__(self) -> None:
        self._programs: dict[tuple[int, int], Program] = {}
        events = gdb.events
        for changed in (events.cont, events.exited, events.memory_changed, events.register_changed):
            changed.connect(self._forget)
        for loaded in (events.new_objfile, events.clear_objfiles, events.inferior_call, events.new_thread):
            loaded.connect(self._forget)

    def _forget(self, _event: object) -> None:
        self._programs.clear()

    @property
    def program(self) -> Program:
        from ghc_common.program import Program

        from .backend import GdbBackend

        inferior = gdb.selected_inferior()
        key = (inferior.num, inferior.pid)
        if key not in self._programs:
            self._programs[key] = Program(GdbBackend())
        return self._programs[key]

    def open_core(self, core: str, executable: str | None = None) -> Program:
        from ghc_inspect import open_core

        return open_core(core, executable)

    def write(self, text: str) -> None:
        gdb.write(text)

    def wants_colour(self) -> bool:
        # gdb replaces sys.stdout, and leaves styling on in a pipe.
        return os.isatty(1) and bool(gdb.parameter("style enabled"))

    @property
    def element_limit(self) -> int | None:
        return _if_changed("print elements", 200)

    @property
    def depth_limit(self) -> int | None:
        return _if_changed("print max-depth", 20)


def _if_changed(setting: str, default: int) -> int | None:
    value = gdb.parameter(setting)
    return None if value == default else value if isinstance(value, int) and value >= 0 else _UNLIMITED


SESSION = GdbSession()
