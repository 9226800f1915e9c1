"""`ghc-inspect doctor`: does each debugger load the extension, and if not, why?"""

import argparse
import textwrap

from ghc_common import __version__
from ghc_common.errors import InspectError

from . import dependencies, init_files
from .hosts import Host, NoAnswerError, add_debugger_options, find_debuggers
from .installation import LOADER, Installation, add_prefix_option

NO_DEBUGGER = (
    "No gdb or lldb is on PATH. The shell command needs neither; for one elsewhere, use --gdb or --lldb."
)

_PROBE = """
import sys
answer = {{"problem": getattr(sys.modules.get({loader!r}), "problem", ""), "version": None, "broken": None}}
if "ghc_{kind}" in sys.modules and not answer["problem"]:
    answer["version"] = __import__("ghc_common").__version__
    for name in {modules!r}:
        try:
            __import__(name)
        except Exception as error:
            answer["broken"] = [name, (str(error).strip().splitlines() or [repr(error)])[-1]]
            break
"""


def main(argv: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="ghc-inspect doctor",
        description="Check that each gdb and lldb loads ghc-inspect, and say why not.",
    )
    add_prefix_option(parser)
    add_debugger_options(parser)
    options = parser.parse_args(argv)
    installation = Installation(options.prefix)
    debuggers = find_debuggers(options, installation.debuggers)
    print(f"ghc-inspect {__version__}")
    if not debuggers:
        print(NO_DEBUGGER)
    verdicts = [report(debugger, installation) for debugger in debuggers]
    return 0 if all(verdicts) else 1


def report(debugger: Host, installation: Installation) -> bool:
    try:
        _check(debugger, installation)
    except (InspectError, OSError) as error:
        print(f"{debugger.path}: NOT READY: {error}")
        return False
    print(f"{debugger.path}: ready (Python {debugger.python.version}, {debugger.init_file})")
    return True


def _check(debugger: Host, installation: Installation) -> None:
    """Start the debugger as the user does. Only if that fails, look for the cause."""
    python = debugger.python
    probe = _PROBE.format(loader=LOADER, kind=debugger.kind, modules=dependencies.module_names(debugger))
    try:
        state = debugger.ask(probe, read_init=True)
    except NoAnswerError as error:
        raise InspectError(f"it never gets past {debugger.init_file}:\n{_quoted(str(error))}") from error
    folder = installation.dependencies(python)
    remedy = f"run `ghc-inspect setup --{debugger.kind} {debugger.path}`"
    if state["broken"]:
        name, cause = state["broken"]
        raise InspectError(f"it cannot import {name} ({cause}); delete {folder} and {remedy}")
    if state["version"] == __version__:
        return
    if state["version"]:
        raise InspectError(f"it loads ghc-inspect {state['version']}, not {__version__}; {remedy}")
    if not init_files.has_block(debugger.init_file, installation.load_command(debugger.kind)):
        raise InspectError(
            f"it reads {debugger.init_file}, which does not load {installation.folder}; {remedy}"
        )
    if not installation.exists:
        raise InspectError(f"{installation.folder} is gone; {remedy}")
    if not folder.is_dir():
        raise InspectError(f"nothing is installed for its Python {python.version}; {remedy}")
    if state["problem"]:
        raise InspectError(f"{state['problem'].rpartition(';')[0]}; install ghc-inspect again")
    said = debugger.start_up_messages()
    raise InspectError(
        f"it does not get through {debugger.init_file} to the end of the ghc-inspect block; "
        + (f"fix what it reports:\n{_quoted(said)}" if said else "look there for a missing `end`")
    )


def _quoted(output: str) -> str:
    printable = "".join(char if char.isprintable() or char == "\n" else " " for char in output)
    return textwrap.indent("\n".join(printable.splitlines()[-10:]), "    ")
