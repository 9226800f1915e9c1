"""`ghc heap dominators`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...heap.build import graph_of
from ...heap.labels import Labels
from ...heap.retention import Retention
from ...render.text import table
from .shared import limits_json, limits_text, named, percent, size

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...heap.groups import Group
    from ...program import Program
    from ...render.text import Line, Report, Span
    from ..session import Session

_LEAST_SHOWN = 0.01
_MAX_DEPTH = 200


def run(session: Session, options: Namespace) -> Report:
    return dominators_json(session.program, options.depth, options.limit, 0 if options.all else _LEAST_SHOWN)


def dominators_json(program: Program, depth: int, width: int, least: float) -> Report:
    graph, labels, retention = graph_of(program), program.shared(Labels), program.shared(Retention)

    def children_json(group: Group, depth: int) -> list[Report]:
        children = retention.children(group, width, least * retention.top.bytes).groups if depth else []
        return [
            {
                "name": (label := labels.of_group(child)).name,
                "location": label.location,
                "address": hex(graph.address(child.node)),
                "count": child.objects,
                "retained_bytes": child.bytes,
                "children": children_json(child, depth - 1),
            }
            for child in children
        ]

    return {
        "total_bytes": retention.top.bytes,
        "roots": children_json(retention.top, min(depth or _MAX_DEPTH, _MAX_DEPTH)),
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
