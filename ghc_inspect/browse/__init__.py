"""`ghc-inspect browse`"""

import gc
import os

from ghc_common.commands.spec import Argument
from ghc_common.errors import InspectError
lazy from ghc_common.heap.progress import hide_progress
lazy from ghc_common.program import Program

from ..arguments import ShellCommand
from ..bare_files import with_options
from ..session import DEBUGGER, TARGET_ARGUMENTS, VERBOSE, ShellSession
lazy from ..live.process import Extent, LiveProcess
lazy from .app import Browser
lazy from .views import Views

COMMAND = ShellCommand(
    "browse",
    "Explore threads, frames, values and the heap, in the terminal.",
    *(argument for argument in TARGET_ARGUMENTS if argument not in (DEBUGGER, VERBOSE)),
    Argument("--source", "the folder that GHC ran in, if it is not here or above the program", "path", "DIR"),
    details="A running process is copied once, and goes on.",
)
COMMAND.arguments = COMMAND.arguments[:-1]  # It has no --json.


def main(argv: list[str]) -> int:
    options = COMMAND.parse(with_options(argv, COMMAND.arguments))
    if bool(options.core) == (options.pid is not None):
        raise InspectError("say what to browse, with either --core FILE or --pid PID")
    if not (os.isatty(0) and os.isatty(1) and os.isatty(2)):
        raise InspectError("`browse` needs a terminal; in a script, use `ghc threads` or `ghc heap leaks`")
    if options.core:
        program = ShellSession(options).open_core(options.core)
    else:
        look = LiveProcess(options.pid, options.exe, options.sysroot).look(lambda _: None, Extent.ALL)
        program = Program(look.paused)  # All of it is read from the copy, since the process may end.
    gc.enable()
    hide_progress()
    browser = Browser(Views(program, options.source))
    browser.run()
    return browser.return_code or 0
