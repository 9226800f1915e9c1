"""gdb as the shell command's unwinder."""

from __future__ import annotations

from typing import Any

import gdb

from ghc_common.debugger.batch import answer_questions

from .backend import GdbBackend
from .cores import load_core


def serve(request: dict[str, Any]) -> None:
    def open_core() -> GdbBackend:
        for setting in ("confirm off", "ghc frames off", f"sysroot {request['sysroot'] or '/'}"):
            gdb.execute(f"set {setting}", to_string=True)
        load_core(request["core"], request["executable"])
        return GdbBackend()

    answer_questions(request, open_core)
