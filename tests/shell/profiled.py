"""The program that is profiled: two callers share one function three to one."""

import subprocess
from contextlib import contextmanager

from tests.support import DEFAULT_GHC, REPO, build, ipe_flags

FOREVER = str(10**12)


def program(ghc=DEFAULT_GHC, way=("-threaded",)):
    return build(
        REPO / "tests/programs/profiled",
        ghc,
        ["-O", "grind.c", *way, *([] if "-prof" in way else ipe_flags(ghc))],
    )


@contextmanager
def working(*arguments, exe=None):
    with subprocess.Popen([exe or program(), *map(str, arguments)], stdout=subprocess.PIPE) as process:
        try:
            process.stdout.readline()
            yield process
            assert process.poll() is None
        finally:
            process.kill()
