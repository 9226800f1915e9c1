"""`ghc-inspect profile`"""

import os
import shutil
import signal
import sys
from argparse import Namespace

from ghc_common.commands import dispatch
from ghc_common.commands.outputs import prepare_outputs, write_output
from ghc_common.commands.spec import Argument
from ghc_common.errors import InspectError
lazy from ghc_common.profile.samples import Mode

from ..arguments import ShellCommand, seconds
from ..session import VERBOSE, ShellSession, warn
from .sampling import DURATION, ENDINGS, LIMIT, PID, POLL, RATE, check_rate, open_process
lazy from ..watch.launch import exit_as, launch
lazy from ..watch.relay import SIGNALS, Relay
lazy from . import formats, summary
lazy from .recorder import Recorder

_FORMATS = {
    "flamegraph": (".html", ".htm"),
    "speedscope": (".json", ".speedscope"),
    "pprof": (".pb.gz", ".pprof", ".pb", ".gz"),
    "folded": (".folded", ".txt", ".collapsed"),
}

COMMAND = ShellCommand(
    "profile",
    "Show where a running program's time or allocation goes.",
    PID,
    Argument(
        "--mode", "what to weigh stacks by", "text", default="cpu", choices=("cpu", "wall", "allocation")
    ),
    RATE,
    DURATION,
    Argument("-o --output", "write the profile to a file instead of a summary", "path", "FILE"),
    Argument("--format", "by default, as the file's name suggests", "text", choices=tuple(_FORMATS)),
    LIMIT,
    VERBOSE,
    details="Give --pid, or a command after `--`. Haskell programs that it starts are sampled too.\n"
    "Ctrl-C or the program's end writes what was gathered. The exit status is the command's own.",
    tail="[-- COMMAND ...]",
)


def main(argv: list[str]) -> int:
    options, command = COMMAND.parse_with_command(argv)
    if bool(command) == (options.pid is not None):
        raise InspectError("give --pid or a command, as in `ghc-inspect profile -- ./program`")
    duration, options.format = seconds("--duration", options.duration), _format(options)
    check_rate(options.rate)
    prepare_outputs([options.output], [shutil.which(command[0]), *command[1:]] if command else [])
    if command:
        return _profile_command(command, duration, options)
    pid, has_ended = open_process(options.pid)
    if duration is None and sys.stderr and sys.stderr.isatty():
        warn(f"sampling process {pid}; Ctrl-C ends")
    with Recorder(pid, Mode(options.mode), options.rate) as recorder:
        recorder.wait(duration, has_ended)
    _publish(recorder, options)
    return 0


def _format(options: Namespace) -> str | None:
    name = (options.output or "").lower()
    suggested = (form for form, endings in _FORMATS.items() if name.endswith(endings))
    found = options.format or next(suggested, None)
    if options.output and not found:
        endings = ", ".join(endings[0] for endings in _FORMATS.values())
        raise InspectError(f"give --format, or a file name that ends in one of {endings}")
    return found


def _profile_command(command: list[str], duration: float | None, options: Namespace) -> int:
    if sys.platform != "linux":
        raise InspectError("`profile` needs Linux")
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    relay = Relay(os.getpid())
    recorder_type = Recorder  # Imported now, since that takes longer than many programs do to start.
    child = launch(command, mask, lambda _: None, bound=False)
    endings = []

    def has_ended() -> bool:
        if info := signal.sigtimedwait(SIGNALS - {signal.SIGCHLD}, POLL):
            relay.receive(info)
            endings.append(info.si_signo in ENDINGS)
        event = os.waitid(os.P_PID, child, os.WEXITED | os.WSTOPPED | os.WNOHANG | os.WNOWAIT)
        relay.pass_on(child, is_stopped=event is not None and event.si_code == os.CLD_STOPPED)
        return event is not None and event.si_code in (os.CLD_EXITED, os.CLD_KILLED, os.CLD_DUMPED)

    with recorder_type(child, Mode(options.mode), options.rate) as recorder:
        recorder.wait(duration, lambda: has_ended() or (any(endings) and not relay.is_busy))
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


def _publish(recorder: Recorder, options: Namespace) -> None:
    profile = recorder.profile
    if not profile.samples and recorder.failure:
        raise recorder.failure
    if not recorder.programs:
        raise InspectError(
            next(iter(recorder.problems), "no Haskell program ran for long enough to be sampled")
        )
    caveats = recorder.caveats()
    if not profile.samples:
        caveats.append("the program did nothing; --mode wall shows what it waits for")
    report = {**summary.summary(profile, options.limit), "output": options.output, "caveats": caveats}
    lines = list(summary.text(report))
    if options.format:
        contents = formats.WRITERS[options.format](profile, summary.headline(report), caveats)
        if options.output in (None, "-"):
            sys.stdout.buffer.write(contents if isinstance(contents, bytes) else contents.encode())
            return
        write_output(options.output, contents)
        lines[1:] = [f"Wrote {options.output}"]
    ShellSession().show(report, lines, as_json=options.json)
