"""`ghc-inspect triage` of services with 10,000 threads: by the clock, and against the same with 300."""

from __future__ import annotations

import tempfile
from pathlib import Path

from tests import service_cases
from tests.support import CLI, environment, running

from .timing import Process, measure, verdict

GOAL = 2.0  # seconds, of which 0.7 are spent watching
COUNTS = (300, 10_000)
SERVICES = (("lock", "wedged"), ("lock", "healthy"), ("qsem", "wedged"), ("backlog", "wedged"))


def main() -> None:
    print(f"{'service':<16} {'threads':>7} {'--pid':>7} {'CPU':>7} {'ratio':>6}  goal: {GOAL} s")
    for service in SERVICES:
        costs = []
        for count in COUNTS:
            with (
                tempfile.TemporaryDirectory() as folder,
                running(service_cases.live(*service, count), Path(folder)) as process,
            ):
                costs.append(
                    cost := measure(Process([*CLI, "triage", "--pid", process.pid], environment()), runs=2)
                )
            figures = f"{cost.wall:6.2f}s {cost.cpu:6.2f}s {cost.cpu / costs[0].cpu:5.1f}x"
            print(f"{' '.join(service):<16} {count:7,} {figures}  {verdict(cost.wall, GOAL)}", flush=True)


if __name__ == "__main__":
    main()
