"""Sentences about threads, for verdicts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...rts.waits import Waits, at_place, listing, place, title
from ...stacks.frame_names import describe_frame
from .wait_graph import Evidence

if TYPE_CHECKING:
    from collections.abc import Iterable, Sequence

    from ...rts.threads import Thread
    from ...stop import Stop
    from .wait_graph import WaitGraph

MAX_THREADS = 8  # that get a sentence each
_SIGNATURE_FRAMES = 6
_REMEDIES = {"put_mvar": "empty", "stm": "write"}


def sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


def titles(stop: Stop, threads: Sequence[Thread]) -> str:
    return listing([title(stop, thread) for thread in threads[:MAX_THREADS]], len(threads))


def where(stop: Stop, thread: Thread) -> str:
    return at_place(place(stop, stop.backtrace(thread)))


def signature(stop: Stop, threads: Iterable[Thread]) -> list[str]:
    return sorted({_identity(stop, thread) for thread in threads})


def _identity(stop: Stop, thread: Thread) -> str:
    """What a thread waits for, in which library function and which of the user's; or its frames' layouts."""
    backtrace, wait = stop.backtrace(thread), stop.shared(Waits).of(thread)
    name = place(stop, backtrace)
    parts = [wait.kind if wait else "", (name.qualified or name.module or "") if name else ""]
    # Where a thread that runs happens to be is a matter of chance.
    frames = [backtrace.stack[n] for n in range(min(len(backtrace.stack), _SIGNATURE_FRAMES) if wait else 0)]
    for frame in frames:
        inner = describe_frame(stop, frame).name
        if inner == name:
            break
        if inner.module and inner.name:
            parts.append(inner.module)
        elif not name:
            parts.append(f"{frame.table.type.name}:{frame.table.layout:x}")
    return " ".join(dict.fromkeys(filter(None, parts)))


def waiting(stop: Stop, graph: WaitGraph, thread: Thread) -> str:
    spot = where(stop, thread)
    return sentence(
        f"{title(stop, thread)}{f',{spot},' * bool(spot)} waits {graph.waits[thread.id].description}"
    )


def remedy(graph: WaitGraph, thread: Thread) -> str:
    """What would end a wait for a variable: "fill the MVar that ..." without its end."""
    kind = graph.waits[thread.id].kind
    return f"{_REMEDIES.get(kind, 'fill')} {'a TVar' if kind == 'stm' else 'the MVar'}"


def who_could_wake(stop: Stop, graph: WaitGraph, thread: Thread) -> str:
    """For a thread that waits for a variable."""
    name, variables = title(stop, thread), graph.variables(thread.id)
    if holders := [n for variable in variables for n in graph.users(variable, Evidence.HOLDS)]:
        holder = "that thread itself" if holders[0] == thread.id else title(stop, graph.threads[holders[0]])
        return sentence(
            f"the MVar that {name} waits for seems to be held by {holder}, "
            "which has a handler that would fill it, as withMVar, modifyMVar and bracket do"
        )
    if service := graph.managed.get(thread.id):
        return sentence(
            f"{'a timer' if service == 'timer_manager' else 'an I/O event'} is set to wake {name}"
        )
    need = f"{remedy(graph, thread)} that {name} waits for"
    numbers = dict.fromkeys(n for variable in variables for n in graph.users(variable, Evidence.REACHES))
    others = titles(stop, [graph.threads[number] for number in numbers if number != thread.id])
    outside = thread.id in graph.stuck and graph.has_outside_waker(thread.id)
    if others and graph.references.complete and not outside:
        return sentence(f"only {others} could {need}")
    if others:
        return sentence(f"{others} could {need}{', as might C code or a signal handler' * outside}")
    if thread.id not in graph.stuck:
        return sentence(f"no thread was found that could {need}, but not all of the heap was searched")
    return sentence(
        f"no other thread could {need}"
        + "; only C code or a signal handler might, through a stable pointer" * outside
    )
