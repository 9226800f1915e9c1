"""The test program with a known heap."""

from functools import cache

from ghc_inspect import open_core
from tests.support import DEFAULT_GHC, REPO, build, ipe_flags, make_core

PROGRAMS = REPO / "tests/programs/heap"
MARKERS = {
    "ByStable": 100,
    "ByCaf": 110,
    "ByThread": 120,
    "ByOldChunk": 130,
    "ByArray": 140,
    "ByPap": 150,
    "ByLiveKey": 170,
    "Link": 50000,
}


@cache
def zoo(ghc=DEFAULT_GHC, *flags):
    return build(PROGRAMS / "Zoo.hs", ghc, ["-O", *ipe_flags(ghc), *flags])


def zoo_core(mode, *arguments, exe=None):
    return make_core(exe or zoo(), [mode, *arguments, "+RTS", "-T"])


def program_of(core):
    return open_core(str(core.path), str(core.exe))


def line_of(text, name="Zoo.hs"):
    (number,) = (n for n, line in enumerate((PROGRAMS / name).read_text().splitlines(), 1) if text in line)
    return f"{name}:{number}"


def rows(report):
    return {row["name"]: row for row in report["rows"]}
