"""ghc-inspect for lldb. `command script import ghc_lldb` registers the commands; the rest loads on use."""

from __future__ import annotations

import lldb

from . import commands
from . import summaries as summaries

TYPE_CHECKING = False  # Importing `typing` would slow every start of lldb.
if TYPE_CHECKING:
    from ghc_common.program import Program


def program(debugger: lldb.SBDebugger) -> Program:
    """The selected process at its current stop, for scripts."""
    from .session import program_in

    return program_in(debugger.GetSelectedTarget())


def __lldb_init_module(debugger: lldb.SBDebugger, _namespace: dict[str, object]) -> None:
    commands.register_commands(debugger)
