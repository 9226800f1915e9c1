"""`ghc heap retainers`"""

from __future__ import annotations

import re
from array import array
from typing import TYPE_CHECKING

import numpy as np

from ...binary.closure_types import CONSTRUCTORS, ClosureType
from ...errors import InspectError
from ...heap.arrays import lookup, marked
from ...heap.build import graph_of
from ...heap.labels import Labels
from ...heap.retainers import Path, paths_to_kinds, paths_to_object
from ...query import is_surely_address, source_line
from ...render.text import columns, indented, plural
from ...stacks.folding import fold_both_ends
from .root_names import root_json, stack_prefix
from .shared import limits_json, limits_text, named, node_named

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...program import Program
    from ...render.text import Line, Report, Span
    from ..session import Session

_SHOWN_STEPS = 24


def run(session: Session, options: Namespace) -> Report:
    program, target = session.program, options.target
    graph = graph_of(program)
    kinds = [] if is_surely_address(target) else _kinds_named(program, target)
    if kinds:
        wanted = np.isin(np.arange(len(graph.kinds)), kinds)
        paths = paths_to_kinds(program, wanted, options.limit)
        matches = lookup(wanted, graph.kind) & graph.live
        count = int(np.count_nonzero(matches[: graph.heap_end]) or np.count_nonzero(matches))
    else:
        paths = paths_to_object(program, _node(program, target), options.limit)
        count = min(len(paths), 1)
    return {
        "target": target,
        "matches": count,
        "paths": [_path_json(program, path) for path in paths],
        **limits_json(program),
    }


def _kinds_named(program: Program, target: str) -> list[int]:
    graph, labels = graph_of(program), program.shared(Labels)
    if source_line(target):
        if not len(program.ipe):
            raise InspectError(
                "this program has no provenance; build it with -finfo-table-map, or name a constructor"
            )
        entries = program.ipe.search(target)
        exact = [entry for entry in entries if (entry.location or "").endswith(target)]
        infos = {entry.info for entry in exact or entries}
        present = marked(graph.kind[: graph.heap_end], len(graph.kinds)) | graph.live_static_kinds
        found = np.flatnonzero(present & np.isin(graph.kinds.info, np.array([*infos], np.uint64)))
        if not len(found):
            raise InspectError(f"nothing in the heap was allocated at {target}; see `heap census --by site`")
        return list(found.tolist())
    spellings = {target, target.removeprefix("(").removesuffix(")")}
    constructors = graph.kinds.among(CONSTRUCTORS)

    def names(kind: int) -> set[str]:
        table, name = graph.kinds.table(kind), labels.constructor(kind)
        module = labels.of_kind(kind).module if not constructors[kind] else None
        if constructors[kind] and name != table.type.name:
            return {name, program.tables.constructor(table).name, table.type.name}
        return {name, labels.of_kind(kind).name, labels.of_kind(kind).name.replace(f" {module}.", " ")}

    nameable = constructors | _may_name_code(target)
    nameable[0] = False
    # Static closures come last, since a large program has far more kinds of those.
    garbage = marked(graph.kind[: graph.heap_end], len(graph.kinds)) & ~graph.live_kinds
    for kinds in (
        nameable & graph.live_kinds,
        nameable & (garbage | graph.live_static_kinds) & _may_be_static(target),
    ):
        if named := [kind for kind in np.flatnonzero(kinds).tolist() if spellings & names(kind)]:
            return named
    return []


def _may_be_static(target: str) -> bool:
    """False of a variable's name, which is looked up as an address."""
    return " " in target or not re.fullmatch(r"(?:[A-Z][\w']*\.)*[a-z_][\w']*", target)


def _may_name_code(target: str) -> bool:
    return target.isupper() or target.startswith(("thunk ", "function "))


def _node(program: Program, target: str) -> int:
    try:
        program.address(target)
    except InspectError:
        if is_surely_address(target) or not target.rpartition(".")[2][:1].isupper():
            raise
        raise InspectError(
            f"the heap has no constructor {target}; `heap census` lists those it has"
        ) from None
    return node_named(program, target)


def _path_json(program: Program, path: Path) -> Report:
    graph, labels, nodes = graph_of(program), program.shared(Labels), path.nodes
    root = root_json(program, graph.root_of(int(nodes[0])), nodes.data)
    kinds = lookup(graph.kind, nodes)
    # The tables through which code refers to CAFs, and evaluated thunks, would only be noise.
    shown = ~lookup(graph.kinds.among([ClosureType.IND, ClosureType.BLACKHOLE]), kinds)
    for index in np.flatnonzero(nodes >= graph.heap_end).tolist():
        shown[index] = not labels.constructor(int(kinds[index])).startswith("SRT_")
    shown[: stack_prefix(graph, nodes.data) if root.get("frame") else 0] = False
    shown[-1] = True
    places = np.flatnonzero(shown)
    keys = np.where(nodes >= graph.heap_end, -nodes, lookup(labels.classes, kinds))[places]
    keys[-1] = 0  # The target is never folded away.
    runs = fold_both_ends(array("i", keys.astype(np.int32).tobytes()), _SHOWN_STEPS)
    steps: list[Report] = []
    for run, following in zip(runs, [*(run.start for run in runs[1:]), len(places)]):
        for place in places[run.start : run.start + run.period].tolist():
            node, label = int(nodes[place]), labels.of_node(int(nodes[place]))
            field = (
                labels.field(graph.edge_between(node, nodes[place + 1])) if place + 1 < len(nodes) else None
            )
            steps.append(
                {
                    "address": hex(graph.address(node)),
                    "name": label.name,
                    "location": label.location,
                    "field": field,
                }
            )
        if run.times > 1:
            steps[-1]["repeat"] = {"steps": run.period, "times": run.times}
        if following > run.end:
            steps[-1]["omitted_after"] = following - run.end
    cafs = nodes[lookup(graph.kinds.type, kinds) == ClosureType.IND_STATIC]
    caf = labels.of_node(int(cafs[-1])).name.removeprefix("CAF ") if len(cafs) else None
    return {"root": root, "caf": caf, "length": len(nodes), "share": path.share, "steps": steps}


def _step_rows(steps: list[Report]) -> Iterator[list[Line]]:
    for step in steps:
        repeat = step.get("repeat", {})
        times = f"{repeat['times']:,} x " if repeat.get("steps") == 1 else ""
        field: list[Span] = [(f"  ({step['field']})", "note")] if step["field"] else []
        yield [[(step["address"], "address")], [times, *named(step), *field]]
        if repeat.get("steps", 1) > 1:
            yield ["", [(f"these {repeat['steps']} steps, {repeat['times']:,} times", "note")]]
        if "omitted_after" in step:
            yield ["", [(f"... {plural(step['omitted_after'], 'more step')}", "note")]]


def text(report: Report, options: Namespace) -> Iterator[Line]:
    if not report["paths"]:
        yield f"Nothing keeps {report['target']} alive: it is garbage."
    elif report["matches"] > 1:
        yield f"{report['matches']:,} live objects match {report['target']}."
    for number, path in enumerate(report["paths"]):
        if number or report["matches"] > 1:
            yield ""
        share = path["share"] if report["matches"] > 1 else None
        how_many = (
            "Held"
            if share is None
            else f"About {share:.0%} are held"
            if share >= 0.01
            else "Under 1% are held"
        )
        location = (path["root"].get("frame") or {}).get("location")
        through: list[Span] = ["CAF ", (path["caf"], "name"), ", from "] if path["caf"] else []
        yield [
            f"{how_many} by ",
            *through,
            (path["root"]["description"], "heading"),
            "  ",
            (location or "", "location"),
        ]
        yield from indented(columns(list(_step_rows(path["steps"]))))
    yield from limits_text(report)
