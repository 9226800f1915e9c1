"""ghc-inspect for gdb. `python import ghc_gdb` registers the commands; the rest loads on first use."""

from __future__ import annotations

import sys

from . import settings as settings
from .activation import watch_for_haskell
from .commands import register_commands
from .functions import register_functions

TYPE_CHECKING = False  # Importing `typing` would slow every start of gdb.
if TYPE_CHECKING:
    from ghc_common.program import Program


def program() -> Program:
    """The selected inferior at its current stop, for scripts."""
    from .session import SESSION

    return SESSION.program


register_commands()
register_functions()
watch_for_haskell()
if "gdb.dap" in sys.modules:
    from .dap_filters import offer_filters

    offer_filters()
