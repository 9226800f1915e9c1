"""Commands that read stacks, values, threads and tables."""

from __future__ import annotations

from ..spec import INTERFACES, Argument, Command

COMMANDS = (
    Command(
        "stack",
        "inspect.stack",
        "Show a Haskell thread's stack, innermost frame first.",
        Argument("-n --frames", "show only the innermost frames; 0 for all", "count", "FRAMES"),
        Argument("-d --depth", "how deep to show values; implies --full", "count", "DEPTH"),
        Argument("--thread", "the Haskell thread with this id", "count", "ID"),
        Argument("--sp", "walk from this stack pointer", "text", "ADDRESS"),
        Argument("--full", "show what each frame holds"),
        Argument("--no-fold", "show each frame of a recursion"),
        details="By default, recursion is folded, and a stack that is still too long loses its middle.",
        aliases=("backtrace",),
    ),
    Command(
        "closure",
        "inspect.closure",
        "Show a value in Haskell syntax, without evaluating anything.",
        Argument(
            "address",
            "an address, an expression, or a name or path such as Main.config.port",
            "address",
            "ADDRESS",
        ),
        Argument("-d --depth", "how deep to follow fields; 0 for no limit", "count", "DEPTH"),
        Argument("-n --elements", "elements to show of each list or container; 0 for all", "count", "COUNT"),
        Argument("--raw", "show the header, fields and addresses"),
        *INTERFACES,
    ),
    Command(
        "threads",
        "inspect.threads",
        "List the Haskell threads: what each waits for, and its stack.",
        Argument("-n --frames", "frames to show for each thread; 0 for all", "count", "FRAMES", 5),
        Argument("-b --blocked", "only the threads that are blocked"),
        Argument("-i --id", "only this thread", "count", "ID"),
        Argument("--all", "finished threads too, and the stacks of the runtime's service threads"),
        details="Threads with the same stack are shown once. With --json every thread has an entry.",
    ),
    Command(
        "ipe",
        "inspect.ipe",
        "Show where in the source a closure, info table or instruction comes from.",
        Argument("query", "an address, a module, a binding or File.hs:LINE", "address", "QUERY"),
        Argument("--limit", "most entries to show; 0 for all", "count", "COUNT", 40),
        details="The code must have been built with -finfo-table-map.",
    ),
    Command(
        "info",
        "inspect.info",
        "Show an info table.",
        Argument("address", "an info pointer, or a closure that has one", "address", "ADDRESS"),
    ),
    Command(
        "runtime",
        "inspect.runtime",
        "Show the program's GHC version and way, and what a rebuild would add.",
        *INTERFACES,
    ),
)
