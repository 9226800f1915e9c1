"""`ghc-inspect top`"""

import time
from collections import Counter, deque
from collections.abc import Iterator

lazy from rich.live import Live
lazy from rich.text import Text

from ghc_common import log
from ghc_common.commands import dispatch
from ghc_common.errors import InspectError
from ghc_common.render.text import Line, Report, plural, render_all, size
lazy from ghc_common.profile.samples import Mode, Profile

from ..arguments import ShellCommand, seconds
from ..session import VERBOSE, ShellSession
from .sampling import DURATION, LIMIT, PID, RATE, check_rate, open_process
lazy from . import summary
lazy from .recorder import Recorder
lazy from .subject import Subject

_REDRAW = 1.0  # seconds
_WINDOW = 5  # redraws that the figures cover
_ONCE = 2.0  # seconds

COMMAND = ShellCommand(
    "top",
    "Show what a running program is doing, live.",
    PID,
    RATE,
    DURATION,
    LIMIT,
    VERBOSE,
    details=f"On a terminal it shows the last {_WINDOW} seconds until Ctrl-C.\n"
    f"Otherwise, and with --json, it prints one report, after {_ONCE:g} seconds by default.",
)


class _Meter:
    """Rates over the last few readings."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._readings = deque[tuple[float, Profile, int]](maxlen=_WINDOW)  # seconds, samples, bytes
        self._since = time.monotonic()
        self._totals: dict[int, int] = {}
        self._states: Counter[str] = Counter()
        with recorder.lock:
            self._allocated()

    def _allocated(self) -> int:
        """Since this was last called."""
        before, self._totals = self._totals, {s.pid: _total_allocated(s) for s in self._recorder.subjects}
        return sum(max(total - before.get(pid, total), 0) for pid, total in self._totals.items())

    def read(self, limit: int) -> Report:
        recorder = self._recorder
        with recorder.lock:
            caveats, now = recorder.caveats(), time.monotonic()
            self._readings.append((now - self._since, recorder.profile, self._allocated()))
            self._since, recorder.profile = now, Profile(Mode.CPU)
            for _ in range(3):  # The program is not paused, and a collection may get in the way.
                with log.skipping("the threads", InspectError):
                    self._states = sum(map(_thread_states, recorder.subjects), Counter())
                    break
            lengths, profiles, allocations = zip(*self._readings)
            report = summary.summary(Profile.of_all(profiles), limit)
        return {
            **report,
            "programs": list(recorder.programs),
            "seconds": sum(lengths),
            "threads": dict(self._states.most_common()),
            "allocation_rate": sum(allocations) / sum(lengths),
            "caveats": caveats,
        }


def _total_allocated(subject: Subject) -> int:
    words = sum(subject.field(each, "Capability.total_allocated") for each in subject.capabilities)
    return words * subject.running.machine.word_size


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


def _draw(screen: Live, meter: _Meter, limit: int) -> None:
    room = max((screen.console.height - 11) // 2, 1)
    report = meter.read(min(limit or room, room))
    lines = [*_text(report), *dispatch.notes(report["caveats"])]
    text = "\n".join(render_all(lines, ShellSession().display._replace(width=None)))
    screen.update(Text.from_ansi(text, no_wrap=True, overflow="ellipsis"), refresh=True)


def main(argv: list[str]) -> int:
    options, command = COMMAND.parse_with_command(argv)
    if command or options.pid is None:
        raise InspectError("name a process, as in `ghc-inspect top --pid 1234`")
    check_rate(options.rate)
    session, duration = ShellSession(), seconds("--duration", options.duration)
    pid, has_ended = open_process(options.pid)
    with Recorder(pid, Mode.CPU, options.rate) as recorder:
        meter = _Meter(recorder)
        if session.terminal_width() and not options.json:
            deadline = time.monotonic() + (duration or float("inf"))
            with Live(screen=True, auto_refresh=False) as screen:
                while recorder.wait(_REDRAW, lambda: has_ended() or time.monotonic() > deadline):
                    _draw(screen, meter, options.limit)
        else:
            recorder.wait(duration or _ONCE, has_ended)
        report = meter.read(options.limit)
    if recorder.failure:
        raise recorder.failure
    session.show(report, _text(report), as_json=options.json)
    return 0
