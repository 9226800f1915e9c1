"""Programs as people ship them: stripped, linked in other ways, or built by someone else."""

import shutil
from pathlib import Path

from ghc_common.program import Program
from ghc_common.target.core_backend import CoreBackend
from tests.support import DEFAULT_GHC, Core, build, check_output, ipe_flags, make_core

SOURCES = Path(__file__).parent / "programs/binaries"


def crashed(ghc=DEFAULT_GHC, *flags):
    return make_core(build(SOURCES, ghc, ["-O", *(ipe_flags(ghc) if isinstance(ghc, str) else []), *flags]))


def stripped(core, folder, *options):
    """The same core, with a stripped copy of its program."""
    exe = folder / core.exe.name
    shutil.copy(core.exe, exe)
    check_output(["strip", *options, exe])
    return Core(core.path, exe)


def opened(core):
    return Program(CoreBackend(str(core.path), str(core.exe)))


def line_of(file, text):
    """`File.hs:LINE:` for the line of a source file that starts with `text`."""
    lines = (SOURCES / file).read_text().splitlines()
    return f"{file}:{next(n for n, line in enumerate(lines, 1) if line.startswith(text))}:"


def locations(stack):
    return [frame["location"] for frame in stack["frames"]]


def shows_the_crash(stack):
    """Whether a stack has the lines of the crash in Prices.hs, in order."""
    wanted = [line_of("Prices.hs", start) for start in ("fetch item", "price item", "basket items")]
    shown = iter(filter(None, locations(stack)))
    return stack["complete"] and all(any(line in location for location in shown) for line in wanted)
