"""`ghc-inspect run -- COMMAND ...`"""

import os
import re
import sys
import time
from argparse import Namespace
from contextlib import suppress
lazy import shutil

from ghc_common.commands import dispatch
from ghc_common.commands.outputs import prepare_outputs, write_output
from ghc_common.commands.spec import Argument
from ghc_common.commands.table import BY_NAME
from ghc_common.errors import InspectError
from ghc_common.render.text import Display, defuse, plural

from .arguments import ShellCommand, seconds
from .ci.outcomes import Outcome, Results
from .session import DEBUGGER, REPORT_ARGUMENTS, VERBOSE, ShellSession, warn
lazy from .ci import formats
lazy from .debuggers import choose_tools
lazy from .throws.service import watch_service
lazy from .watch.endings import Endings
lazy from .watch.examiner import Examiner
lazy from .watch.launch import exit_as, shell_status
lazy from .watch.supervisor import Supervisor
lazy from .watch.throws import Throws

_TIMED_OUT = 124


COMMAND = ShellCommand(
    "run",
    "Run a command, and explain it if it crashes, dies of an exception or times out.",
    Argument("--timeout", "explain and end the command after this long: 90, 0.5, 10m, 1h", "text", "SECONDS"),
    Argument(
        "--throws", "also count handled exceptions of this type, or `all`, by their stacks", "text", "TYPE"
    ),
    Argument("--pid", "count those of a running process instead, for --duration", "count", "PID"),
    Argument("--duration", "how long to watch that process; by default, 10 seconds", "text", "SECONDS"),
    Argument("--keep-core", "keep each core in this folder, readable by you alone", "path", "DIR"),
    Argument("--output", "write the report to a file instead of standard error", "path", "FILE"),
    *REPORT_ARGUMENTS,
    DEBUGGER,
    VERBOSE,
    *(argument for argument in BY_NAME["triage"].arguments if argument.names != ["--json"]),
    details="The command comes last, after `--`. Its descendants are watched too. The exit status is the "
    "command's own: 128 plus the signal for a crash, and 124 after a timeout.",
    tail="-- COMMAND ...",
)


def main(argv: list[str]) -> int:
    options, command = COMMAND.parse_with_command(argv)
    if options.pid is not None and (command or options.timeout or options.keep_core):
        raise InspectError("--pid takes a --duration, and no command, --timeout or --keep-core")
    if options.duration and options.pid is None:
        raise InspectError("--duration goes with --pid; to limit a command, use --timeout")
    if not command and options.pid is None:
        raise InspectError("say what to run, as in `ghc-inspect run -- cabal test`")
    if sys.platform != "linux":
        raise InspectError("`run` needs Linux; here, run the program in lldb or gdb and type `ghc triage`")
    timeout = seconds("--timeout", options.timeout)
    if options.debugger:
        choose_tools(options.debugger)  # A wrong one is refused now, and not after a crash.
    outputs = [options.junit, options.markdown, options.output]
    if options.pid is not None:
        prepare_outputs(outputs, [f"/proc/{options.pid}/exe"])
        return _watch(options)
    if any(outputs):
        prepare_outputs(outputs, [0, shutil.which(command[0]), *command[1:]])

    examiner, throws = Examiner(options), Throws(options.throws, values=options.values)
    endings = Endings(throws, values=options.values)
    code = Supervisor(examiner, throws, endings).run(command, timeout, _descriptors_for(outputs))
    name = os.path.basename(command[0])  # Its arguments may hold secrets.
    status = _TIMED_OUT if code is None else shell_status(code)
    ending = f"timed out after {timeout:g} s" if code is None else f"ended with status {status}"
    results = Results(
        name, f"ghc-inspect: {name} {ending}", [*examiner.outcomes, *endings.outcomes], status, code is None
    )
    with suppress(OSError):  # With nowhere to say so, the command's status is all that is left.
        _publish(results, options, [*examiner.failures, *endings.notes], has_cores=bool(examiner.outcomes))
    return exit_as(status if code is None else code)


def _watch(options: Namespace) -> int:
    options.throws, started = options.throws or "all", time.monotonic()
    duration = seconds("--duration", options.duration or "10") or float("inf")
    reports = watch_service(options.pid, duration, options.throws, values=options.values)
    source, count = f"process {options.pid}", sum(report["times"] for report in reports)
    headline = f"ghc-inspect: {plural(count, 'exception')} in {source}, in {time.monotonic() - started:.1f} s"
    options.output = options.output or "-"
    outcomes = [Outcome(source, {"schema": dispatch.SCHEMA, **report}) for report in reports]
    _publish(Results(source, headline, outcomes), options, [])
    return 0


def _descriptors_for(outputs: list[str | None]) -> set[int]:
    """The inherited descriptors that reports may be written to."""
    aliases = {"-": "1", "/dev/stdout": "1"}
    numbers = (aliases.get(path) or re.sub("^/(dev|proc/self)/fd/", "", path) for path in outputs if path)
    return {2, *map(int, filter(str.isdecimal, numbers))}


def _publish(results: Results, options: Namespace, failures: list[str], *, has_cores: bool = False) -> None:
    """The report goes to standard error if it cannot go where it was meant to."""
    printed, unwritten = formats.write_reports(results, options)
    hint = ""
    if options.throws and not results.groups:
        hint = f"No handled exception{'' if options.throws == 'all' else ' of that type'} was seen.\n"
    elif results.groups and has_cores and not options.keep_core:
        hint = "\nTo look further, run again with --keep-core DIR.\n"

    def report(display: Display) -> str:
        if printed or options.json:
            return defuse(printed or formats.as_json(results))
        return defuse(formats.as_text(results, options, display) + hint)

    for_errors = bool(printed or options.json or options.throws or results.outcomes or results.timed_out)
    if options.output:
        try:
            if options.output != "-":
                write_output(options.output, report(Display(prefix=ShellSession.prefix)))
            elif sys.stdout:
                print(report(ShellSession().display), end="", flush=True)
            for_errors &= options.output == "-" and not sys.stdout
        except (InspectError, OSError) as error:
            unwritten.append(dispatch.explain(error))
    if for_errors:
        errors = ShellSession(output=sys.stderr)
        errors.write("\n" + report(errors.display))  # The command may have left its last line open.
    for failure in (*failures, *unwritten):
        warn(failure)
