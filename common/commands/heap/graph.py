"""`ghc heap graph`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...heap.build import graph_of
from ...heap.labels import Labels
from ...heap.neighbourhood import neighbourhood
from ...render.text import printable, size
from ..outputs import write_output
from .paths import root_json
from .shared import limits_json, node_named

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...render.text import Line, Report
    from ..session import Session

COMMENT = "// "
WRAP = False


def run(session: Session, options: Namespace) -> Report:
    program = session.program
    graph, labels = graph_of(program), program.shared(Labels)
    centre = node_named(program, options.address)
    limit, poll = options.limit or graph.root, program.backend.poll_interrupt
    near = neighbourhood(graph, centre, options.depth, limit, poll, referrers=options.referrers)
    edges, roots, broken = [], [], []
    for edge in near.edges:
        holder, target = graph.holder(edge), hex(graph.destination(edge))
        if holder == graph.root:
            roots.append(
                {"name": root_json(program, graph.root_of_edge(edge), [])["description"], "to": target}
            )
            continue
        edges.append({"from": hex(graph.address(holder)), "to": target, "field": labels.field(edge)})
        broken += [] if graph.targets[edge] else [target]
    report = {
        "nodes": [
            {
                "address": hex(graph.address(node)),
                "name": labels.of_node(node).name,
                "location": labels.of_node(node).location,
                "bytes": graph.size(node),
                "omitted": near.omitted.get(node, 0),
            }
            for node in near.nodes
        ],
        "edges": edges,
        "roots": roots,
        "broken": broken,
        "output": options.output,
        **limits_json(program),
    }
    if options.output:
        write_output(options.output, "".join(f"{line}\n" for line in _dot(report)))
    return report


def _quoted(*lines: str | None) -> str:
    """Graphviz gives meaning to backslashes and to HTML's entities, even in a plain string."""
    escapes = {ord("\\"): "\\\\", ord('"'): '\\"', ord("&"): "&amp;"}
    return '"' + "\\n".join(printable(line).translate(escapes) for line in lines if line) + '"'


def _dot(report: Report) -> Iterator[str]:
    yield "digraph heap {"
    yield '  node [shape=box, fontname="monospace"];'
    for index, node in enumerate(report["nodes"]):
        place = f"{node['address']}, {size(node['bytes']) if node['bytes'] else 'static'}"
        label = _quoted(
            node["name"], node["location"], place, node["omitted"] and f"{node['omitted']:,} more not shown"
        )
        yield f'  "{node["address"]}" [label={label}{"" if index else ", style=bold"}];'
    for address in report["broken"]:
        yield f'  "{address}" [label={_quoted("no closure", address)}, color=red];'
    for index, root in enumerate(report["roots"]):
        yield f"  root{index} [label={_quoted(root['name'])}, shape=ellipse];"
        yield f'  root{index} -> "{root["to"]}";'
    for edge in report["edges"]:
        yield f'  "{edge["from"]}" -> "{edge["to"]}" [label={_quoted(edge["field"].removeprefix("field "))}];'
    yield "}"


def text(report: Report, options: Namespace) -> Iterator[Line]:
    yield from [f"Wrote {report['output']}"] if report["output"] else _dot(report)
