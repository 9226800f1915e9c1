"""`ghc-inspect profile`"""

import json
import os
import shutil
import signal
import sys
import time
from argparse import Namespace
from collections.abc import Callable

from ghc_common.commands import dispatch
from ghc_common.commands.outputs import prepare_outputs, write_output
from ghc_common.commands.spec import Argument, Command
from ghc_common.errors import InspectError
from ghc_common.render.text import Line, Report, defuse
lazy from ghc_common.profile.samples import Mode

from ..arguments import parse_with_command, seconds
from ..session import VERBOSE, ShellSession, warn
lazy from ..live.process import LiveProcess
lazy from ..watch.launch import exit_as, launch
lazy from ..watch.relay import SIGNALS, Relay
lazy from . import formats, summary
lazy from .recorder import Recorder

_MAX_RATE = 10_000
_POLL = 0.02
_FORMATS = {
    "flamegraph": (".html", ".htm"),
    "speedscope": (".json", ".speedscope"),
    "pprof": (".pb.gz", ".pprof", ".pb", ".gz"),
    "folded": (".folded", ".txt", ".collapsed"),
}
ENDINGS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}
PID = Argument("--pid", "a running process", "count", "PID")
RATE = Argument("--rate", "samples a second", "count", "HZ", 100)
LIMIT = Argument("-n --limit", "rows of each table; 0 for all", "count", "N", 10)

COMMAND = Command(
    "profile",
    "",
    "Show where a running program's time or allocation goes.",
    PID,
    Argument(
        "--mode", "what to weigh stacks by", "text", default="cpu", choices=("cpu", "wall", "allocation")
    ),
    RATE,
    Argument("--duration", "stop after this long: 90, 0.5, 10m, 1h", "text", "TIME"),
    Argument("-o --output", "write the profile to a file instead of a summary", "path", "FILE"),
    Argument("--format", "by default, as the file's name suggests", "text", choices=tuple(_FORMATS)),
    LIMIT,
    VERBOSE,
    details="Give --pid, or a command after `--`. Haskell programs that it starts are sampled too.\n"
    "Ctrl-C or the program's end writes what was gathered. The exit status is the command's own.",
)
USAGE = f"{COMMAND.usage(ShellSession.prefix)} [-- COMMAND ...]"


def main(argv: list[str]) -> int:
    parsed = parse_with_command(COMMAND, USAGE, argv)
    if parsed is None:
        return 0
    options, command = parsed
    if bool(command) == (options.pid is not None):
        raise InspectError("give --pid or a command, as in `ghc-inspect profile -- ./program`")
    duration, options.format = seconds("--duration", options.duration), _format(options)
    check_rate(options.rate)
    prepare_outputs([options.output], [shutil.which(command[0]), *command[1:]] if command else [])
    if command:
        return _profile_command(command, duration, options)
    process = LiveProcess(options.pid)
    signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGCHLD, *ENDINGS})
    if duration is None and sys.stderr and sys.stderr.isatty():
        warn(f"sampling process {process.pid}; Ctrl-C ends")
    recorder = Recorder(process.pid, Mode(options.mode), options.rate)
    _record(recorder, duration, lambda: bool(signal.sigtimedwait(ENDINGS, _POLL)) or not process.is_alive)
    _publish(recorder, options)
    return 0


def check_rate(rate: int) -> None:
    if not 0 < rate <= _MAX_RATE:
        raise InspectError(f"--rate {rate}: give from 1 to {_MAX_RATE:,} samples a second")


def _format(options: Namespace) -> str | None:
    name = (options.output or "").lower()
    found = options.format or next(
        (form for form, endings in _FORMATS.items() if name.endswith(endings)), None
    )
    if options.output and not found:
        endings = ", ".join(endings[0] for endings in _FORMATS.values())
        raise InspectError(f"give --format, or a file name that ends in one of {endings}")
    return found


def _record(recorder: Recorder, duration: float | None, wait_for_end: Callable[[], bool]) -> None:
    deadline = time.monotonic() + (duration or float("inf"))
    recorder.start()
    while not wait_for_end() and recorder.is_running and time.monotonic() < deadline:
        pass
    recorder.stop()


def _profile_command(command: list[str], duration: float | None, options: Namespace) -> int:
    if sys.platform != "linux":
        raise InspectError("`profile` needs Linux")
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    relay, recorder_type = Relay(), Recorder  # Importing takes longer than many programs do to start.
    child = launch(command, mask, lambda _: None, bound=False)
    recorder, endings = recorder_type(child, Mode(options.mode), options.rate), []

    def has_ended() -> bool:
        if info := signal.sigtimedwait(SIGNALS - {signal.SIGCHLD}, _POLL):
            relay.receive(info)
            endings.append(info.si_signo in ENDINGS)
        event = os.waitid(os.P_PID, child, os.WEXITED | os.WSTOPPED | os.WNOHANG | os.WNOWAIT)
        relay.pass_on(child, is_stopped=event is not None and event.si_code == os.CLD_STOPPED)
        return event is not None and event.si_code in (os.CLD_EXITED, os.CLD_KILLED, os.CLD_DUMPED)

    _record(recorder, duration, lambda: has_ended() or (any(endings) and not relay.is_busy))
    try:
        _publish(recorder, options)
        failed = False
    except (InspectError, OSError) as error:
        warn(dispatch.explain(error))
        failed = True
    if not (has_ended() or any(endings) or failed):
        warn(f"{os.path.basename(command[0])} (process {child}) is still running")
        return 0
    while not has_ended():
        pass
    return exit_as(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) or 2 * failed)


def caveats_of(recorder: Recorder) -> list[str]:
    notes = list(recorder.problems)
    if isinstance(recorder.failure, Exception):
        notes.append(f"sampling ended early: {dispatch.explain(recorder.failure)}")
    if recorder.missed > recorder.profile.total / 10:
        notes.append(
            f"another {recorder.missed:.2f} s of CPU time passed while the profiler could not keep up"
        )
    sites = (site for sites, _ in recorder.profile.stacks() for site in sites)
    if recorder.profile.samples and not any(site.location for site in sites if site.owner != "C"):
        notes.append("build with -finfo-table-map to see every function's name, and source lines")
    return notes


def _publish(recorder: Recorder, options: Namespace) -> None:
    profile, session = recorder.profile, ShellSession()
    if not profile.samples and recorder.failure:
        raise recorder.failure
    if not recorder.programs:
        raise InspectError(
            next(iter(recorder.problems), "no Haskell program ran for long enough to be sampled")
        )
    caveats = caveats_of(recorder)
    if not profile.samples:
        caveats.append("the program did nothing; --mode wall shows what it waits for")
    report: Report = {"schema": dispatch.SCHEMA, **summary.summary(profile, options.limit)}
    report |= {"output": options.output, "caveats": caveats}
    lines: list[Line] = list(summary.text(report))
    if options.format:
        contents = formats.WRITERS[options.format](profile, summary.headline(report), caveats)
        if options.output in (None, "-"):
            sys.stdout.buffer.write(contents if isinstance(contents, bytes) else contents.encode())
            return
        write_output(options.output, contents)
        lines[1:] = [f"Wrote {options.output}"]
    if options.json:
        session.write(defuse(json.dumps(report)) + "\n")
    else:
        dispatch.write_lines(session, [*lines, *dispatch.notes(caveats)])
