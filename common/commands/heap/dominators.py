"""`ghc heap dominators`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...binary.closure_types import CONSTRUCTORS
from ...heap.build import graph_of
from ...heap.labels import Labels
from ...heap.retention import Retention
from ...render.text import percent, plural, size, table
from .shared import limits_json, limits_text, named

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...heap.groups import Group
    from ...render.text import Line, Report, Span
    from ..session import Session

_LEAST_SHOWN = 0.01
_LEAST_FOLLOWED = 0.1  # of the heap: a chain that retains less is cut like a branch
_BRANCHING_DEPTH = 8
_MAX_DEPTH = 200
_LONGEST_CHAIN = 4  # of only children, about equal in number, that gets a row for each
_NAMED_LINKS = 5
_SAMPLED_HEADS = 16


def run(session: Session, options: Namespace) -> Report:
    """Without a depth, a level counts only where the tree branches."""
    program, depth = session.program, options.depth
    graph, labels, retention = graph_of(program), program.shared(Labels), program.shared(Retention)
    least = 0 if options.all else _LEAST_SHOWN * retention.top.bytes

    def below(group: Group, levels: int, room: int) -> tuple[list[Report], Report | None]:
        children, omitted, omitted_bytes = retention.children(group, options.limit, least)
        is_link = depth is None and len(children) == 1 and children[0].bytes > 4 * omitted_bytes
        is_link &= group.bytes >= _LEAST_FOLLOWED * retention.top.bytes
        if not room or not (levels or is_link):
            omitted_bytes += sum(child.bytes for child in children)
            children, omitted = [], omitted + len(children)
        cut = {"entries": omitted, "retained_bytes": omitted_bytes} if omitted else None
        return [entry(child, levels - (not is_link), room - 1) for child in children], cut

    def field_to(node: int) -> str | None:
        holder = int(retention.dominators[node])
        if graph.type(holder) not in CONSTRUCTORS or node not in graph.successors(holder):
            return None
        name = labels.field_name(graph.edge_between(holder, node))
        return None if name is None or name.isdigit() else name

    def field(group: Group) -> str | None:
        """The record field that holds its objects, if those that are sampled agree."""
        sampled = group.heads[:: -(-len(group.heads) // _SAMPLED_HEADS)].tolist()
        names = set(map(field_to, sampled))
        return names.pop() if len(names) == 1 else None

    def entry(group: Group, levels: int, room: int) -> Report:
        label, (children, omitted) = labels.of_group(group), below(group, levels, room)
        return {
            "name": label.name,
            "location": label.location,
            "field": field(group),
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


def _rows(entries: list[Report], total: int, depth: int) -> Iterator[tuple[list[Line], int]]:
    for entry in entries:
        chain = [entry]
        while len(below := chain[-1]["children"]) == 1 and below[0]["count"] <= 2 * entry["count"]:
            chain.append(below[0])
        retained = entry["retained_bytes"]
        address: list[Span] = [(entry["address"], "address")]
        notes = ", ".join(filter(None, [entry["field"] and f"in field {entry['field']}", entry["note"]]))
        what = [*named(entry), (f"  ({notes})" if notes else "", "note"), *_cuts([entry])]
        yield [size(retained), percent(retained, total), f"{entry['count']:,}", address, what], depth
        if len(chain) > _LONGEST_CHAIN:
            names = [link["name"] for link in chain[1:-1]]
            if len(names) > _NAMED_LINKS:
                names[_NAMED_LINKS - 2 : -1] = ["..."]
            through = f"through {plural(len(chain) - 2, 'more level')}: {' > '.join(names)}"
            yield ["", "", "", "", [(through, "note"), *_cuts(chain[1:-1])]], depth + 1
        yield from _rows(chain[-1:] if len(chain) > _LONGEST_CHAIN else entry["children"], total, depth + 1)


def _cuts(entries: list[Report]) -> list[Span]:
    cuts = [entry["omitted"] for entry in entries if entry["omitted"]]
    count, retained = (sum(cut[key] for cut in cuts) for key in ("entries", "retained_bytes"))
    return [(f"  ... {count:,} more, {size(retained)}", "note")] if cuts else []


def text(report: Report, options: Namespace) -> Iterator[Line]:
    yield f"{size(report['total_bytes'])} live"
    rows = list(_rows(report["roots"], report["total_bytes"], 0))
    titles = ["retained", "share", "objects", "largest", "what"]
    yield from table(titles, [row for row, _ in rows], range(3), [depth for _, depth in rows])
    if rest := report["omitted"]:
        more = f"{plural(rest['entries'], 'more root')}, {size(rest['retained_bytes'])}"
        yield [(f"... and {more}; --depth, --limit and --all show what is cut", "note")]
    yield from limits_text(report)
