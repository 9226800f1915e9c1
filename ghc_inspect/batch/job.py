"""The shell's side: choose a debugger, hand it a request, and collect the answer."""

from __future__ import annotations

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from importlib.machinery import PathFinder
from importlib.util import find_spec
from typing import Any, NamedTuple

from ghc_common.errors import InspectError

from ..install.layout import PACKAGES, debugger_kind, debuggers_on_path, default_prefix, library_folder

# No init file, no script that the program or its folder supplies, and no download.
_OPTIONS = {
    "gdb": ["--nx", "--batch", "-iex", "set auto-load off", "-ex"],
    "lldb": [
        *("--no-lldbinit", "--batch", "-Q"),
        *("-O", "settings set target.load-script-from-symbol-file false", "-o"),
    ],
    "python": ["-I", "-c"],
}
_PREFIXES = {"gdb": "python ", "lldb": "script ", "python": ""}
# lldb puts the working folder on Python's path, where a stray file could pass for a library.
_START = (
    "import json, os, sys; request = json.load(open(os.environ['GHC_INSPECT_REQUEST'])); "
    "tag = sys.implementation.cache_tag + getattr(sys, 'abiflags', ''); "
    "own = [os.path.join(request['installed'], tag)] * (tag != request['tag']); "
    "sys.path[:] = own + request['path'] + [p for p in sys.path if os.path.isabs(p)]; "
    "__import__('ghc_inspect.batch.worker').batch.worker.serve(request)"
)


class Tool(NamedTuple):
    kind: str  # "gdb", "lldb", or "python" for no debugger
    path: str


NO_DEBUGGER = Tool("python", sys.executable)


class Answer(NamedTuple):
    output: str  # as the command prints it
    finding: str | None


class UnsuitableError(InspectError):
    """This debugger could not do the job; another might."""


def choose_tools(wanted: str | None) -> list[Tool]:
    """The debuggers to try in turn, for the value of --debugger."""
    if wanted == "none":
        return []
    found = [Tool(kind, path) for path, kind in debuggers_on_path() if wanted in (None, kind)]
    if wanted is None or (wanted in _OPTIONS and found):
        distinct: dict[str, Tool] = {}
        for tool in sorted(found, key=lambda tool: tool.kind):  # gdb first: it starts faster.
            distinct.setdefault(os.path.realpath(tool.path), tool)
        return list(distinct.values())
    path, kind = shutil.which(os.path.expanduser(wanted)), debugger_kind(wanted)
    if path is None or kind is None:
        raise InspectError(f"--debugger {wanted}: found no such gdb or lldb; give gdb, lldb, none or a path")
    return [Tool(kind, path)]


def _import_path() -> list[str]:
    """Where this process finds the product and its dependencies, without its own standard library."""
    specs = [find_spec(name) for name in PACKAGES]
    roots = [os.path.dirname(os.path.dirname(spec.origin)) for spec in specs if spec and spec.origin]
    libraries = [folder for folder in sys.path if PathFinder.find_spec("elftools", [folder])]
    return list(dict.fromkeys(map(os.path.abspath, roots + libraries)))


class Jobs:
    """Runs requests, from any number of threads. Leaving the `with` block ends those still running."""

    def __init__(self) -> None:
        self._killable: set[subprocess.Popen[bytes]] = set()
        self._closed = False

    def __enter__(self) -> Jobs:
        # Being told to end takes the same way out as Ctrl-C, which leaves no debugger and no file behind.
        for number in (signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) == signal.SIG_DFL:
                signal.signal(number, signal.default_int_handler)
        return self

    def __exit__(self, *_: object) -> None:
        self._closed = True
        for process in list(self._killable):
            process.kill()

    def ask(self, tool: Tool, request: dict[str, Any], timeout: float | None = None) -> Answer:
        """`request` has `command`, `options`, `display`, and the target as the shell's options give it."""
        if self._closed:
            raise KeyboardInterrupt
        with tempfile.TemporaryDirectory(prefix="ghc-inspect-") as scratch:
            request_file, answer_file = os.path.join(scratch, "request"), os.path.join(scratch, "answer")
            context = {
                "kind": tool.kind,
                "shell": os.getpid(),
                "scratch": scratch,
                "path": _import_path(),
                "tag": sys.implementation.cache_tag + getattr(sys, "abiflags", ""),
                "installed": os.path.join(library_folder(default_prefix()), "python"),
            }
            with open(request_file, "w", encoding="ascii") as file:
                json.dump({**request, **context}, file)
            log = self._run(tool, request_file, request.get("pid") is not None, timeout)
            try:
                with open(answer_file, encoding="ascii") as file:
                    reply = json.load(file)
            except FileNotFoundError, ValueError:
                last = re.findall(r"\S.*", os.fsdecode(log))[-2:] or ["it ended without a word"]
                raise UnsuitableError(" ".join(last)) from None
        if "unsuitable" in reply:
            raise UnsuitableError(reply["unsuitable"])
        if "error" in reply:
            raise InspectError(reply["error"])
        return Answer(reply["output"], reply["finding"])

    def _run(self, tool: Tool, request_file: str, attaches: bool, timeout: float | None) -> bytes:
        terminal = os.dup(2)  # for progress, since the debugger's own output is collected
        variables = {"GHC_INSPECT_REQUEST": request_file, "GHC_INSPECT_PROGRESS_FD": str(terminal)}
        try:
            process = subprocess.Popen(
                [tool.path, *_OPTIONS[tool.kind], _PREFIXES[tool.kind] + _START],
                env={**os.environ, **variables, "DEBUGINFOD_URLS": ""},
                pass_fds=[terminal],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                # Out of the terminal's reach: gdb would pass Ctrl-C on to the process it is attached to.
                start_new_session=True,
            )
        except OSError as error:
            raise UnsuitableError(f"it cannot be started ({error.strerror})") from error
        finally:
            os.close(terminal)
        if not attaches:
            self._killable.add(process)
        try:
            return process.communicate(timeout=timeout)[0]
        except subprocess.TimeoutExpired:
            raise UnsuitableError(f"it took more than {timeout} seconds") from None
        finally:
            if process.poll() is None:
                # A killed debugger may leave breakpoints behind. Without its request, the worker detaches.
                os.unlink(request_file) if attaches else process.kill()
                process.communicate()
            self._killable.discard(process)
