"""A path through the heap, and its root: which thread and frame, which stable pointer."""

from __future__ import annotations

from array import array
from bisect import bisect_right
from typing import TYPE_CHECKING

import numpy as np

from ... import log
from ...binary.closure_types import INDIRECTIONS, ClosureType
from ...errors import DamageError
from ...heap.arrays import lookup
from ...heap.build import graph_of
from ...heap.labels import Labels
from ...heap.retainers import Path
from ...heap.roots import RootKind
from ...privacy import Privacy
from ...render.text import columns, indented, plural
from ...stacks.folding import fold_both_ends
from ...stacks.frame_names import describe_frame
from ..backtraces import StackView, stack_json, thread_json
from .shared import named

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from ...heap.graph import Graph
    from ...heap.roots import Root
    from ...program import Program
    from ...render.text import Line, Report, Span
    from ...rts.threads import Thread

_SHOWN_STEPS = 24
SHOW_ALL = Privacy(values=True)
_CELLS = {"MUT_VAR": "IORef", "MVAR": "MVar", "TVAR": "TVar"}
_WRAPPERS = (".STRef.STRef", ".MVar.MVar", ".Sync.TVar")  # which only box those
_OTHER_ROOTS = {
    RootKind.STABLE_POINTER: "stable pointer {}",
    RootKind.CAF: "the runtime's list of CAFs",
    RootKind.WEAK: "weak pointer {:#x}",
    RootKind.FINALIZER: "the finalizer of weak pointer {:#x}, whose key is dead",
    RootKind.MESSAGE: "the inbox of capability {}",
}


def stack_prefix(graph: Graph, path: Sequence[int]) -> int:
    """How many nodes at the start of a path are only the thread and the chunks of its stack."""
    count = int(len(path) > 1 and graph.type(path[0]) == ClosureType.TSO)
    while 0 < count < len(path) - 1 and graph.type(path[count]) == ClosureType.STACK:
        count += 1
    return count if count > 1 else 0


def root_json(program: Program, root: Root, path: Sequence[int], privacy: Privacy = SHOW_ALL) -> Report:
    if root.kind in _OTHER_ROOTS:
        number = {"number": root.label} if root.kind is RootKind.STABLE_POINTER else {}
        return {"kind": root.kind, "description": _OTHER_ROOTS[root.kind].format(root.label), **number}
    graph, thread = graph_of(program), program.threads.at(root.label)
    frame = None
    with log.skipping("the frame of a root", DamageError):
        if root.kind is RootKind.REGISTERS:
            frame = _frame_json(program, thread, thread.stack_object, root.place)
        elif count := stack_prefix(graph, path):
            labels = program.shared(Labels)
            if holder := labels.frame(graph.edge_between(path[count - 1], path[count])):
                frame = _frame_json(program, thread, graph.address(path[count - 1]), holder.address)
    label = privacy.label(thread.label)
    description = f"thread {thread.id}" + (f' "{label}"' if label else "") + f" ({thread.status})"
    if frame:
        description += f", frame #{frame['index']} {frame['description']}"
    if root.kind is RootKind.REGISTERS and not root.place:
        description += ", in a register"
    return {"kind": "thread", "description": description, "thread": thread_json(thread), "frame": frame}


def _frame_json(program: Program, thread: Thread, chunk: int, address: int) -> Report | None:
    """The frame around an address, numbered as `ghc stack` does; the innermost for an address above all."""
    backtrace = program.backtrace(thread)
    stack, top = backtrace.stack, stack_json(program, backtrace, StackView(frames=1))
    chunks = [program.closures.at(each).address for each in stack.objects]
    if (chunk := program.closures.at(chunk).address) not in chunks:
        return None
    first, end = [*stack.chunk_starts, len(stack)][chunks.index(chunk) :][:2]
    index = first - 1 + bisect_right([stack[n].address for n in range(first, end)], address)
    if index < 0 or (backtrace.activation and address == backtrace.activation.sp):
        return next(
            ({key: f[key] for key in ("index", "description", "location")} for f in top["frames"]), None
        )
    meaning = describe_frame(program, stack[index])
    return {
        "index": index + top["frame_count"] - len(stack),
        "description": meaning.text,
        "location": meaning.name.location,
    }


def shortest_path_json(program: Program, node: int, privacy: Privacy = SHOW_ALL) -> Report:
    return path_json(program, Path(graph_of(program).path_to(node)), privacy)


def path_json(program: Program, path: Path, privacy: Privacy = SHOW_ALL) -> Report:
    graph, labels, nodes = graph_of(program), program.shared(Labels), path.nodes
    root = root_json(program, graph.root_of(int(nodes[0])), nodes.data, privacy)
    kinds = lookup(graph.kind, nodes)
    # The tables through which code refers to CAFs, and evaluated thunks, would only be noise.
    shown = ~lookup(graph.kinds.among(INDIRECTIONS), kinds)
    for index in np.flatnonzero(nodes >= graph.heap_end).tolist():
        shown[index] = not labels.constructor(int(kinds[index])).startswith("SRT_")
    shown[: stack_prefix(graph, nodes.data) if root.get("frame") else 0] = False
    shown[-1] = True
    places = np.flatnonzero(shown)
    keys = np.where(nodes >= graph.heap_end, -nodes, lookup(labels.classes, kinds).astype(np.int32))[places]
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
    return {
        "root": root,
        "caf": caf,
        "length": len(nodes),
        "share": path.share,
        "bytes_share": path.bytes_share,
        "steps": steps,
    }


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


def holder_spans(path: Report) -> list[Span]:
    location = (path["root"].get("frame") or {}).get("location")
    through: list[Span] = ["CAF ", (path["caf"], "name"), ", from "] if path["caf"] else []
    place: list[Span] = ["  ", (location, "location")] if location else []
    return [*through, (path["root"]["description"], "heading"), *place]


def path_lines(path: Report, lead: str = "Held") -> Iterator[Line]:
    yield [f"{lead} by ", *holder_spans(path)]
    yield from indented(columns(list(_step_rows(path["steps"]))))


def route_spans(path: Report) -> list[Span]:
    """On one line, from the last CAF if there is one."""
    steps = path["steps"]
    first = max((n for n, step in enumerate(steps) if step["name"] == f"CAF {path['caf']}"), default=0)
    route: list[Span] = []
    for step in (each for each in steps[first:] if each is steps[-1] or not each["name"].endswith(_WRAPPERS)):
        field = "" if step["name"] in _CELLS or step["name"].startswith("CAF ") else step["field"] or ""
        times = f" x {step['repeat']['times']:,}" if "repeat" in step else ""
        name = _CELLS.get(step["name"], step["name"])
        route += [(name, "name"), f" ({field.removeprefix('field ')}){times}" if field else times]
        route.append(" > ... > " if "omitted_after" in step else " > ")
    return [*route[:-1], " at ", (steps[-1]["address"], "address")]
