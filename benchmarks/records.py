"""`heap find` against a census of the same heap, and the cost of the first record in a large binary.

python -m benchmarks.records [--candidates N] [--interface gdb]
"""

import argparse
import json
import shutil
import subprocess

from tests.releases import RELEASES, aborted
from tests.values.test_find import service_core

from .timing import measure, opening, product, verdict

# With the goal, in censuses.
QUERIES = [
    ("hits == 7", 1.5),
    ("limits.maxBody < -5", 1.5),
    ('role == "staff"', 3),
    ('role contains "aff"', 3),
    ('name == "u7"', None),
    ('email contains "7@"', None),
    ("score < 5 && seen == 3", None),
]
FIRST_RECORD_GOAL = 0.3  # seconds


def finding(interface, candidates):
    core = service_core(candidates)
    start = opening(interface, core)
    census = measure(product(interface, core, "heap census"), 2).cpu - start
    print(f"{candidates:,} candidates; a census takes {census:.2f} s")
    for query, goal in QUERIES:
        cpu = measure(product(interface, core, f"heap find Session --where '{query}'"), 2).cpu - start
        judged = f"(goal {goal}: {verdict(cpu / census, goal)})" if goal else ""
        print(f"  {query:26}{cpu:6.2f} s = {cpu / census:4.2f} censuses {judged}", flush=True)
    shutil.rmtree(core.path.parent)


def first_record(interface):
    core = aborted(
        next(each for each in RELEASES if (each.name, each.ghc) == ("pandoc", "9.10.3")), busy=True
    )

    def cost(target):
        finder = product("cli", core, f"heap find '{target}' -n 1 --json")
        report = json.loads(subprocess.check_output(list(map(str, finder.argv)), env=finder.env))
        return measure(product(interface, core, f"closure {report['matches'][0]['address']} -d 1")).cpu

    number = cost("I#")
    print(f"In stripped pandoc, showing a number takes {number:.2f} s")
    for target in ("SourcePos", "ReaderOptions"):
        more = cost(target) - number
        print(
            f"  {target:26}{more:6.2f} s more (goal {FIRST_RECORD_GOAL}: {verdict(more, FIRST_RECORD_GOAL)})"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--candidates", type=int, default=1_000_000)
    parser.add_argument("--interface", default="cli", choices=("cli", "gdb", "lldb"))
    options = parser.parse_args()
    finding(options.interface, options.candidates)
    first_record(options.interface)


if __name__ == "__main__":
    main()
