"""A gdb or lldb in batch mode, which the shell command asks to unwind C stacks and evaluate expressions."""

import json
import os
import re
import select
import time
from collections.abc import Callable
from importlib.util import find_spec
from typing import IO, Any, cast
lazy import shutil
lazy import subprocess

from ghc_common import log
from ghc_common.errors import InspectError
from ghc_common.target.backend import Backend, NativeFrame, SourceLine
from ghc_common.target.core_backend import CoreBackend
from ghc_common.target.dwarf_lines import line_at

from .install.layout import Tool, debugger_kind, debuggers_on_path, distinct

_PATIENCE = 600  # seconds
_KEPT_OUTPUT = 1 << 16
# No init file, no script that the program or its folder supplies, and no download.
_OPTIONS = {
    "gdb": ["--nx", "--batch", "-iex", "set auto-load off", "-ex"],
    "lldb": [
        *("--no-lldbinit", "--batch", "-Q"),
        *("-O", "settings set target.load-script-from-symbol-file false", "-o"),
    ],
}
_PREFIXES = {"gdb": "python ", "lldb": "script "}
# lldb puts the working folder on Python's path, where a stray file could pass for a library.
_START = (
    "import json, os, sys; request = json.loads(os.environ['GHC_INSPECT_REQUEST']); "
    "sys.path[:] = request['path'] + [p for p in sys.path if os.path.isabs(p)]; "
    "__import__('importlib').import_module('ghc_' + request['kind'] + '.batch').serve(request)"
)


class _UnsuitableError(Exception):
    """This debugger could not do the job; another might."""


def choose_tools(wanted: str | None) -> list[Tool]:
    """The debuggers to try in turn, for the value of --debugger."""
    if wanted == "none":
        return []
    found = [tool for tool in debuggers_on_path() if wanted in (None, tool.kind)]
    if wanted is None or (wanted in _OPTIONS and found):
        return distinct(found)
    path, kind = shutil.which(os.path.expanduser(wanted)), debugger_kind(wanted)
    if path is None or kind is None:
        raise InspectError(f"--debugger {wanted}: found no such gdb or lldb; give gdb, lldb, none or a path")
    return [Tool(kind, path)]


def _pipe() -> tuple[IO[bytes], IO[bytes]]:
    read, write = os.pipe()
    return open(read, "rb"), open(write, "wb", buffering=0)


class _Child:
    """A running debugger. It ends when this process does, since its pipe of questions then closes.

    Pipes serve throughout: `socket`, `tempfile` and `ExitStack` would add a tenth to the time of a triage.
    """

    def __init__(self, tool: Tool, request: dict[str, object], files: list[IO[bytes]]) -> None:
        log.debug("starting %s", tool.path)
        questions, self._questions = _pipe()
        self._answers, answers = _pipe()
        self._output, output = _pipe()
        os.set_blocking(self._output.fileno(), False)
        self._printed = b""
        request = {**request, "questions": questions.fileno(), "answers": answers.fileno()}
        try:
            with questions, answers, output:
                self._process = subprocess.Popen(
                    [tool.path, *_OPTIONS[tool.kind], _PREFIXES[tool.kind] + _START],
                    env={**os.environ, "GHC_INSPECT_REQUEST": json.dumps(request), "DEBUGINFOD_URLS": ""},
                    pass_fds=[file.fileno() for file in (questions, answers, *files)],
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=output,
                    start_new_session=True,
                )
        except OSError as error:
            self._close_pipes()
            raise _UnsuitableError(f"it cannot be started ({error.strerror})") from error

    def close(self) -> None:
        self._process.kill()  # A debugger is slow to free what it has read.
        self._process.wait()
        self._close_pipes()

    def _close_pipes(self) -> None:
        for pipe in (self._questions, self._answers, self._output):
            pipe.close()

    def exchange(self, message: object) -> dict[str, Any]:
        try:
            self._questions.write(json.dumps(message).encode() + b"\n")
            self._await_answer()
            reply: dict[str, Any] = json.loads(self._answers.readline())
        except OSError, ValueError:
            self._take_output()
            last = re.findall(r"\S.*", os.fsdecode(self._printed))[-2:] or ["it ended without a word"]
            raise _UnsuitableError(" ".join(last)) from None
        if "unsuitable" in reply:
            raise _UnsuitableError(reply["unsuitable"])
        return reply

    def _await_answer(self) -> None:
        waiting, deadline = select.poll(), time.monotonic() + _PATIENCE
        waiting.register(self._answers, select.POLLIN)
        waiting.register(self._output, select.POLLIN)
        while (left := deadline - time.monotonic()) > 0:
            if self._answers.fileno() in dict(waiting.poll(1000 * left)):
                return
            if self._take_output() == b"":
                waiting.unregister(self._output)
        raise _UnsuitableError(f"it took more than {_PATIENCE} seconds")

    def _take_output(self) -> bytes | None:
        """Or the debugger would block. None if it has printed nothing new, and empty at the end."""
        new = self._output.read(_KEPT_OUTPUT)
        self._printed = (self._printed + (new or b""))[-_KEPT_OUTPUT:]
        return new


class Debugger:
    """The first of some tools that works, started at the first question."""

    def __init__(
        self, tools: list[Tool], open_core: Callable[[], IO[bytes]], executable: str, sysroot: str | None
    ) -> None:
        self.tools = list(tools)  # those that have not failed
        self.failures: list[str] = []
        self._open_core, self._executable, self._sysroot = open_core, executable, sysroot
        self._child: _Child | None = None

    def close(self) -> None:
        if self._child:
            self._child.close()
        self._child = None

    def ask(self, cpu: str, question: list[object], is_last: Callable[[int], bool]) -> Any:
        """None if no debugger can answer."""
        while self.tools:
            try:
                self._child = self._child or self._start(self.tools[0], cpu)
                reply = self._child.exchange(question)
                while "is_last" in reply:
                    reply = self._child.exchange(is_last(reply["is_last"]))
            except _UnsuitableError as error:
                self.failures.append(f"{self.tools.pop(0).path} could not unwind the C stack: {error}")
                self.close()
                continue
            if "error" in reply:
                raise InspectError(reply["error"])
            return reply["answer"]
        return None

    def _start(self, tool: Tool, cpu: str) -> _Child:
        # Debuggers' Python takes paths as UTF-8. The real one is better, since symbols may lie beside it.
        is_text = os.path.realpath(self._executable).isprintable()
        specs = filter(None, map(find_spec, ("ghc_common", f"ghc_{tool.kind}", "elftools")))
        with self._open_core() as core, open(self._executable, "rb") as program:
            request: dict[str, object] = {
                "kind": tool.kind,
                "cpu": cpu,
                "core": f"/dev/fd/{core.fileno()}",
                "executable": os.path.abspath(self._executable) if is_text else f"/dev/fd/{program.fileno()}",
                "sysroot": self._sysroot and os.path.abspath(self._sysroot),
                "path": [os.path.dirname(os.path.dirname(os.path.abspath(s.origin or ""))) for s in specs],
            }
            return _Child(tool, request, [core, program])


class AidedBackend(Backend):
    """A backend that reads memory by itself, and turns to a debugger for the rest."""

    debugger: Debugger | None = None

    @property
    def has_expressions(self) -> bool:  # type: ignore[override]
        return bool(self.debugger and self.debugger.tools)

    def _ask(self, question: list[object], is_last: Callable[[int], bool] = bool) -> Any:
        return self.debugger.ask(self.machine.cpu, question, is_last) if self.debugger else None

    def native_frames(
        self, thread: int, limit: int, is_last: Callable[[int], bool]
    ) -> list[NativeFrame] | None:
        rows = self._ask(["unwind", thread, limit], is_last)
        if rows is None:
            return None
        frames = (NativeFrame(*row) for row in rows)
        return [frame._replace(source=frame.source and SourceLine(*frame.source)) for frame in frames]

    def evaluate(self, expression: str) -> int | None:
        return cast("int | None", self._ask(["evaluate", expression]))

    def source_line(self, address: int) -> SourceLine | None:
        return line_at(self.images(), address)


class AidedCore(AidedBackend, CoreBackend):
    debugger: Debugger

    def __init__(self, core: str, executable: str | None, sysroot: str | None, tools: list[Tool]) -> None:
        super().__init__(core, executable, sysroot)
        location = self.core.file.location
        self.debugger = Debugger(tools, lambda: open(location, "rb"), self.executable.file.location, sysroot)  # noqa: SIM115
