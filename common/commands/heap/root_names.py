"""Which thread and frame, which stable pointer: the root that a path starts from."""

from __future__ import annotations

from bisect import bisect_right
from typing import TYPE_CHECKING

from ... import log
from ...binary.closure_types import ClosureType
from ...errors import DamageError
from ...heap.build import graph_of
from ...heap.labels import Labels
from ...heap.roots import RootKind
from ...stacks.frame_names import describe_frame
from ..backtraces import StackView, stack_json, thread_json

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ...heap.graph import Graph
    from ...heap.roots import Root
    from ...program import Program
    from ...render.text import Report
    from ...rts.threads import Thread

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


def root_json(program: Program, root: Root, path: Sequence[int]) -> Report:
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
    description = (
        f"thread {thread.id}" + (f' "{thread.label}"' if thread.label else "") + f" ({thread.status})"
    )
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
