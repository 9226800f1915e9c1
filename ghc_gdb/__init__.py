"""ghc-inspect for gdb. `python import ghc_gdb` registers the commands; the rest loads on first use."""

from __future__ import annotations

from .commands import register_commands

TYPE_CHECKING = False  # Importing `typing` would slow every start of gdb.
if TYPE_CHECKING:
    from ghc_common.program import Program


def program() -> Program:
    """The selected inferior at its current stop, for scripts."""
    from .session import SESSION

    return SESSION.program


register_commands()
