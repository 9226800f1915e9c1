"""The programs whose Python runs the product: each gdb, each lldb, and the shell command's interpreter."""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ghc_common import OLDEST_PYTHON, PYTHON_TOO_OLD
from ghc_common.errors import InspectError

from .layout import Tool, debuggers_on_path, distinct

KINDS = ("gdb", "lldb")
_ANSWER = "ghc-inspect answer: "
_TIMEOUT = 600


class Python(NamedTuple):
    major: int
    minor: int
    abi_flags: str

    @property
    def version(self) -> str:
        return f"{self.major}.{self.minor}"

    @property
    def tag(self) -> str:
        """The name of its folder of dependencies, as the loader works it out."""
        return f"cpython-{self.major}{self.minor}{self.abi_flags}"


class NoAnswerError(InspectError):
    """The Python code did not run to its end. The message is what the program printed instead."""


class Host:
    def __init__(self, kind: str, path: str) -> None:
        self.kind = kind
        self.path = path
        self.is_shell = kind == "python"

    def ask(self, statements: str, read_init: bool = False) -> Any:
        """Run Python in this host, and return the JSON value that it leaves in `answer`."""
        code = f"{statements}\nimport json\nprint({_ANSWER!r} + json.dumps(answer))"
        # Hexadecimal passes through both debuggers' command parsers untouched, and reads in any Python.
        line = f"exec(bytes(bytearray.fromhex('{code.encode().hex()}')), {{}})"
        arguments = {
            "python": ["-I", "-S", "-c", line],
            "gdb": [*([] if read_init else ["--nx"]), "--batch", "-ex", f"python {line}"],
            "lldb": [*([] if read_init else ["--no-lldbinit"]), "--batch", "-Q", "-o", f"script {line}"],
        }
        output = self._run(arguments[self.kind])
        if found := re.search(f"{_ANSWER}(.*)", output):
            return json.loads(found[1])
        raise NoAnswerError(output.strip() or "it printed nothing")

    def start_up_messages(self) -> str:
        """What the debugger prints when it starts with the user's init files."""
        return self._run(["--batch"]).strip()

    def _run(self, arguments: list[str]) -> str:
        try:
            done = subprocess.run(
                [self.path, *arguments],
                cwd="/",  # away from any project's own init file
                env={**os.environ, "DEBUGINFOD_URLS": "", "LANGUAGE": "en"},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                timeout=_TIMEOUT,
                check=False,
            )
        except subprocess.TimeoutExpired:
            raise NoAnswerError(f"it did not finish in {_TIMEOUT} seconds") from None
        except OSError as error:
            raise NoAnswerError(f"it cannot be started: {error.strerror}") from error
        return os.fsdecode(done.stdout)

    @cached_property
    def python(self) -> Python:
        try:
            facts = self.ask("import sys; answer = sys.version_info[:2] + (getattr(sys, 'abiflags', ''),)")
        except NoAnswerError as error:
            last_line = str(error).splitlines()[-1]
            raise InspectError(f"it cannot run Python ({last_line}); use a build that can") from error
        python = Python(*facts)
        if python[:2] < OLDEST_PYTHON:
            raise InspectError(PYTHON_TOO_OLD.format(*python))
        return python

    @cached_property
    def init_file(self) -> Path:
        """The one file in the home folder that this debugger reads, or would read if it were there."""
        if self.kind == "gdb":
            # Whether the XDG file comes first depends on the release and the system, so gdb is asked.
            named = re.search(r"user-specific init file: (.*)", self._run(["--help"]))
            return Path(named[1]) if named else Path.home() / ".gdbinit"
        name = self.ask("import lldb; answer = lldb.SBHostOS.GetProgramFileSpec().GetFilename()")
        own = Path.home() / f".lldbinit-{name}"
        return own if own.exists() else Path.home() / ".lldbinit"


def shell_host() -> Host:
    """This Python, outside any virtual environment, since that may be deleted."""
    outside = getattr(sys, "_base_executable", sys.executable)
    return Host("python", outside if sys.prefix == sys.base_prefix else os.path.realpath(outside))


def add_debugger_options(parser: argparse.ArgumentParser) -> None:
    for kind in KINDS:
        meaning = f"a {kind} to include besides those on PATH; may be repeated"
        parser.add_argument(f"--{kind}", action="append", default=[], metavar="PATH", help=meaning)


def find_debuggers(options: argparse.Namespace, remembered: dict[str, str]) -> list[Host]:
    """Those named in the options, those on PATH, and those that were set up before and are still there."""
    candidates = []
    for kind in KINDS:
        for name in getattr(options, kind):
            path = shutil.which(os.path.expanduser(name))
            if path is None:
                raise InspectError(f"--{kind} {name}: there is no such program")
            candidates.append(Tool(kind, os.path.abspath(path)))
    earlier = (Tool(kind, path) for path, kind in remembered.items() if shutil.which(path))
    return [Host(*tool) for tool in distinct([*candidates, *debuggers_on_path(), *earlier])]
