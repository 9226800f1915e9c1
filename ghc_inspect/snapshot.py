"""`ghc-inspect snapshot --pid PID -o FILE`"""

import os
from collections.abc import Callable

from ghc_common import log
from ghc_common.commands.spec import Argument
from ghc_common.errors import InspectError
lazy from ghc_common.program import Program
lazy from ghc_common.rts.collector import require_readable_heap
lazy from ghc_common.target.backend import UndecodableError

from .arguments import ShellCommand
from .session import ShellSession
lazy from .live.core_writer import OsThreads, new_core, write_core
lazy from .live.process import Extent, LiveProcess
lazy from .live.watching import watched

COMMAND = ShellCommand(
    "snapshot",
    "Save a core of a running process, with the shortest pause.",
    Argument("--pid", "the process", "count", "PID"),
    Argument("-o --output", "the new file, which only you can read", "path", "FILE"),
    details="The program goes on as soon as its memory is copied. gdb and lldb open the core too. "
    "It also keeps, for `triage`, which threads made progress just before, and the state of pipes, sockets "
    "and child processes.",
)


def _require_readable(program: Callable[[], Program]) -> None:
    """A core of a runtime that cannot be read at all is still of use to a debugger."""
    with log.skipping("the state of the collector", UndecodableError):
        require_readable_heap(program().runtime)


def main(argv: list[str]) -> int:
    options = COMMAND.parse(argv)
    if options.pid is None or not options.output:
        raise InspectError("name a process and a file, as in `ghc-inspect snapshot --pid 1234 -o core`")
    process = LiveProcess(options.pid)
    with new_core(options.output) as core:
        process.running.seen = watched(process.running, process.binary)
        look = process.look(_require_readable, Extent.ALL)
        threads = OsThreads(look.paused.raw_registers, {}, seen=look.paused.observations())
        write_core(core, process.running.pid, process.mirror, threads)
        size = os.fstat(core.fileno()).st_blocks * 512
    report = {"output": options.output, "pid": process.pid, "bytes": size, "caveats": look.caveats}
    ShellSession().show(report, [f"Wrote {options.output}: {size / 1e6:,.1f} MB"], as_json=options.json)
    return 0
