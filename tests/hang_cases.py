"""The scenarios of tests/programs/hangs, and what each program says about its own threads."""

import re
from pathlib import Path

from tests.support import DEFAULT_GHC, build, ipe_flags, make_core

FOLDER = Path(__file__).parent / "programs" / "hangs"


def core(scenario, ghc=DEFAULT_GHC, threaded=True, flags=()):
    # Orig-thunk frames corrupt a profiled stack.
    provenance = [flag for flag in ipe_flags(ghc) if not ("-prof" in flags and flag == "-forig-thunk-info")]
    exe = build(FOLDER, ghc, ["-O", *provenance, "helpers.c", *["-threaded"] * threaded, *flags])
    options = ["+RTS", "-A256k", *["-N2"] * threaded, "-RTS"]
    return make_core(exe, [*scenario.split(), *options], hang=True)


def reported(stdout):
    """Each thread's name, id and `threadStatus`."""
    return [(name, int(id), status) for name, id, status in re.findall(r"thread (\S+) (\d+) (.+)", stdout)]


def ids(stdout):
    return {name: id for name, id, _ in reported(stdout)}


def marked_line(name):
    lines = (FOLDER / "Main.hs").read_text().splitlines()
    return next(f"Main.hs:{n}:" for n, line in enumerate(lines, 1) if line.endswith(f"-- @{name}"))
