"""What `ghc-inspect run` adds to a program that throws rarely, and to one that throws a million times."""

import resource
import subprocess

from tests.exception_cases import executable
from tests.support import environment
from tests.support.sessions import CLI

CASES = {
    "no throw": "compute 0",
    "one, fatal": "divide",
    "10, handled": "compute 10",
    "a million throws": "storm 1000000",
}


def seconds(argv):
    """Of CPU time. The program waits while `run` works, so on an idle machine it is the time that passes."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(argv, env=environment(), capture_output=True, check=False)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main():
    print(f"{'':18}{'alone':>8}{'in run':>8}{'added':>8}")
    for name, mode in CASES.items():
        argv = [executable(), *mode.split()]
        alone, watched = (
            min(seconds([*lead, *argv]) for _ in range(2)) for lead in ([], [*CLI, "run", "--"])
        )
        print(f"{name:18}{alone:8.2f}{watched:8.2f}{watched - alone:8.2f}")


if __name__ == "__main__":
    main()
