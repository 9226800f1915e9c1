"""`ghc heap retainers`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...errors import InspectError
from ...heap.build import graph_of
from ...heap.retainers import paths_to_many, paths_to_object
from ...heap.targets import nodes_named
from ...query import is_surely_address
from .paths import path_json, path_lines
from .shared import limits_json, limits_text, node_named

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...program import Program
    from ...render.text import Line, Report
    from ..session import Session


def run(session: Session, options: Namespace) -> Report:
    program, target = session.program, options.target
    nodes = nodes_named(program, target)
    if nodes is not None:
        paths, count = paths_to_many(program, nodes, options.limit), len(nodes)
    else:
        paths = paths_to_object(graph_of(program), _node(program, target), options.limit)
        count = min(len(paths), 1)
    return {
        "target": target,
        "matches": count,
        "paths": [path_json(program, path) for path in paths],
        **limits_json(program),
    }


def _node(program: Program, target: str) -> int:
    target = target.removeprefix("CAF ")
    try:
        program.address(target)
    except InspectError:
        if is_surely_address(target) or not target.rpartition(".")[2][:1].isupper():
            raise
        raise InspectError(
            f"the heap has no constructor {target}; `heap census` lists those it has"
        ) from None
    return node_named(program, target)


def share_lead(path: Report) -> str:
    objects, size = (
        f"about {share:.0%}" if share >= 0.01 else "under 1%"
        for share in (path["share"], path["bytes_share"])
    )
    differ = abs(path["share"] - path["bytes_share"]) >= 0.05
    return f"{objects.capitalize()}{f', with {size} of the bytes,' * differ} are held"


def text(report: Report, options: Namespace) -> Iterator[Line]:
    if not report["paths"]:
        yield f"Nothing keeps {report['target']} alive: it is garbage."
    elif report["matches"] > 1:
        yield f"{report['matches']:,} live objects match {report['target']}."
    for number, path in enumerate(report["paths"]):
        if number or report["matches"] > 1:
            yield ""
        yield from path_lines(path, share_lead(path) if report["matches"] > 1 else "Held")
    yield from limits_text(report)
