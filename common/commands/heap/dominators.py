"""`ghc heap dominators`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...heap.build import graph_of
from ...heap.labels import Labels
from ...heap.retention import Retention
from ...render.text import plural, table
from .shared import limits_json, limits_text, named, percent, size

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...heap.groups import Group
    from ...program import Program
    from ...render.text import Line, Report, Span
    from ..session import Session

_LEAST_SHOWN = 0.01
_BRANCHING_DEPTH = 8
_MAX_DEPTH = 200
_LONGEST_CHAIN = 4  # of single objects, that gets a row for each
_NAMED_LINKS = 6


def run(session: Session, options: Namespace) -> Report:
    return dominators_json(session.program, options.depth, options.limit, 0 if options.all else _LEAST_SHOWN)


def dominators_json(program: Program, depth: int | None, width: int, least: float) -> Report:
    """Without a depth, a level counts only where the tree branches."""
    graph, labels, retention = graph_of(program), program.shared(Labels), program.shared(Retention)
    least *= retention.top.bytes

    def below(group: Group, levels: int, room: int) -> tuple[list[Report], Report | None]:
        children, omitted, omitted_bytes = retention.children(group, width, least)
        is_link = depth is None and len(children) == 1 and children[0].bytes > omitted_bytes
        if not room or not (levels or is_link):
            omitted_bytes += sum(child.bytes for child in children)
            children, omitted = [], omitted + len(children)
        cut = {"entries": omitted, "retained_bytes": omitted_bytes} if omitted else None
        return [entry(child, levels - (not is_link), room - 1) for child in children], cut

    def entry(group: Group, levels: int, room: int) -> Report:
        label, (children, omitted) = labels.of_group(group), below(group, levels, room)
        return {
            "name": label.name,
            "location": label.location,
            "note": labels.note(group),
            "address": hex(graph.address(group.node)),
            "count": group.objects,
            "retained_bytes": group.bytes,
            "children": children,
            "omitted": omitted,
        }

    roots, omitted = below(
        retention.top, _BRANCHING_DEPTH if depth is None else depth or _MAX_DEPTH, _MAX_DEPTH
    )
    return {"total_bytes": retention.top.bytes, "roots": roots, "omitted": omitted, **limits_json(program)}


def _rows(
    entries: list[Report], omitted: Report | None, total: int, depth: int
) -> Iterator[tuple[list[Line], int]]:
    for entry in entries:
        chain = [entry]
        while (
            len(chain[-1]["children"]) == 1 and chain[-1]["count"] == chain[-1]["children"][0]["count"] == 1
        ):
            chain.append(chain[-1]["children"][0])
        yield _row(entry, total), depth
        if len(chain) > _LONGEST_CHAIN:
            names = [link["name"] for link in chain[1:-1]]
            if len(names) > _NAMED_LINKS:
                names[_NAMED_LINKS - 2 : -1] = ["..."]
            through: list[Span] = [
                (f"through {plural(len(chain) - 2, 'more level')}: {' > '.join(names)}", "note")
            ]
            yield ["", "", "", "", through], depth + 1
            cuts = [link["omitted"] for link in chain[:-1] if link["omitted"]]
            beside = {key: sum(cut[key] for cut in cuts) for key in cuts[0]} if cuts else None
            yield from _rows(chain[-1:], beside, total, depth + 1)
        else:
            yield from _rows(entry["children"], entry["omitted"], total, depth + 1)
    if omitted:
        retained = omitted["retained_bytes"]
        more: list[Span] = [(f"... {omitted['entries']:,} more", "note")]
        yield [size(retained), percent(retained, total), "", "", more], depth


def _row(entry: Report, total: int) -> list[Line]:
    retained = entry["retained_bytes"]
    note: list[Span] = [(f"  ({entry['note']})", "note")] if entry["note"] else []
    address: list[Span] = [(entry["address"], "address")]
    return [size(retained), percent(retained, total), f"{entry['count']:,}", address, [*named(entry), *note]]


def text(report: Report, options: Namespace) -> Iterator[Line]:
    yield f"{size(report['total_bytes'])} live"
    rows = list(_rows(report["roots"], report["omitted"], report["total_bytes"], 0))
    yield from table(
        ["retained", "share", "objects", "largest", "what"],
        [row for row, _ in rows],
        range(3),
        [depth for _, depth in rows],
    )
    if not all(row[3] for row, _ in rows):
        yield [("--depth, --limit and --all show what is cut.", "note")]
    yield from limits_text(report)
