"""Puts an installation on the path of whichever Python is running, and starts the right front-end.

It is installed as `ghc_inspect_loader`, and runs at every start of a debugger: so it imports next to nothing,
and its syntax suits Pythons older than the product supports. A failure is kept until the user asks for a
`ghc` command, since most debugging sessions have nothing to do with Haskell.
"""

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

COMMANDS = ("ghc", "ghc-stack")
problem = ""


def _add_dependencies() -> None:
    __import__("ghc_common")  # It refuses a Python that is too old.
    tag = sys.implementation.cache_tag + getattr(sys, "abiflags", "")
    folder = os.path.join(os.path.dirname(os.path.dirname(__file__)), "python", tag)
    if not os.path.isdir(folder):
        raise ImportError("it is not set up for Python {}.{}".format(*sys.version_info))
    # First, because these were chosen to suit each other; the system's may be older.
    if folder not in sys.path:
        sys.path.insert(0, folder)


def _keep(error: Exception) -> None:
    global problem
    problem = f"ghc-inspect could not be loaded in this debugger: {error}; run `ghc-inspect doctor`"


def load_gdb() -> None:
    import gdb

    try:
        _add_dependencies()
        __import__("ghc_gdb")
    except Exception as error:
        _keep(error)

        class Unavailable(gdb.Command):
            """Say why ghc-inspect could not be loaded."""

            def invoke(self, argument: str, from_tty: bool) -> None:
                raise gdb.GdbError(problem)

        for name in COMMANDS:
            Unavailable(name, gdb.COMMAND_USER)


def __lldb_init_module(debugger: "Any", session: "Any") -> None:
    try:
        _add_dependencies()
        __import__("ghc_lldb")
    except Exception as error:
        _keep(error)
        for name in COMMANDS:
            debugger.HandleCommand(f"command script add --overwrite --function {__name__}.unavailable {name}")
    else:
        debugger.HandleCommand("command script import ghc_lldb")


def unavailable(debugger: "Any", command: str, result: "Any", session: "Any") -> None:
    """Say why ghc-inspect could not be loaded."""
    result.SetError(problem)


def run_shell() -> None:
    sys.argv[0] = "ghc-inspect"
    try:
        _add_dependencies()
    except ImportError as error:
        # The system's Python was upgraded. The commands that repair that need no dependencies.
        if sys.argv[1:2] not in (["setup"], ["doctor"]):
            print(f"ghc-inspect: {error}; run `ghc-inspect setup`", file=sys.stderr)
            sys.exit(2)
    from ghc_inspect.cli import main

    sys.exit(main())
