"""`ghc heap dominators`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...heap.graph import Graph
from ...heap.retention import Entry, Retention
from ...render.text import table
from .shared import limits_json, limits_text, named, percent, size

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...program import Program
    from ...render.text import Line, Report, Span
    from ..session import Session

_LEAST_SHOWN = 0.01
_MAX_DEPTH = 200


def run(session: Session, options: Namespace) -> Report:
    return dominators_json(session.program, options.depth, options.limit, 0 if options.all else _LEAST_SHOWN)


def dominators_json(program: Program, depth: int, width: int, least: float) -> Report:
    graph, retention = program.shared(Graph), program.shared(Retention)

    def entry_json(entry: Entry) -> Report:
        return {
            "name": entry.label.name,
            "location": entry.label.location,
            "address": hex(graph.address(entry.node)),
            "count": entry.objects,
            "retained_bytes": entry.retained,
            "children": [entry_json(child) for child in entry.children],
        }

    return {
        "total_bytes": retention.retained_by(graph.root),
        "roots": [
            entry_json(entry) for entry in retention.tree(min(depth or _MAX_DEPTH, _MAX_DEPTH), width, least)
        ],
        **limits_json(program),
    }


def _rows(entries: list[Report], total: int, depth: int) -> Iterator[tuple[list[Line], int]]:
    for entry in entries:
        retained = entry["retained_bytes"]
        address: list[Span] = [(entry["address"], "address")]
        yield [size(retained), percent(retained, total), f"{entry['count']:,}", address, named(entry)], depth
        yield from _rows(entry["children"], total, depth + 1)


def text(report: Report, options: Namespace) -> Iterator[Line]:
    yield f"{size(report['total_bytes'])} live"
    rows = list(_rows(report["roots"], report["total_bytes"], 0))
    yield from table(
        ["retained", "share", "objects", "largest", "what"],
        [row for row, _ in rows],
        range(3),
        [depth for _, depth in rows],
    )
    yield from limits_text(report)
