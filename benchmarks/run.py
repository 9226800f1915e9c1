"""What `ghc-inspect run` adds to a busy ten-second program, and to one that starts many processes."""

from concurrent.futures import ThreadPoolExecutor

from tests.shell.watched import program
from tests.support import CLI, environment

from .timing import Process, measure, verdict

SECONDS = 10
SAMPLE = 100_000


def compare(label: str, argv: list[object], goal: float | None) -> None:
    # Side by side, since a shared machine's speed changes by more than the goal within seconds.
    both = [Process([*prefix, *argv], environment()) for prefix in ([], [*CLI, "run", "--"])]
    with ThreadPoolExecutor(2) as pool:
        pairs = [list(pool.map(lambda process: measure(process, runs=1), both)) for _ in range(3)]
    cpu, wall = (
        [min(getattr(pair[side], clock) for pair in pairs) for side in (0, 1)] for clock in ("cpu", "wall")
    )
    added = cpu[1] / cpu[0] - 1
    print(
        f"{label:<34} {cpu[0]:6.2f}s {cpu[1]:7.2f}s {added:+7.1%} {wall[1] / wall[0] - 1:+7.1%}  "
        + (verdict(added, goal) if goal else "")
    )


def main() -> None:
    print(f"{'command':<34} {'alone':>7} {'watched':>8} {'CPU':>7} {'wall':>7}  goal: 5% for a busy program")
    programs = {
        "busy, threaded": program(),
        # This runtime's timer is a signal, which passes through the tracer 100 times a second.
        "busy, GHC 9.0.2 with timer signals": program("9.0.2", ()),
    }
    for label, exe in programs.items():
        sample = measure(Process([exe, "busy", SAMPLE], environment()), runs=1).cpu
        compare(label, [exe, "busy", int(SAMPLE * SECONDS / sample)], 0.05)
    compare("2,000 short processes", ["sh", "-c", "for i in $(seq 2000); do /bin/true; done"], None)


if __name__ == "__main__":
    main()
