"""Loading a core into lldb."""

from __future__ import annotations

import os

import lldb

from ghc_common.errors import InspectError


def load_core(debugger: lldb.SBDebugger, core: str, executable: str) -> None:
    """As a new target, which is then the selected one."""
    error = lldb.SBError()
    target = debugger.CreateTarget(os.path.abspath(executable), None, None, False, error)
    if error.Success():
        target.LoadCore(os.path.abspath(core), error)
    if error.Fail():
        debugger.DeleteTarget(target)
        raise InspectError(f"lldb cannot load the core: {error.GetCString()}")
    debugger.SetSelectedTarget(target)
