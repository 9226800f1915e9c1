"""The program that the tests of the debuggers' own commands share."""

import re
from pathlib import Path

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
    return re.search(".*".join(map(re.escape, parts)), text, re.DOTALL) is not None
