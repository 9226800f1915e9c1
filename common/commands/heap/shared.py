"""What the heap commands' reports have in common."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...errors import InspectError
from ...heap.build import graph_of
from ...heap.verify import count_skipped
from ...render.text import plural
from ...rts.collector import Phase, collector_phase

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ...program import Program
    from ...render.text import Line, Report, Span

_UNITS = ("B", "kB", "MB", "GB", "TB")


def size(count: int) -> str:
    power = min(max(len(str(abs(count))) - 1, 0) // 3, len(_UNITS) - 1)
    return f"{count / 1000**power:.{1 if power else 0}f} {_UNITS[power]}"


def percent(part: int, whole: int) -> str:
    return f"{part / whole:.1%}" if whole else ""


def named(entry: Report) -> list[Span]:
    place: list[Span] = ["  ", (entry["location"], "location")] if entry["location"] else []
    return [(entry["name"], "name"), *place]


def limits_json(program: Program) -> Report:
    """What an answer leaves out."""
    graph = graph_of(program)
    caveats = list(graph.roots.caveats)
    if collector_phase(program.runtime) is Phase.COMPACTING:
        caveats.append("the compacting collector is rewriting the heap, so much of it cannot be read")
    return {"skipped": program.shared(count_skipped), "caveats": caveats}


def limits_text(report: Report) -> Iterator[Line]:
    if report["skipped"]:
        yield [
            (f"Skipped {plural(report['skipped'], 'damaged pointer')}; `heap verify` says where.", "problem")
        ]


def rest_text(shown: int, total: int, noun: str) -> Iterator[Line]:
    if total > shown:
        yield [(f"... and {plural(total - shown, f'more {noun}')}; --limit 0 shows all", "note")]


def node_named(program: Program, expression: str) -> int:
    """The node of the object at an address that the user typed."""
    address = program.address(expression)
    closure = program.closures.at(address)
    node = graph_of(program).node_at(closure.address)
    if not node:
        raise InspectError(f"nothing live points to {address:#x}: it is garbage, or an unused static closure")
    return node
