"""A process with no wait cycle: busy, idle, or waiting for something that will not come."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from ...cstack.foreign_calls import is_computing, unsafe_call
from ...rts.thread_groups import MANY_FINISHED
from ...rts.thread_status import Status
from ...rts.waits import listing, title
from ..verdict import Verdict
from .wait_graph import Evidence
from .wording import MAX_THREADS, remedy, sentence, signature, titles, waiting, where, who_could_wake

if TYPE_CHECKING:
    from ...rts.threads import Thread
    from ...stop import Stop
    from .wait_graph import WaitGraph


def _census(graph: WaitGraph) -> str:
    counts = Counter(thread.status for thread in graph.threads.values())
    if graph.finished >= MANY_FINISHED:
        counts[Status.FINISHED] = graph.finished
    return f"Threads: {', '.join(f'{count:,} {status}' for status, count in counts.most_common())}."


def _examples(stop: Stop, graph: WaitGraph, threads: list[Thread]) -> list[Thread]:
    """One blocked thread for each place, main first, and sleepers last."""
    threads = sorted(threads, key=lambda t: (t.id != stop.threads.main_id, t.status == "sleeping"))
    examples: dict[int, Thread] = {}
    for thread in threads:
        if thread.id in graph.waits and len(examples) < MAX_THREADS:
            examples.setdefault(graph.group_of[thread.id], thread)
    return list(examples.values())


def _end_of_chain(graph: WaitGraph, thread: Thread) -> list[Thread]:
    """A thread, the one that has the thunk or lock it wants, and so on."""
    chain = {thread.id: thread}
    while wait := graph.waits.get(thread.id):
        holders = [
            n for variable in graph.variables(thread.id) for n in graph.users(variable, Evidence.HOLDS)
        ]
        following = wait.thread.id if wait.thread else next(iter(holders), None)
        if following not in graph.threads or following in chain:
            break
        thread = chain[following] = graph.threads[following]
    return list(chain.values())


def _describe(stop: Stop, graph: WaitGraph, threads: list[Thread]) -> tuple[list[str], list[str]]:
    facts = [waiting(stop, graph, thread) for thread in threads if thread.id in graph.waits]
    return facts, [who_could_wake(stop, graph, thread) for thread in threads if graph.variables(thread.id)]


def _forsaken(stop: Stop, graph: WaitGraph) -> list[Thread]:
    """Stuck threads, beginning with those that wait for no other thread."""
    stuck = [graph.threads[number] for number in sorted(graph.stuck)]
    examples = _examples(stop, graph, stuck)
    return sorted(examples, key=lambda thread: not _is_alone(graph, thread))


def _is_alone(graph: WaitGraph, thread: Thread) -> bool:
    users = (graph.users(variable, Evidence.REACHES) for variable in graph.variables(thread.id))
    return graph.waits[thread.id].thread is None and not any(users)


def _unanswered(stop: Stop, graph: WaitGraph, thread: Thread) -> str:
    name = f"{title(stop, thread)} waits{where(stop, thread)}"
    if not graph.variables(thread.id):
        return f"{name} {graph.waits[thread.id].description}"
    verb, _, what = remedy(graph, thread).replace("the MVar", "an MVar").partition(" ")
    outside = " (a signal handler or C code might)" * graph.has_outside_waker(thread.id)
    unless = ", unless one throws it an exception" * (thread.id in graph.interruptible)
    return f"{name} for {what} that no thread can still {verb}{outside}{unless}"


def busy(stop: Stop, graph: WaitGraph) -> Verdict | None:
    calls = {
        number: wait.call for number, wait in graph.waits.items() if wait.call and not wait.call.callback
    }
    computing = {number for number, call in calls.items() if is_computing(stop, call.os_thread)}
    active = [thread for thread in graph.threads.values() if not thread.blocked or thread.id in computing]
    if not active:
        return None
    active.sort(key=lambda thread: thread.status != "running")
    shown = active[:MAX_THREADS]
    doings = []
    for thread in shown:
        call = unsafe_call(stop, thread)
        inside = f", in an unsafe foreign call{call.text}" if call else ""
        status = f"computing in a foreign call{calls[thread.id].text}" if thread.blocked else thread.status
        doings.append(f"{title(stop, thread)} is {status}{where(stop, thread)}{inside}")
    forsaken = _forsaken(stop, graph)
    facts, inferences = _describe(stop, graph, forsaken)
    return Verdict(
        "busy",
        f"The program is busy: {doings[0]}.",
        [*map(sentence, doings[1:]), _census(graph), *facts],
        inferences,
        ["One look cannot tell progress from an endless loop: look again, and compare the stacks."],
        shown,
        signature(stop, shown[:1]),
    )


def blocked_forever(stop: Stop, graph: WaitGraph) -> Verdict | None:
    """Main, or every thread, waits for what no thread and no event can provide."""
    stuck = graph.stuck
    if not stuck or (stop.threads.main_id not in stuck and len(stuck) < len(graph.threads)):
        return None
    forsaken = _forsaken(stop, graph)
    if graph.has_outside_waker(stop.threads.main_id or forsaken[0].id) and len(stuck) < len(graph.threads):
        return None  # A server's main thread often waits for a signal.
    facts, inferences = _describe(stop, graph, forsaken)
    return Verdict(
        "external-wait" if graph.has_outside_waker(forsaken[0].id) else "blocked-forever",
        sentence(_unanswered(stop, graph, forsaken[0])),
        [*facts, _census(graph)],
        inferences,
        ["Look for a thread that ended, perhaps by an exception, before it answered."],
        forsaken,
        signature(stop, forsaken[:1]),
    )


def idle(stop: Stop, graph: WaitGraph) -> Verdict:
    examples = _examples(stop, graph, list(graph.threads.values()))
    # The longest queue behind one thread is the likeliest complaint.
    chain = max((_end_of_chain(graph, thread) for thread in examples), key=len)
    forsaken = [thread for thread in _forsaken(stop, graph) if thread.id != stop.threads.main_id]
    calls = [thread for thread in examples if (c := graph.waits[thread.id].call) and not c.callback]
    if forsaken:
        focus, detail = forsaken, f", but {_unanswered(stop, graph, forsaken[0])}"
    elif len(chain) > 1 and chain[-1].id in graph.waits and not graph.variables(chain[-1].id):
        focus = chain
        detail = (
            f"; {titles(stop, chain[:1])} is held up by {titles(stop, chain[-1:])}, "
            f"which{where(stop, chain[-1])} waits {graph.waits[chain[-1].id].description}"
        )
    else:
        outside = [t for t in examples if graph.waits[t.id].kind in ("io", "delay")]
        focus = [*calls, *sorted(outside, key=lambda thread: thread.status == "sleeping")][:2] or examples[:1]
        waits = [f"{title(stop, t)}{where(stop, t)} waits {graph.waits[t.id].description}" for t in focus]
        detail = f": {listing(waits)}"
    shown = list({thread.id: thread for thread in (*focus, *examples)}.values())[:MAX_THREADS]
    facts, inferences = _describe(stop, graph, shown)
    return Verdict(
        "idle",
        f"The program is idle{detail}.",
        [_census(graph), *facts],
        inferences,
        ["If it should be working, check what its threads are waiting for; `ghc threads` lists them all."],
        shown,
        signature(stop, focus[:1]),
    )
