"""The shell's terminal, and the core or process that the user named."""

import os
import sys
from argparse import Namespace
from contextlib import closing
from functools import partial
from typing import TextIO
lazy import json
lazy from collections.abc import Callable, Iterable

from ghc_common import log
from ghc_common.commands import dispatch
from ghc_common.commands.session import Session
from ghc_common.commands.spec import Argument, Command
from ghc_common.errors import InspectError
from ghc_common.render.text import Line, Report, defuse, printable
from ghc_common.target.backend import UndecodableError
lazy from ghc_common.program import Program
lazy from ghc_common.target.core_backend import CoreBackend

lazy from .debuggers import AidedCore, choose_tools
lazy from .live.commands import answer_live

REPORT_ARGUMENTS = (
    Argument("--junit", "also write JUnit XML; - prints it instead of the text", "path", "FILE"),
    Argument("--markdown", "also write Markdown; - prints it instead of the text", "path", "FILE"),
)
DEBUGGER = Argument(
    "--debugger",
    "what unwinds C stacks: gdb, lldb, a path, or none; triage takes the first that works",
    "text",
    "NAME",
)
VERBOSE = Argument("--verbose", "log which way each thing was found, and what was skipped")
TARGET_ARGUMENTS = (
    Argument(
        "--core", "a core file, which may be compressed; for triage, also a folder of them", "path", "FILE"
    ),
    Argument("--pid", "a running process, which is paused only while memory is copied", "count", "PID"),
    Argument("--exe", "the program, if it is not where the core says", "path", "FILE"),
    Argument("--sysroot", "a folder that stands for the root of the process's file system", "path", "DIR"),
    DEBUGGER,
    VERBOSE,
)


def shell_arguments(command: Command) -> tuple[Argument, ...]:
    """What a command takes in the shell, beyond what it takes in a debugger."""
    return (*REPORT_ARGUMENTS, *TARGET_ARGUMENTS) if command.name == "triage" else TARGET_ARGUMENTS


class ShellSession(Session):
    prefix = "ghc-inspect"

    def __init__(self, options: Namespace | None = None, output: TextIO | None = None) -> None:
        self._names = (options.exe, options.sysroot) if options else (None, None)
        self._output = output or sys.stdout
        self._program: Program | InspectError = InspectError(
            "say what to inspect, with --core FILE or --pid PID"
        )

    @property
    def program(self) -> Program:
        if isinstance(self._program, InspectError):
            raise self._program
        return self._program

    def open_core(self, core: str) -> Program:
        return Program(CoreBackend(core, *self._names))

    def answer(self, command: Command, options: Namespace) -> Report:
        """Of the core or process that the options name."""
        log.set_verbose(options.verbose)
        if options.core and options.pid is not None:
            raise InspectError("give either --core or --pid, not both")
        tools = choose_tools(options.debugger) if options.debugger or command.name == "triage" else []
        ask = partial(self._ask, command, options)
        if options.pid is not None:
            return answer_live(command, options, tools, ask)
        if not options.core:
            return dispatch.answer(command, options, self)
        if not tools:
            return ask(lambda: self.open_core(options.core))
        backend = AidedCore(options.core, options.exe, options.sysroot, tools)
        with closing(backend.debugger) as debugger:
            report = ask(lambda: Program(backend))
        for failure in debugger.failures:
            warn(failure)
        return report

    def _ask(self, command: Command, options: Namespace, make: Callable[[], Program]) -> Report:
        try:
            self._program = make()
        except UndecodableError as error:  # Triage can still read its C side.
            self._program = error
        return dispatch.answer(command, options, self)

    def write(self, text: str) -> None:
        if self._output:  # Python has none for a closed descriptor.
            self._output.write(text)

    def show(self, report: Report, lines: Iterable[Line], *, as_json: bool) -> None:
        """The answer of one of the shell's own commands, with its caveats."""
        if as_json:
            self.write(defuse(json.dumps({"schema": dispatch.SCHEMA, **report})) + "\n")
        else:
            dispatch.write_lines(self, [*lines, *dispatch.notes(report["caveats"])])

    def _is_terminal(self) -> bool:
        return bool(self._output) and self._output.isatty()

    def wants_colour(self) -> bool:
        return self._is_terminal()

    def terminal_width(self) -> int | None:
        return os.get_terminal_size(self._output.fileno()).columns or None if self._is_terminal() else None


def warn(message: str) -> None:
    if sys.stderr:
        print(defuse(f"ghc-inspect: {printable(message)}"), file=sys.stderr)
