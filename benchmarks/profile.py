"""What sampling costs the program and the profiler, beside `perf record` and `-prof`."""

import signal
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial

from ghc_common.profile.samples import Mode
from ghc_inspect.live.process import LiveProcess
from ghc_inspect.profile.recorder import Recorder
from tests.shell.profiled import FOREVER, program, working
from tests.support import environment
from tests.support.provision import ensure_program

from .timing import Process, measure, verdict

WINDOW, PAIRS = 0.3, 15
CASES = {
    "cpu, 100 Hz": (Mode.CPU, 100, 0, 0.01),
    "cpu, 1,000 Hz": (Mode.CPU, 1000, 0, 0.05),
    "cpu, 100 Hz, 10,000 sleeping threads": (Mode.CPU, 100, 10_000, 0.01),
    "wall, 100 Hz": (Mode.WALL, 100, 0, 0.01),
    "allocation, 100 Hz": (Mode.ALLOCATION, 100, 0, 0.1),
}

type Switch = Callable[[bool], None]


def slowdown(pid: int, switch: Switch) -> tuple[float, float]:
    """Of one process, in windows with sampling on and off by turns. Also this process's share of a core."""
    process = LiveProcess(pid)
    reader = process.binary.reader

    def window(on: bool) -> tuple[float, float]:
        switch(on)
        readings = []
        for pause in (WINDOW / 10, WINDOW):
            time.sleep(pause)
            done = process.binary.runtime_at(process.running).field(
                reader.capabilities[0], "Capability.total_allocated"
            )
            readings.append((time.perf_counter(), done, time.process_time()))
        seconds, work, cpu = (after - before for before, after in zip(*readings))
        return work / seconds, cpu / seconds

    window(True)
    pairs = [(window(False), window(True)) for _ in range(PAIRS)]
    return statistics.median(off[0] / on[0] - 1 for off, on in pairs), statistics.median(
        on[1] for _, on in pairs
    )


@contextmanager
def ours(mode: Mode, rate: int, pid: int) -> Iterator[Switch]:
    with Recorder(pid, mode, rate) as recorder:
        [sampler] = recorder.samplers.values()
        tick = sampler.tick

        def switch(on: bool) -> None:
            sampler.tick = tick if on else lambda: iter(())

        yield switch


@contextmanager
def perf(pid: int) -> Iterator[Switch]:
    argv = [
        ensure_program("perf", "linux-perf"),
        "record",
        "-q",
        "-F100",
        "-g",
        "-o/dev/null",
        "--control=fd:0",
        f"-p{pid}",
    ]
    with subprocess.Popen(argv, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as recording:
        yield lambda on: print("enable" if on else "disable", file=recording.stdin, flush=True)
        recording.terminate()


def report(
    label: str, sleepers: int, tool: Callable[[int], AbstractContextManager[Switch]], goal: float | None
) -> None:
    with working("churn", FOREVER, 1, sleepers) as process, tool(process.pid) as switch:
        slower, cpu = slowdown(process.pid, switch)
    print(
        f"{label:<38} {slower:+7.1%}", *([f"{cpu:9.1%} ", verdict(slower, goal)] if goal else []), flush=True
    )


def main() -> None:
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    print(f"{'':<38} {'slower':>7} {'profiler':>9}")
    for label, (mode, rate, sleepers, goal) in CASES.items():
        report(label, sleepers, partial(ours, mode, rate), goal)
    report("perf record -g, 100 Hz", 0, perf, None)
    plain, profiled = (
        measure(Process([program(way=way), "churn", 100_000], environment()), runs=3).cpu
        for way in (("-threaded",), ("-threaded", "-prof", "-fprof-late"))
    )
    print(f"{'-prof -fprof-late':<38} {profiled / plain - 1:+7.1%}")


if __name__ == "__main__":
    main()
