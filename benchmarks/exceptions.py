"""What `ghc-inspect run` adds to a program that throws rarely, and to one that throws a million times."""

import subprocess
import time

from tests.exception_cases import executable
from tests.support import environment
from tests.support.sessions import CLI

CASES = {
    "no throw": "compute 0",
    "one, fatal": "divide",
    "40, handled": "compute 40",
    "a million throws": "storm 1000000",
}


def seconds(argv):
    started = time.monotonic()
    subprocess.run(argv, env=environment(), capture_output=True, check=False)
    return time.monotonic() - started


def main():
    print(f"{'':18}{'alone':>8}{'in run':>8}{'added':>8}")
    for name, mode in CASES.items():
        argv = [executable(), *mode.split()]
        alone, watched = (
            min(seconds([*lead, *argv]) for _ in range(3)) for lead in ([], [*CLI, "run", "--"])
        )
        print(f"{name:18}{alone:8.2f}{watched:8.2f}{watched - alone:8.2f}")


if __name__ == "__main__":
    main()
