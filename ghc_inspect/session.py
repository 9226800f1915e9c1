"""The shell's terminal, and the core that the user named."""

from __future__ import annotations

import os
import sys
from functools import cached_property
from typing import TYPE_CHECKING, TextIO

from ghc_common.commands.session import Session
from ghc_common.commands.spec import Argument, Command
from ghc_common.errors import InspectError

from . import open_core

if TYPE_CHECKING:
    from ghc_common.program import Program

REPORT_ARGUMENTS = (
    Argument("--junit", "also write JUnit XML; - prints it instead of the text", "path", "FILE"),
    Argument("--markdown", "also write Markdown; - prints it instead of the text", "path", "FILE"),
)
DEBUGGER = Argument(
    "--debugger", "gdb, lldb, a path, or none; by default, the first that works", "text", "NAME"
)
TARGET_ARGUMENTS = (
    Argument(
        "--core", "a core file, which may be compressed; for triage, also a folder of them", "path", "FILE"
    ),
    Argument("--pid", "a running process, to attach to through gdb or lldb", "count", "PID"),
    Argument("--exe", "the program, if it is not where the core says", "path", "FILE"),
    Argument("--sysroot", "a folder that stands for the root of the process's file system", "path", "DIR"),
    DEBUGGER,
)


def shell_arguments(command: Command) -> tuple[Argument, ...]:
    """What a command takes in the shell, beyond what it takes in a debugger."""
    return (*REPORT_ARGUMENTS, *TARGET_ARGUMENTS) if command.name == "triage" else TARGET_ARGUMENTS


class ShellSession(Session):
    prefix = "ghc-inspect"

    def __init__(
        self,
        core: str | None = None,
        executable: str | None = None,
        sysroot: str | None = None,
        output: TextIO | None = None,
    ) -> None:
        self._core = core
        self._executable = executable
        self._sysroot = sysroot
        self._output = output or sys.stdout

    @cached_property
    def program(self) -> Program:
        if self._core is None:
            raise InspectError("say what to inspect, with --core FILE or --pid PID")
        return self.open_core(self._core)

    def open_core(self, core: str) -> Program:
        return open_core(core, self._executable, self._sysroot)

    def write(self, text: str) -> None:
        self._output.write(text)

    def wants_colour(self) -> bool:
        return self._output.isatty()

    def terminal_width(self) -> int | None:
        return os.get_terminal_size(self._output.fileno()).columns or None if self._output.isatty() else None
