"""`ghc-inspect run -- COMMAND ...`"""

from __future__ import annotations

import os
import re
import shutil
import signal
import sys
import tempfile
from typing import TYPE_CHECKING

from ghc_common.commands import dispatch
from ghc_common.commands.spec import Argument, Command
from ghc_common.commands.table import BY_NAME
from ghc_common.errors import InspectError
from ghc_common.render.text import Display, printable

from .batch.job import Jobs, choose_tools
from .ci import formats
from .ci.outcomes import Outcome, Results
from .ci.triage import triage_core
from .session import DEBUGGER, REPORT_ARGUMENTS, ShellSession

if TYPE_CHECKING:
    from argparse import Namespace

_MAX_REPORTS = 50
_UNITS = {"": 1, "s": 1, "m": 60, "h": 3600}

COMMAND = Command(
    "run",
    "",
    "Run a command, and explain it if it crashes or times out.",
    Argument("--timeout", "explain and end the command after this long: 90, 0.5, 10m, 1h", "text", "SECONDS"),
    Argument("--keep-core", "keep each core in this folder, readable by you alone", "path", "DIR"),
    Argument("--output", "write the report to a file instead of standard error", "path", "FILE"),
    *REPORT_ARGUMENTS,
    DEBUGGER,
    *(argument for argument in BY_NAME["triage"].arguments if argument.names != ["--json"]),
    details="The command comes last, after `--`. Its descendants are watched too. The exit status is the "
    "command's own: 128 plus the signal for a crash, and 124 after a timeout.",
)
USAGE = f"{COMMAND.usage(ShellSession.prefix)} -- COMMAND ..."


def main(argv: list[str]) -> int:
    ours, command = _split(argv)
    if dispatch.wants_help(ours):
        text = COMMAND.help(ShellSession.prefix).replace(COMMAND.usage(ShellSession.prefix), USAGE)
        dispatch.write_lines(ShellSession(), text.splitlines())
        return 0
    options = dispatch.parse(COMMAND, ours, ShellSession.prefix)
    if not command:
        raise InspectError("say what to run, as in `ghc-inspect run -- cabal test`")
    if sys.platform != "linux":
        raise InspectError("`run` needs Linux; here, run the program in lldb or gdb and type `ghc triage`")
    timeout = _seconds(options.timeout)
    formats.prepare_files(options.junit, options.markdown, options.output)
    from .watch.supervisor import Supervisor

    recorder = _Recorder(options)
    supervisor = Supervisor(recorder.crash, recorder.hang)
    status = supervisor.run(command, timeout)

    name = os.path.basename(command[0])  # Its arguments may hold secrets.
    ending = f"timed out after {timeout:g} s" if supervisor.timed_out else f"ended with status {status}"
    results = Results(name, f"ghc-inspect: {name} {ending}", recorder.outcomes, status, supervisor.timed_out)
    try:
        _publish(results, options)
        if supervisor.left_behind:
            names = printable(", ".join(sorted(set(supervisor.left_behind))))
            sys.stderr.write(formats.defuse(f"ghc-inspect: ended what the command left running: {names}\n"))
    except OSError as error:  # The command's status matters more.
        print(f"ghc-inspect: {dispatch.explain(error)}", file=sys.stderr)
    return status


def _split(words: list[str]) -> tuple[list[str], list[str]]:
    """Our options, and the command: it follows `--`, or starts at the first word that is not ours."""
    with_value = {name for a in COMMAND.arguments if a.kind != "flag" for name in a.names}
    index = 0
    while index < len(words) and words[index].startswith("-"):
        if words[index] == "--":
            return words[:index], words[index + 1 :]
        index += 2 if words[index] in with_value else 1
    return words[:index], words[index:]


def _seconds(text: str | None) -> float | None:
    if text is None:
        return None
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+)([smh]?)", text)
    if match is None:
        raise InspectError(f"--timeout {text}: give a time such as 90, 0.5, 10m or 1h")
    return float(match[1]) * _UNITS[match[2]] or None  # As with timeout(1), 0 means no limit.


def _publish(results: Results, options: Namespace) -> None:
    printed = formats.write_reports(results, options)
    to_file = options.output not in (None, "-")
    stream = sys.stdout if options.output == "-" else sys.stderr
    if not (printed or options.output or options.json or results.outcomes or results.timed_out):
        return
    display = Display(prefix=ShellSession.prefix) if to_file else ShellSession(output=stream).display
    text = printed or (
        formats.as_json(results) if options.json else formats.as_text(results, options, display)
    )
    if results.groups and not (printed or options.json or options.keep_core):
        text += "\nTo look further, run again with --keep-core DIR.\n"
    if to_file:
        formats.write_file(options.output, formats.defuse(text))
    else:
        # The command may have left its last line open.
        stream.write(("\n" if stream is sys.stderr else "") + formats.defuse(text))


class _Recorder:
    """Triage happens while the process is held, since its files may be deleted as soon as it ends."""

    def __init__(self, options: Namespace) -> None:
        self._options = options
        self._tools = choose_tools(options.debugger)
        self._reports = 0
        self.outcomes: list[Outcome] = []
        if options.keep_core:
            os.makedirs(options.keep_core, exist_ok=True)

    def crash(self, pid: int, thread: int, number: int) -> None:
        self._record(pid, thread, f"died of {signal.Signals(number).name}")

    def hang(self) -> None:
        try:
            for pid in _hung_processes():
                self._record(pid, None, "was still running")
        except Exception as error:  # The status must still say that time ran out.
            self.outcomes.append(Outcome("the command", None, dispatch.explain(error)))

    def _record(self, pid: int, thread: int | None, cause: str) -> None:
        source = f"{_name(pid)} (process {pid})"
        try:
            outcome = self._triage(pid, thread, source)
        except Exception as error:  # The command must go on, whatever becomes of its report.
            outcome = Outcome(source, None, dispatch.explain(error))
        if outcome.report is None:
            outcome = outcome._replace(error=f"{cause}; {outcome.error}")
        self.outcomes.append(outcome)

    def _triage(self, pid: int, thread: int | None, source: str) -> Outcome:
        from .watch.recognise import is_haskell
        from .watch.snapshot import write_core

        if not is_haskell(pid):
            raise InspectError("found no GHC runtime in it")
        self._reports += 1
        if self._reports > _MAX_REPORTS:
            raise InspectError(f"only the first {_MAX_REPORTS} failures are examined")
        with tempfile.TemporaryDirectory(prefix="ghc-inspect-") as scratch, Jobs() as jobs:
            exe, name = os.readlink(f"/proc/{pid}/exe"), _name(pid)
            kept = re.sub(r"[^\w.+-]", "_", f"core.{name}.{pid}")
            core = os.path.join(self._options.keep_core or scratch, kept)
            while os.path.lexists(core):  # In containers, process ids repeat from run to run.
                core += "+"
            write_core(core, pid, thread)
            if not (os.path.exists(exe) and os.path.samefile(exe, f"/proc/{pid}/exe")):
                exe = shutil.copyfile(f"/proc/{pid}/exe", os.path.join(scratch, name))
            source += f", kept as {core}" if self._options.keep_core else ""
            return triage_core(jobs, self._tools, source, self._options, core=core, exe=exe)


def _name(pid: int) -> str:
    try:
        return os.path.basename(os.readlink(f"/proc/{pid}/exe")).removesuffix(" (deleted)")
    except OSError:
        return "a program"


def _hung_processes() -> list[int]:
    from .watch.proc import traced_here
    from .watch.recognise import is_haskell

    parents = {pid: int(status["PPid"]) for pid, status in traced_here().items()}
    suspects = set(filter(is_haskell, parents)) or set(parents)
    # cabal and stack are Haskell programs too, but are only waiting for the one below them.
    waiting = set()
    for pid in suspects:
        while (pid := parents.get(pid, 0)) and pid not in waiting:
            waiting.add(pid)
    return sorted(suspects - waiting)
