"""Commands about threads and breakpoints."""

from __future__ import annotations

from ..spec import Argument, Command

COMMANDS = (
    Command(
        "threads",
        "control.threads",
        "List the Haskell threads: what each waits for, and its stack.",
        Argument("-n --frames", "frames to show for each thread; 0 for all", "count", "FRAMES", 5),
        Argument("-b --blocked", "only the threads that are blocked"),
        Argument("-i --id", "only this thread", "count", "ID"),
        Argument("--all", "finished threads too, and the stacks of the runtime's service threads"),
        details="Threads with the same stack are shown once. With --json every thread has an entry.",
    ),
)
