"""Commands that act on the debugger itself."""

from __future__ import annotations

from ..spec import Argument, Command

FRAME_LIMIT = 200  # of each Haskell thread in the debugger's own backtrace

_THREAD = Argument("-t --thread", "the Haskell thread, if not the one that has stopped", "count", "ID")
_STEPPING = (
    "Needs -finfo-table-map. Other threads run too. It ends early if the thread blocks, throws or ends."
)

COMMANDS = (
    Command(
        "break",
        "native.breakpoint",
        "Set a breakpoint on a Haskell function or source line.",
        Argument("location", "a name such as Data.Map.insert, or File.hs:LINE", "address", "LOCATION"),
        details="Workers and specialisations get breakpoints too. A line needs -finfo-table-map.\n"
        'In gdb, `if CONDITION` may follow, as in: ghc break Main.area if $ghc_is($ghc_arg(1), "Circle")',
        in_shell=False,
    ),
    Command(
        "catch throw",
        "native.catch",
        "Stop where a Haskell exception is thrown.",
        Argument("type", "only this type or constructor, such as IOException", "text", "TYPE", optional=True),
        details="This is an ordinary breakpoint, which can be listed, disabled and deleted.",
        in_shell=False,
    ),
    Command(
        "catch uncaught",
        "native.catch",
        "Stop at a Haskell exception that is about to end its thread.",
        details="A `bracket` or `finally` throws it again, and the last throw is the stop.\n"
        "`ghc catch throw TYPE` stops at the first.",
        in_shell=False,
    ),
    Command(
        "step",
        "native.step",
        "Run one Haskell thread to the next source span, in whichever function.",
        _THREAD,
        details=_STEPPING,
        in_shell=False,
        repeats=True,
    ),
    Command(
        "next",
        "native.step",
        "Run one Haskell thread to the next source span of this function or of its caller.",
        _THREAD,
        details=_STEPPING,
        in_shell=False,
        repeats=True,
    ),
    Command(
        "finish",
        "native.step",
        "Run until the current Haskell function or thunk returns, and show its value.",
        _THREAD,
        details=_STEPPING,
        in_shell=False,
        repeats=True,
    ),
    Command(
        "core",
        "native.core",
        "Load a core, which may be compressed, and the program that made it.",
        Argument("file", "a core file", "path", "FILE"),
        Argument("--exe", "the program, if it is not where the core says", "path", "FILE"),
        in_shell=False,
    ),
)
