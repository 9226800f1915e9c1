"""gdb as the shell command's unwinder."""

from __future__ import annotations

from typing import Any

import gdb

from ghc_common.debugger.batch import answer_questions
from ghc_common.target.machine import machine_named

from .activation import on_new_objfile
from .cores import load_core
from .native import NativeGdb


def serve(request: dict[str, Any]) -> None:
    def open_core() -> NativeGdb:
        gdb.events.new_objfile.disconnect(on_new_objfile)  # Only gdb's own frames are wanted.
        for setting in ("confirm off", f"sysroot {request['sysroot'] or '/'}"):
            gdb.execute(f"set {setting}", to_string=True)
        load_core(request["core"], request["executable"])
        inferior = gdb.selected_inferior()
        return NativeGdb(inferior, machine_named(inferior.architecture().name()))

    answer_questions(request, open_core)
