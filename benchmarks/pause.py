"""How long `--pid` holds a program up, by the program's own clock."""

import statistics
import subprocess
import tempfile
import time

from tests.support import DEFAULT_GHC, REPO, build, cli, ipe_flags

from .timing import verdict

PROGRAMS = {
    "1,000 waiting threads": ("idle", 1000, 0),
    "1,000 busy threads": ("busy", 1000, 0),
    "1,000 OS threads in C": ("foreign", 1000, 0),
    "1,000 busy threads, 5M closures": ("busy", 1000, 5_000_000),
}
COMMANDS = ("stack", "threads", "closure Main.main", "runtime", "triage")
RUNS = 3


def pauses(process: subprocess.Popen[str], command: str) -> tuple[float, float, int]:
    """The median of the longest pause and of the command's time, and how many answers were not exact."""

    def longest() -> float:
        print(file=process.stdin, flush=True)
        return float(process.stdout.readline())

    found, times, inexact = [], [], 0
    for _ in range(RUNS):
        with tempfile.TemporaryDirectory() as folder:
            longest()
            start = time.perf_counter()
            text = cli(*command.split(), "--pid", process.pid, cwd=folder).text
            times.append(time.perf_counter() - start)
            found.append(longest())
            inexact += "the program ran on" in text
    return statistics.median(found), statistics.median(times), inexact


def main() -> None:
    sources = [REPO / "benchmarks/programs" / name for name in ("Pauses.hs", "pauses.c")]
    exe = build(sources, DEFAULT_GHC, ["-O", "-threaded", "-rtsopts", "pauses.c", *ipe_flags()])
    print(f"{'':<22} {'pause':>9} {'command':>8} {'inexact':>8}  goal: 30 ms, or 8 collections for the heap")
    for label, arguments in PROGRAMS.items():
        argv = [exe, *map(str, arguments), "+RTS", "-T"]
        with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            try:
                collection = float(process.stdout.readline())
                print(f"{label}; a collection takes {1000 * collection:.0f} ms")
                for command in (*COMMANDS, *(["heap census", "snapshot -o core"] if arguments[2] else [])):
                    pause, spent, inexact = pauses(process, command)
                    goal = 0.03 if command in COMMANDS else 8 * collection
                    print(
                        f"  {command:<20} {1000 * pause:6.1f} ms {spent:6.2f} s {inexact:8} ",
                        verdict(pause, goal),
                    )
            finally:
                process.kill()


if __name__ == "__main__":
    main()
