"""lldb as the shell command's unwinder."""

from __future__ import annotations

from typing import Any

import lldb

from ghc_common.debugger.batch import answer_questions

from .backend import LldbBackend
from .cores import load_core


def serve(request: dict[str, Any]) -> None:
    def open_core() -> LldbBackend:
        debugger = lldb.debugger
        debugger.SetAsync(False)
        if request["sysroot"]:
            debugger.SetCurrentPlatform("remote-linux")
            debugger.GetSelectedPlatform().SetSDKRoot(request["sysroot"])
        load_core(debugger, request["core"], request["executable"])
        return LldbBackend(debugger.GetSelectedTarget().GetProcess())

    answer_questions(request, open_core)
