"""`ghc-inspect top`"""

import json
import signal
import sys
import time
from collections import Counter
from collections.abc import Iterator

lazy from rich.live import Live
lazy from rich.text import Text

from ghc_common import log
from ghc_common.commands import dispatch
from ghc_common.commands.spec import Argument, Command
from ghc_common.errors import InspectError
from ghc_common.render.text import Line, Report, defuse, plural, render_all
lazy from ghc_common.commands.heap.shared import size
lazy from ghc_common.profile.samples import Mode, Profile

from ..arguments import parse_with_command, seconds
from ..session import VERBOSE, ShellSession
from .command import ENDINGS, LIMIT, PID, RATE, caveats_of, check_rate
lazy from ..live.process import LiveProcess
lazy from . import summary
lazy from .recorder import Recorder
lazy from .subject import Subject

_REDRAW = 1.0  # seconds
_WINDOW = 5  # redraws that the figures cover
_ONCE = 2.0  # seconds

COMMAND = Command(
    "top",
    "",
    "Show what a running program is doing, live.",
    PID,
    RATE,
    Argument("--duration", "stop after this long: 90, 0.5, 10m, 1h", "text", "TIME"),
    LIMIT,
    VERBOSE,
    details=f"On a terminal it shows the last {_WINDOW} seconds until Ctrl-C.\n"
    f"Otherwise, and with --json, it prints one report, after {_ONCE:g} seconds by default.",
)
USAGE = COMMAND.usage(ShellSession.prefix)


class _Meter:
    """Rates over the last few readings."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._readings: list[
            tuple[float, Profile, int]
        ] = []  # each: its length, its samples, bytes allocated
        self._since = time.monotonic()
        self._totals: dict[int, int] = {}
        self._states: Counter[str] = Counter()

    def allocated(self) -> int:
        """Since this was last called."""
        before, self._totals = self._totals, {s.pid: _total_allocated(s) for s in self._recorder.subjects}
        return sum(max(total - before.get(pid, total), 0) for pid, total in self._totals.items())

    def read(self, limit: int) -> Report:
        recorder = self._recorder
        with recorder.lock:
            caveats, now = caveats_of(recorder), time.monotonic()
            self._readings.append((now - self._since, recorder.profile, self.allocated()))
            self._since, recorder.profile = now, Profile(Mode.CPU)
            for _ in range(3):  # The program is not paused, and a collection may get in the way.
                with log.skipping("the threads", InspectError):
                    self._states = sum(map(_thread_states, recorder.subjects), Counter())
                    break
            del self._readings[:-_WINDOW]
            lengths, profiles, allocations = zip(*self._readings)
            report = summary.summary(Profile.of_all(profiles), limit)
        return {
            "schema": dispatch.SCHEMA,
            **report,
            "programs": list(recorder.programs),
            "seconds": sum(lengths),
            "threads": dict(self._states.most_common()),
            "allocation_rate": sum(allocations) / sum(lengths),
            "caveats": caveats,
        }


def _total_allocated(subject: Subject) -> int:
    reader = subject.binary.reader
    offset = reader.layout.offset("Capability.total_allocated")
    return reader.word_size * sum(subject.word(capability + offset) for capability in subject.capabilities)


def _thread_states(subject: Subject) -> Counter[str]:
    threads = subject.now().threads
    living = list(map(threads.of_record, threads.living))
    if threads.problems:
        raise InspectError(threads.problems[0])
    return Counter(str(thread.status) for thread in living)


def _text(report: Report) -> Iterator[Line]:
    busy, rate = report["total"] / report["seconds"], size(round(report["allocation_rate"]))
    figures = f"{busy:.0%} CPU, {report['collector_share']:.0%} of it in the collector; allocating {rate}/s"
    yield [(f"{', '.join(report['programs'])}: {figures}", "heading")]
    states = ", ".join(f"{count:,} {status}" for status, count in report["threads"].items())
    yield f"{plural(sum(report['threads'].values()), 'thread')}: {states}"
    yield from summary.costs(report, "functions", "Function")
    yield from summary.costs(report, "callers", "Caller")
    yield from dispatch.notes(report["caveats"])


def main(argv: list[str]) -> int:
    parsed = parse_with_command(COMMAND, USAGE, argv)
    if parsed is None:
        return 0
    options, command = parsed
    if command or options.pid is None:
        raise InspectError("name a process, as in `ghc-inspect top --pid 1234`")
    check_rate(options.rate)
    session, process = ShellSession(), LiveProcess(options.pid)
    is_live = bool(session.terminal_width()) and not options.json
    deadline = time.monotonic() + (
        seconds("--duration", options.duration) or (float("inf") if is_live else _ONCE)
    )
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGCHLD, *ENDINGS})
    recorder = Recorder(process.pid, Mode.CPU, options.rate)
    recorder.start()
    meter = _Meter(recorder)
    with recorder.lock:
        meter.allocated()

    def wait(most: float) -> bool:
        """False at the end."""
        until = min(deadline, time.monotonic() + most)
        while (left := until - time.monotonic()) > 0:
            if signal.sigtimedwait(ENDINGS, min(left, 0.1)) or not (process.is_alive and recorder.is_running):
                return False
        return until < deadline

    if is_live:
        with Live(screen=True, auto_refresh=False) as screen:
            while wait(_REDRAW):
                report = meter.read(
                    min(options.limit or sys.maxsize, max((screen.console.height - 11) // 2, 1))
                )
                lines = render_all(_text(report), session.display._replace(width=None))
                screen.update(
                    Text.from_ansi("\n".join(lines), no_wrap=True, overflow="ellipsis"), refresh=True
                )
    else:
        wait(float("inf"))
    report = meter.read(options.limit)
    recorder.stop()
    if recorder.failure:
        raise recorder.failure
    if options.json:
        session.write(defuse(json.dumps(report)) + "\n")
    else:
        dispatch.write_lines(session, _text(report))
    return 0
