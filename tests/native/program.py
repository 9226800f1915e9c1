"""The program that the tests of the debuggers' own commands share."""

from pathlib import Path

import pytest

from tests.support import build, ipe_flags

FOLDER = Path(__file__).parents[1] / "programs" / "native"
PIE = ("-dynamic", "-fPIE", "-pie", "-threaded")


def executable(*flags, ghc="9.10.3"):
    return build(FOLDER, ghc, ["-O", *ipe_flags(ghc), "calls.c", "-optc-g", "-optc-O0", *flags])


def line_of(text, file="Main.hs"):
    """The number of the line that starts with `text`."""
    lines = (FOLDER / file).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if line.strip().startswith(text))


def in_order(text, *parts):
    for part in parts:
        _, found, text = text.partition(part)
        if not found:
            return False
    return True


def call_order(depth):
    """What a backtrace at `inspect` names, innermost first, as the program's source has it."""
    return [
        *("inspect", "leaf", "Main.bottom", f"Main.hs:{line_of('pointer <- newStablePtr')}"),
        *["Main.descend", f"Main.hs:{line_of('below <- descend')}"] * depth,
        *(
            "start of Haskell thread",
            "schedule",
            "each",
            f"calls.c:{line_of('total += callback', 'calls.c')}",
        ),
        *("Main.outer", "start of Haskell thread", "schedule", "hs_main", "main"),
    ]


def tool(name):
    """A test parameter for a debugger: the host's two run by default, and those named as well."""
    return pytest.param(name, marks=() if name in ("gdb", "lldb") else pytest.mark.slow)
