"""The heap commands, against one major collection of the same heap.

python -m benchmarks.heap [--closures N] [--heaps tree,ghc,large] [--interface gdb] [--commands census]
"""

import argparse
import os
import re
import shutil
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from tests.support import build, make_core

from .large_program import large_core
from .real_heaps import REAL_HEAPS
from .timing import measure, opening, product, verdict

PROGRAM = Path(__file__).parent / "programs" / "HeapShapes.hs"
SHAPES = ("tree", "list", "array", "threads", "mix")
# The goals: time in major collections, and peak private memory in live heaps.
GOALS = {"census": (10, 1.5), "retainers": (12, 2), "dominators": (25, 4), "leaks": (25, 4)}
ARGUMENTS = {"retainers": " I#", "report": f" -o {os.devnull}"}


def peak_private_mb(process):
    """Sampled, since the kernel's own high-water mark counts the pages of the mapped core too."""
    child = subprocess.Popen(list(map(str, process.argv)), env=process.env, stdout=subprocess.DEVNULL)
    peak = 0
    while child.poll() is None:
        with suppress(OSError):
            found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{child.pid}/status").read_text())
            peak = max(peak, int(found[1]) if found else 0)
        time.sleep(0.002)
    return peak * 1024 / 1e6


def core_of(heap, closures):
    if heap in SHAPES:
        return make_core(build(PROGRAM, flags=["-O", "-with-rtsopts=-T"]), [heap, closures])
    return large_core() if heap == "large" else REAL_HEAPS[heap]()


def relative(value, unit, name, goal):
    if not unit:
        return ""
    return f"= {value / unit:5.1f} {name}" + (
        f" (goal {goal}: {verdict(value / unit, goal)})" if goal else ""
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--closures", type=int, default=5_000_000)
    parser.add_argument(
        "--heaps", default=",".join([*SHAPES, *REAL_HEAPS]), help="or `large`, which takes minutes"
    )
    parser.add_argument("--commands", default=",".join(GOALS))
    parser.add_argument("--interface", default="cli", choices=("cli", "gdb", "lldb"))
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--keep", action="store_true", help="leave the cores in the cache")
    options = parser.parse_args()
    for heap in options.heaps.split(","):
        core = core_of(heap, options.closures)
        # The large program does not time a collection, and its figures are only in seconds and megabytes.
        nanoseconds, live_bytes = map(float, core.stdout.split() or (0, 0))
        collection, live_mb = nanoseconds / 1e9, live_bytes / 1e6
        about = f"{live_mb:.0f} MB live, one major collection takes {1000 * collection:.0f} ms"
        print(f"{heap}: {about}" if collection else heap)
        debugger_cpu = opening(options.interface, core)
        for name in options.commands.split(","):
            process = product(options.interface, core, f"heap {name}{ARGUMENTS.get(name, '')}")
            cpu, memory = measure(process, options.runs).cpu - debugger_cpu, peak_private_mb(process)
            time_goal, memory_goal = GOALS.get(name, (None, None))
            in_time = relative(cpu, collection, "collections", time_goal)
            in_memory = relative(memory, live_mb, "x live", memory_goal)
            print(f"  {name:<13} {cpu:6.2f} s {in_time:<40}{memory:6.0f} MB {in_memory}", flush=True)
        if not options.keep:
            shutil.rmtree(core.path.parent)


if __name__ == "__main__":
    main()
