"""lldb's terminal and settings, and the program at its current stop."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

import lldb

from ghc_common.commands.native.session import DebuggerSession
from ghc_common.errors import InspectError

if TYPE_CHECKING:
    from collections.abc import Iterable

    from ghc_common.commands.native.session import StopTest
    from ghc_common.debugger.catching import Catch
    from ghc_common.debugger.debuggee import Debuggee
    from ghc_common.exceptions.sites import ThrowSites
    from ghc_common.program import Program

    from .backend import LldbBackend

_debuggees: dict[tuple[object, ...], tuple[Debuggee, LldbBackend]] = {}
_programs: dict[tuple[Debuggee, int], Program] = {}


def debuggee_of(target: lldb.SBTarget) -> tuple[Debuggee, LldbBackend]:
    """Lasts until files are loaded or the process ends."""
    from ghc_common.debugger.debuggee import Debuggee

    from .backend import LldbBackend

    process = target.GetProcess()
    files = (target.GetExecutable().fullpath, target.GetNumModules())
    # With no process, the file may have been rebuilt since the last command.
    key = (process.GetUniqueID(), *files) if process.is_alive else (object(),)
    if key not in _debuggees:
        _debuggees.clear()
        backend = LldbBackend(process, target)
        _debuggees[key] = Debuggee(backend), backend
    return _debuggees[key]


def program_in(target: lldb.SBTarget, selected: lldb.SBThread | None = None) -> Program:
    process = target.GetProcess()
    if process.GetState() in (lldb.eStateRunning, lldb.eStateStepping):
        raise InspectError("the program is running; interrupt it first")
    debuggee, backend = debuggee_of(target)
    stop = (debuggee, process.GetStopID(True))
    # Nothing announces a `memory write`.
    if stop not in _programs or (not backend.core and _programs[stop].memory.has_changed()):
        _programs.clear()
        _programs[stop] = debuggee.program()
    backend.selected = selected or process.GetSelectedThread()
    return _programs[stop]


def at_breakpoint(frame: lldb.SBFrame) -> Program:
    """For a breakpoint's callback, with the registers of its thread."""
    thread = frame.GetThread()
    debuggee = debuggee_of(thread.GetProcess().GetTarget())[0]
    registers = {name: frame.FindRegister(name).GetValueAsUnsigned() for name in debuggee.register_names}
    return debuggee.quiet_program([thread.GetThreadID()], registers)


def element_limit(debugger: lldb.SBDebugger) -> int | None:
    count = int(debugger.GetSetting("target.max-children-count").GetIntegerValue())
    return None if count in (0, 24, 256) else count  # The default became 24 in lldb 22.


class LldbSession(DebuggerSession):
    def __init__(
        self, debugger: lldb.SBDebugger, context: lldb.SBExecutionContext, result: lldb.SBCommandReturnObject
    ) -> None:
        self._debugger = debugger
        self.context = context  # In a stop hook this differs from the selection.
        self._result = result

    @property
    def program(self) -> Program:
        return program_in(self.context.GetTarget(), self.context.GetThread())

    def set_breakpoint(self, address: int) -> int:
        target = self.context.GetTarget()
        resolve = target.ResolveLoadAddress if target.GetProcess().is_alive else target.ResolveFileAddress
        return int(target.BreakpointCreateBySBAddress(resolve(address)).GetID())

    def set_catchpoint(self, catch: Catch, sites: ThrowSites | None) -> int:
        from ghc_common.commands.native.catch import announce_throw
        from ghc_common.debugger.catching import THROW_SYMBOL

        from .running import breakpoint_at, stop_only_if

        def is_caught(frame: lldb.SBFrame) -> bool:
            stop, said = at_breakpoint(frame), lldb.SBCommandReturnObject()
            if not catch.stops(stop):
                return False
            announce_throw(LldbSession(debugger, lldb.SBExecutionContext(frame), said), stop)
            print(said.GetOutput() or "", end="", flush=True)
            return True

        target = self.context.GetTarget()
        debugger = target.GetDebugger()
        addresses = [*filter(None, sites[:2])] if sites else []
        point = breakpoint_at(target, addresses) if addresses else target.BreakpointCreateByName(THROW_SYMBOL)
        point.AddName("ghc_uncaught" if catch.only_uncaught else f"ghc_throw_{catch.type.replace('.', '_')}")
        stop_only_if(point, is_caught)
        return int(point.GetID())

    def load_core(self, core: str, executable: str) -> None:
        from .cores import load_core

        load_core(self._debugger, core, executable)
        self.context = lldb.SBExecutionContext(self._debugger.GetSelectedTarget().GetProcess())

    @property
    def can_run(self) -> bool:
        process = self.context.GetProcess()
        return bool(process.is_alive) and not process.GetCoreFile()

    def run_until(self, addresses: Iterable[int], test: StopTest) -> str | None:
        from .running import run_until

        target = self.context.GetTarget()
        said = run_until(target, addresses, lambda frame: test(at_breakpoint(frame)))
        self.context = lldb.SBExecutionContext(target.GetProcess().GetSelectedThread() or target)
        return said

    def float_register(self, name: str) -> bytes:
        return bytes(self.context.GetThread().GetFrameAtIndex(0).FindRegister(name).GetData().uint8s[:8])

    def source_path(self, file: str) -> str | None:
        from ghc_common.debugger.thread_frames import find_source

        return find_source(file, ["."], self.context.GetTarget().GetExecutable().fullpath)

    def write(self, text: str) -> None:
        self._result.AppendMessage(text.removesuffix("\n"))

    def wants_colour(self) -> bool:
        return os.isatty(1) and bool(self._debugger.GetUseColor())

    def terminal_width(self) -> int | None:
        return int(self._debugger.GetTerminalWidth()) if os.isatty(1) else None

    @property
    def element_limit(self) -> int | None:
        return element_limit(self._debugger)
