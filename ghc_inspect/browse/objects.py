"""Values, and the paths that keep them alive."""

from collections.abc import Callable, Iterator
from functools import partial

from ghc_common import log
from ghc_common.errors import InspectError
from ghc_common.program import Program
from ghc_common.render.text import Line, Report, Span, plural
from ghc_common.values.tree import Value, children, summary
lazy from ghc_common.commands.heap.paths import path_lines
lazy from ghc_common.heap.build import graph_of

from .items import Item, note
from .reports import ask, caveats

_SUMMARY_LENGTH = 160
_PATHS = 5


def value_item(program: Program, value: Value, line: Line | None = None) -> Item:
    """By default its line is its label and the start of its value."""
    address, location = value.pointer, None
    with log.skipping("where a value was allocated", InspectError):
        closure = program.closures.value_at(value.pointer)
        entry = program.ipe.lookup(closure.table.address)
        address, location = closure.address, entry.location if entry else None
    if line is None:
        label: list[Span] = [(value.label, "name"), " = "] if value.label else []
        line = [*label, summary(program, value, _SUMMARY_LENGTH)]
    has_parts = next(children(program, value), None) is not None

    def parts() -> Iterator[Item]:
        return (value_item(program, part) for part in children(program, value))

    holders = partial(holders_of, program, address) if address else None
    return Item(line, parts if has_parts else None, holders, address or None, location)


def object_item(program: Program, address: int, line: Line | None = None) -> Item:
    """An object that opens into its value, if it has a line of its own."""
    whole = value_item(program, Value(address, label=f"{address:#x}"))
    if line is None:
        return whole
    return Item(line, lambda: [whole], whole.holders, whole.address, whole.location)


def holders_of(program: Program, address: int) -> Iterator[Item]:
    report = ask(program, "heap retainers", hex(address), "-n", str(_PATHS))
    graph = graph_of(program)
    node = graph.node_at(address)
    if node >= graph.heap_end:
        yield note("It is a static closure, which is part of the program.")
    elif not report["paths"]:
        yield note("Nothing keeps it alive: it is garbage.")
    yield from path_items(program, report["paths"])
    referrers = graph.referrers(node)
    referrers = referrers[referrers != graph.root]
    if len(referrers):
        yield Item(
            f"{plural(len(referrers), 'object')} with a pointer to it",
            lambda: (object_item(program, graph.address(int(node))) for node in referrers),
        )
    yield from caveats(report)


def path_items(
    program: Program, paths: list[Report], lead: Callable[[Report], str] = lambda _: "Held"
) -> Iterator[Item]:
    for number, path in enumerate(paths):
        root = path["root"]
        yield Item(
            next(path_lines(path, lead(path))),
            partial(_step_items, program, path),
            partial(holders_of, program, int(root["thread"]["address"], 16)) if "thread" in root else None,
            location=(root.get("frame") or {}).get("location"),
            is_open=number == 0,
        )


def _step_items(program: Program, path: Report) -> Iterator[Item]:
    for step in path["steps"]:
        _, line, *notes = path_lines({**path, "steps": [step]})
        yield object_item(program, int(step["address"], 16), line)
        yield from map(Item, notes)
