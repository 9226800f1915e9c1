"""Asking the product the same thing through the shell, gdb and lldb."""

import json
import re
import shlex
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .debuggers import debugger as find_debugger
from .debuggers import environment
from .provision import ToolError
from .results import Result
from .targets import TIMEOUT, Core, gdb_launch_commands, launch_description, read_text, running

CORE_INTERFACES = ("cli", "gdb", "lldb")
LIVE_INTERFACES = ("gdb-live", "lldb-live")
INTERFACES = CORE_INTERFACES + LIVE_INTERFACES
CLI = (sys.executable, "-m", "ghc_inspect")
_DRIVER = Path(__file__).with_name("driver.py")


def cli(*arguments, env=None, **options):
    """Run `ghc-inspect ARGUMENTS`; `env` adds variables, and `options` go to subprocess.run."""
    words = [str(argument) for argument in arguments]
    options = {"timeout": TIMEOUT, "encoding": "utf-8", "errors": "replace", "input": "", **options}
    env = environment(**env or {})
    done = subprocess.run([*CLI, *words], capture_output=True, env=env, check=False, **options)
    return _no_traceback(
        Result(shlex.join(words), done.returncode == 0, done.stdout, done.stderr, done.returncode)
    )


def _no_traceback(result):
    if re.search(r"Traceback \(most recent call last\)|Python Exception <|\b[A-Z]\w+Warning: ", result.error):
        raise AssertionError(f"`{result.command}` raised:\n{result.output}{result.error}")
    return result


class Session:
    """One target, open in one interface. Commands are written without the leading `ghc`."""

    def __init__(self, target, folder):
        self.target = target
        self.folder = folder

    def run(self, command):
        """The Result, whether the command succeeded or not. A traceback is always an AssertionError."""
        raise NotImplementedError

    def text(self, command):
        return self.run(command).text

    def json(self, command):
        """The validated answer to the command with `--json` added."""
        return self.run(f"{command} --json").json()

    @property
    def stdout(self):
        """What the inspected program has printed."""
        return self.target.stdout if isinstance(self.target, Core) else read_text(self.folder / "stdout")


class ShellSession(Session):
    def __init__(self, target, folder, pid):
        super().__init__(target, folder)
        if isinstance(target, Core):
            self.options = ["--core", target.path, *(["--exe", target.exe] if target.exe else [])]
        elif pid:
            self.options = ["--pid", pid]
        else:
            raise ValueError("the shell command needs a core or a hung process")

    def run(self, command):
        return cli(*shlex.split(command), *self.options)


class DebuggerSession(Session):
    def __init__(self, target, folder, channel):
        super().__init__(target, folder)
        self._channel = channel

    def run(self, command):
        return self._ask(command, command=f"ghc {command}")

    def execute(self, command):
        """Run any command of the debugger, such as `stepi` or `ghc-stack`."""
        return self._ask(command, command=command)

    def python(self, code):
        """Run Python in the debugger and return what it printed. `gdb`, or `lldb` and `debugger`, are set."""
        return self._ask("python", python=code).text

    def _ask(self, label, **request):
        try:
            self._channel.sendall(json.dumps(request).encode() + b"\n")
            with self._channel.makefile() as replies:
                reply = json.loads(replies.readline())
        except (OSError, ValueError) as error:
            log = read_text(self.folder / "debugger.log")
            raise ToolError(f"the debugger died or hung at `{label}`:\n{log}") from error
        return _no_traceback(Result(label, **reply))


@contextmanager
def session(interface, target, *, debugger=None, setup=(), load=True, timeout=TIMEOUT):
    """Open a Core, a Live, a Path (a program not yet started) or None in one of INTERFACES.

    "gdb-live" and "lldb-live" rerun the program that made a Core. `debugger` replaces the host's; `setup`
    commands run before the target is opened; `load=False` leaves the product out.
    """
    kind, _, live = interface.partition("-")
    if live and isinstance(target, Core):
        target = target.live
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="ghc-inspect-test-")))
        pid = stack.enter_context(running(target, folder)).pid if getattr(target, "hang", False) else None
        if kind == "cli":
            yield ShellSession(target, folder, pid)
            return
        tool = debugger or find_debugger(kind)
        opened = DebuggerSession(target, folder, stack.enter_context(_started(tool, folder, timeout)))
        _execute_all(opened, [tool.load, *setup] if load else setup)
        if target is not None:
            (_open_in_gdb if kind == "gdb" else _open_in_lldb)(opened, target, pid)
        yield opened


def run(interface, target, commands, **options):
    """The Result of each command, from one start of the debugger."""
    with session(interface, target, **options) as opened:
        return [opened.run(command) for command in commands]


def run_json(interface, target, command, **options):
    """The validated JSON answer to one command."""
    with session(interface, target, **options) as opened:
        return opened.json(command)


def gdb_script(target, script, **options):
    """Run Python (text or a Path) inside gdb once the target is open or has stopped; return its output."""
    with session("gdb", target, **options) as opened:
        return opened.python(read_text(script) if isinstance(script, Path) else script)


@contextmanager
def _started(tool, folder, timeout):
    ours, theirs = socket.socketpair()
    ours.settimeout(timeout)
    script = ["-x", _DRIVER] if tool.kind == "gdb" else ["-o", f'command script import "{_DRIVER}"']
    with theirs, (folder / "debugger.log").open("wb") as log:
        process = subprocess.Popen(
            [*tool.argv, *script],
            cwd=folder,
            env={**tool.env, "GHC_INSPECT_TEST_CHANNEL": str(theirs.fileno())},
            pass_fds=[theirs.fileno()],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
        )
    try:
        yield ours
    finally:
        ours.shutdown(socket.SHUT_WR)
        try:
            process.wait(20)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
        ours.close()


def _execute_all(opened, commands):
    for command in commands:
        result = opened.execute(command)
        if not result.ok:
            raise ToolError(f"`{command}` failed:\n{result.output}{result.error}")


def _open_in_gdb(opened, target, pid):
    exe = target if isinstance(target, Path) else target.exe
    commands = [f'file "{exe}"'] if exe else []
    if isinstance(target, Core):
        # Whether `core-file` takes quotes depends on the release.
        (opened.folder / "core").symlink_to(Path(target.path).resolve())
        commands.append("core-file core")
    elif pid:
        commands.append(f"attach {pid}")
    elif not isinstance(target, Path):
        commands += gdb_launch_commands(target, opened.folder)
    _execute_all(opened, commands)


def _open_in_lldb(opened, target, pid):
    exe = target if isinstance(target, Path) else target.exe
    core = f' --core "{target.path}"' if isinstance(target, Core) else ""
    _execute_all(opened, [f'target create "{exe}"{core}' if exe else f"target create{core}"])
    if pid:
        _execute_all(opened, [f"process attach --pid {pid}"])
    elif not isinstance(target, (Core, Path)):
        opened.python(f"launch({launch_description(target, opened.folder)!r})")
