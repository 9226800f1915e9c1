"""`ghc-inspect COMMAND ...`"""

import atexit
import gc
import io
import os
import signal
import sys
from importlib import import_module
lazy from difflib import get_close_matches

from ghc_common import __version__
from ghc_common.commands import dispatch
from ghc_common.commands.spec import Command
from ghc_common.commands.table import BY_NAME, COMMANDS, GROUPS, SUMMARY
from ghc_common.errors import InspectError
from ghc_common.render.text import with_prefix

from .bare_files import with_options
from .session import ShellSession, shell_arguments
lazy from .ci import triage

# Commands of the shell alone: the module with their `main(argv) -> int`, and their summary.
SHELL_COMMANDS = {
    "run": ("run", "Run a command, and explain it if it crashes or times out."),
    "browse": ("browse", "Explore threads, frames, values and the heap, in the terminal."),
    "snapshot": ("snapshot", "Save a core of a running process, with the shortest pause."),
    "profile": ("profile.command", "Show where a running program's time or allocation goes."),
    "top": ("profile.top", "Show what a running program is doing, live."),
    "setup": ("install.setup", "Load ghc-inspect from gdb's and lldb's init files."),
    "doctor": ("install.doctor", "Say why a debugger does not load ghc-inspect."),
    "completion": ("completion", "Print a completion script for bash, zsh or fish."),
}


def main(argv: list[str] | None = None) -> int:
    gc.disable()  # A command is short, and builds large structures with no cycles in them.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        try:
            status = _run(sys.argv[1:] if argv is None else argv)
        except SystemExit as ending:  # A parser has printed its help, or an error.
            status = int(ending.code or 0)
        if sys.stdout:
            sys.stdout.flush()
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except Exception as error:
        print(f"ghc-inspect: {with_prefix(dispatch.explain(error), ShellSession.prefix)}", file=sys.stderr)
        return 2
    atexit.register(gc.freeze)  # Spares the collections at exit.
    return status


def _run(words: list[str]) -> int:
    if words[:1] == ["help"]:
        words = [*words[1:], "--help"]
    if words[:1] in (["--version"], ["-V"]):
        print(f"ghc-inspect {__version__}")
        return 0
    if words and words[0] in SHELL_COMMANDS:
        return int(import_module(f"{__package__}.{SHELL_COMMANDS[words[0]][0]}").main(words[1:]))
    length = 2 if words and words[0] in GROUPS else 1
    name, rest = " ".join(words[:length]), words[length:]
    if name not in BY_NAME:
        if length == 2 and words[1:] and words[1].startswith("-") and not dispatch.wants_help(words[:2]):
            names = (each.name.split()[1] for each in COMMANDS if each.name.startswith(f"{words[0]} "))
            raise InspectError(f"`{words[0]}` is followed by one of: {', '.join(names)}")
        if dispatch.wants_help(words[:length]) or len(words) < length:
            overview = _overview(words[0] if length == 2 else "").splitlines()
            dispatch.write_lines(ShellSession(output=sys.stdout if words else sys.stderr), overview)
            return 0 if words else 2
        raise InspectError(_unknown(name))
    command = BY_NAME[name]
    if not command.in_shell:
        raise InspectError(f"`{name}` needs a debugger; type `ghc {name}` in gdb or lldb")
    if dispatch.wants_help(rest):
        dispatch.write_lines(
            ShellSession(), command.help(ShellSession.prefix, shell_arguments(command)).splitlines()
        )
        return 0
    return _run_command(command, rest)


def _run_command(command: Command, words: list[str]) -> int:
    extra = shell_arguments(command)
    options = dispatch.parse(
        command, with_options(words, (*command.arguments, *extra)), ShellSession.prefix, extra
    )
    session = ShellSession(options)
    if command.name == "triage":
        return triage.main(command, options, session)
    return 1 if dispatch.present(command, options, session, session.answer(command, options)) else 0


def _unknown(name: str) -> str:
    if name.startswith("-"):
        return "the command comes first, as in `ghc-inspect stack --core FILE`"
    if name == "uninstall":
        return "to remove ghc-inspect, run `ghc-inspect setup --uninstall`"
    close = get_close_matches(name, [*BY_NAME, *SHELL_COMMANDS], 1)
    return f"there is no command `{name}`; " + (
        f"did you mean `{close[0]}`?" if close else "--help lists them"
    )


def _overview(group: str) -> str:
    rows = [(command.name, command.summary) for command in COMMANDS if command.in_shell]
    rows += [(name, summary) for name, (_, summary) in SHELL_COMMANDS.items()]
    listing = "\n".join(f"  {name:<20} {summary}" for name, summary in rows if name.startswith(group))
    return (
        f"{GROUPS.get(group, SUMMARY)}\n"
        "Usage: ghc-inspect COMMAND ... (--core FILE | --pid PID) [--exe FILE] [--sysroot DIR]\n\n"
        f"{listing}\n\n`ghc-inspect COMMAND --help` describes one command; --version prints the version."
    )
