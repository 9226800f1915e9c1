"""lldb's terminal and settings, and the program at its current stop."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import lldb

from ghc_common.commands.session import Session
from ghc_common.errors import InspectError

if TYPE_CHECKING:
    from ghc_common.program import Program

    from .backend import LldbBackend

_latest: dict[tuple[int, int, int], tuple[LldbBackend, Program]] = {}


def program_of(process: lldb.SBProcess, selected: lldb.SBThread) -> Program:
    from ghc_common.program import Program
    from ghc_common.target.debugger_backend import NOT_STARTED

    from .backend import LldbBackend

    if process.GetState() in (lldb.eStateRunning, lldb.eStateStepping):
        raise InspectError("the program is running; interrupt it first")
    if not process.IsValid() or not process.GetNumThreads() or process.GetState() == lldb.eStateExited:
        raise InspectError(NOT_STARTED)
    stop = (process.GetUniqueID(), process.GetStopID(True), process.GetTarget().GetNumModules())
    if stop not in _latest:
        _latest.clear()
        backend = LldbBackend(process)
        _latest[stop] = backend, Program(backend)
    backend, program = _latest[stop]
    backend.selected = selected
    return program


class LldbSession(Session):
    def __init__(
        self, debugger: lldb.SBDebugger, context: lldb.SBExecutionContext, result: lldb.SBCommandReturnObject
    ) -> None:
        self._debugger = debugger
        self.context = context  # In a stop hook this differs from the selection.
        self._result = result

    @property
    def program(self) -> Program:
        return program_of(self.context.GetProcess(), self.context.GetThread())

    def open_core(self, core: str, executable: str | None = None) -> Program:
        from ghc_inspect import open_core

        return open_core(core, executable)

    def write(self, text: str) -> None:
        self._result.AppendMessage(text.removesuffix("\n"))

    def wants_colour(self) -> bool:
        return os.isatty(1) and bool(self._debugger.GetUseColor())

    @property
    def element_limit(self) -> int | None:
        count = int(self._debugger.GetSetting("target.max-children-count").GetIntegerValue())
        return None if count in (0, 24, 256) else count  # The default became 24 in lldb 22.
