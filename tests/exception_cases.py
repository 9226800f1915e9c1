"""Builds of tests/programs/exceptions, which ends in one way for each argument."""

from pathlib import Path

from tests.support import DEFAULT_GHC, build, ipe_flags

FOLDER = Path(__file__).parent / "programs" / "exceptions"
FLAVOURS = {
    "plain": (DEFAULT_GHC, []),
    "stripped": (DEFAULT_GHC, ["-threaded", "-optl-s"]),
    "dynamic": (DEFAULT_GHC, ["-dynamic", "-threaded", "-with-rtsopts=-N2"]),
    "9.6": ("9.6.6", ["-threaded"]),
    "9.0": ("9.0.2", []),
}


def executable(flavour="plain"):
    ghc, flags = FLAVOURS[flavour]
    return build(FOLDER / "Main.hs", ghc, ["-O", "-rtsopts", *ipe_flags(ghc), *flags])
