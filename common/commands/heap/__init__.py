"""Commands over the whole heap."""

from __future__ import annotations

from ..spec import INTERFACES, Argument, Command

_GROUPINGS = ("constructor", "type", "site", "module", "cost-centre")


def _limit(what: str, default: int) -> Argument:
    return Argument("-n --limit", f"{what} to show; 0 for all", "count", "N", default)


COMMANDS = (
    Command(
        "heap leaks",
        "heap.leaks",
        "Name the suspects of a leak: how much, of what, who holds it, and which line made it.",
        Argument(
            "earlier", "a core of the same program, to rank by growth", "path", "EARLIER-CORE", optional=True
        ),
        _limit("suspects", 5),
        details="It first accounts for all of the process's memory. Source lines need -finfo-table-map.",
    ),
    Command(
        "heap census",
        "heap.census",
        "Count the live objects.",
        Argument("--by", "how to group them", "text", default="constructor", choices=_GROUPINGS),
        _limit("rows", 20),
        details="Live means reachable. Sites need -finfo-table-map, and cost centres -prof.",
    ),
    Command(
        "heap find",
        "heap.find",
        "List the live values of a constructor or type.",
        Argument("target", "a constructor or a type", "text", "TARGET"),
        Argument("--where", "only those that match, as in 'hits > 7 && role == \"staff\"'", "text", "EXPR"),
        Argument("--select", "show only this part of each, such as user.name", "text", "PATH"),
        _limit("values", 20),
        *INTERFACES,
        details="An expression has == /= < <= > >= contains && || not, and parentheses.\n"
        "A value whose field is still a thunk does not match, and is counted apart.",
    ),
    Command(
        "heap retainers",
        "heap.retainers",
        "Show what keeps an object alive: shortest paths to it from a root.",
        Argument("target", "an address, FILE.hs:LINE, or any name in the census", "address", "TARGET"),
        _limit("paths", 3),
        *INTERFACES,
    ),
    Command(
        "heap dominators",
        "heap.dominators",
        "Show what retains the most, as a tree.",
        Argument("-d --depth", "levels to show; 0 for all (default: 8 that branch)", "count", "DEPTH"),
        _limit("branches of each entry", 5),
        Argument("--all", "branches that retain less than 1% of the heap too"),
        *INTERFACES,
        details="An object retains what would become garbage without it.",
    ),
    Command(
        "heap verify",
        "heap.verify",
        "Check the live heap for damage.",
        _limit("problems", 20),
        details="Finds invalid headers, wrong tags, dangling pointers, and old-to-young pointers that the\n"
        "collector has no record of. Fails, with status 1, if there are any.",
    ),
    Command(
        "heap fragmentation",
        "heap.fragmentation",
        "Show how megablocks, blocks and pinned blocks are used.",
        _limit("groups of pinned objects", 10),
    ),
    Command(
        "heap diff",
        "heap.diff",
        "Show what has grown since an earlier core.",
        Argument("earlier", "a core of the same program", "path", "EARLIER-CORE"),
        Argument("--by", "how to group objects", "text", default="site", choices=_GROUPINGS),
        _limit("rows", 20),
    ),
    Command("heap thunks", "heap.thunks", "Show where thunks have built up.", _limit("rows", 20)),
    Command(
        "heap duplicates",
        "heap.duplicates",
        "Find Strings and byte arrays that are in the heap more than once.",
        _limit("rows", 20),
    ),
    Command(
        "heap graph",
        "heap.graph",
        "Print the objects near one, in Graphviz's DOT.",
        Argument("address", "the object", "address", "ADDR"),
        Argument("-r --referrers", "follow pointers backwards"),
        Argument("-d --depth", "pointers to follow", "count", "DEPTH", 3),
        Argument("-n --limit", "objects to show; 0 for all", "count", "N", 50),
        Argument("-o --output", "write to a file instead", "path", "FILE"),
    ),
    Command(
        "heap report",
        "heap.report",
        "Write one HTML page with the suspects, what holds them, a census and a map of the blocks.",
        Argument("-o --output", "the file to write", "path", "FILE", "heap.html"),
        Argument("--values", "also show what duplicated strings hold, and threads' whole labels"),
        details="The page works offline. By default it holds none of the program's data.",
    ),
)
