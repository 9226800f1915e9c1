"""A process with no wait cycle: busy, idle, or waiting for something that will not come."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from ...cstack.foreign_calls import is_computing, unsafe_call
from ...rts.thread_groups import MANY_FINISHED
from ...rts.thread_status import Status
from ...rts.waits import WaitKind
from ..thread_words import listing
from ..verdict import Verdict
from .wait_graph import Evidence
from .wording import MAX_THREADS, REMEDIES, HangKind, sentence

if TYPE_CHECKING:
    from ...rts.threads import Thread
    from ...stop import Stop
    from .wait_graph import WaitGraph
    from .wording import Wording


def _census(graph: WaitGraph) -> str:
    counts = Counter(thread.status for thread in graph.threads.values())
    if graph.finished >= MANY_FINISHED:
        counts[Status.FINISHED] = graph.finished
    return f"Threads: {', '.join(f'{count:,} {status}' for status, count in counts.most_common())}."


def _examples(graph: WaitGraph, threads: list[Thread]) -> list[Thread]:
    """One blocked thread for each place, main first, and sleepers last."""
    threads = sorted(threads, key=lambda t: (t.id != graph.main_id, t.status is Status.SLEEPING))
    examples: dict[int, Thread] = {}
    for thread in threads:
        if thread.id in graph.waits and len(examples) < MAX_THREADS:
            examples.setdefault(graph.group_of[thread.id], thread)
    return list(examples.values())


def _end_of_chain(graph: WaitGraph, thread: Thread) -> list[Thread]:
    """A thread, the one that has the thunk or lock it wants, and so on."""
    chain = {thread.id: thread}
    while wait := graph.waits.get(thread.id):
        holders = graph.users_for(thread.id, Evidence.HOLDS)
        following = wait.thread.id if wait.thread else next(iter(holders), None)
        if following not in graph.threads or following in chain:
            break
        thread = chain[following] = graph.threads[following]
    return list(chain.values())


def _stuck_examples(graph: WaitGraph) -> list[Thread]:
    """Beginning with those that wait for no other thread."""
    examples = _examples(graph, [graph.threads[number] for number in sorted(graph.stuck)])
    return sorted(examples, key=lambda thread: not _is_alone(graph, thread))


def _is_alone(graph: WaitGraph, thread: Thread) -> bool:
    return graph.waits[thread.id].thread is None and not graph.users_for(thread.id, Evidence.REACHES)


def _unwakeable_wait(graph: WaitGraph, say: Wording, thread: Thread) -> str:
    name = f"{say.title(thread)} waits{say.where(thread)}"
    if not graph.variables(thread.id):
        return f"{name} {say.wait(thread, graph.waits[thread.id])}"
    verb, what, _ = REMEDIES[graph.waits[thread.id].kind]
    outside = " (a signal handler or C code might)" * graph.has_outside_waker(thread.id)
    unless = ", unless one throws it an exception" * (thread.id in graph.interruptible)
    return f"{name} for {what} that no thread can still {verb}{outside}{unless}"


def busy(stop: Stop, graph: WaitGraph, say: Wording) -> Verdict | None:
    calls = {
        number: wait.call for number, wait in graph.waits.items() if wait.call and not wait.call.callback
    }
    computing = {number for number, call in calls.items() if is_computing(stop, call.os_thread)}
    active = [thread for thread in graph.threads.values() if not thread.blocked or thread.id in computing]
    if not active:
        return None
    active.sort(key=lambda thread: thread.status is not Status.RUNNING)
    shown = active[:MAX_THREADS]
    doings = []
    for thread in shown:
        call = unsafe_call(stop, thread)
        inside = f", in an unsafe foreign call{call.text}" if call else ""
        status = f"computing in a foreign call{calls[thread.id].text}" if thread.blocked else thread.status
        doings.append(f"{say.title(thread)} is {status}{say.where(thread)}{inside}")
    unwakeable = _stuck_examples(graph)
    return Verdict(
        HangKind.BUSY,
        f"The program is busy: {doings[0]}.",
        [*map(sentence, doings[1:]), _census(graph), *say.facts(unwakeable)],
        say.wakers(unwakeable),
        ["One look cannot tell progress from an endless loop: look again, and compare the stacks."],
        shown,
        say.signature(shown[:1]),
    )


def blocked_forever(graph: WaitGraph, say: Wording) -> Verdict | None:
    """Main, or every thread, waits for what no thread and no event can provide."""
    stuck = graph.stuck
    if not stuck or (graph.main_id not in stuck and len(stuck) < len(graph.threads)):
        return None
    unwakeable = _stuck_examples(graph)
    if graph.has_outside_waker(graph.main_id or unwakeable[0].id) and len(stuck) < len(graph.threads):
        return None  # A server's main thread often waits for a signal.
    return Verdict(
        HangKind.EXTERNAL_WAIT if graph.has_outside_waker(unwakeable[0].id) else HangKind.BLOCKED_FOREVER,
        sentence(_unwakeable_wait(graph, say, unwakeable[0])),
        [*say.facts(unwakeable), _census(graph)],
        say.wakers(unwakeable),
        ["Look for a thread that ended, perhaps by an exception, before it answered."],
        unwakeable,
        say.signature(unwakeable[:1]),
    )


def idle(graph: WaitGraph, say: Wording) -> Verdict:
    if not graph.threads:
        summary = "The program has no Haskell threads of its own: it is starting, ending, or in C."
        return Verdict(HangKind.IDLE, summary)
    examples = _examples(graph, list(graph.threads.values()))
    # The longest queue behind one thread is the likeliest complaint.
    chain = max((_end_of_chain(graph, thread) for thread in examples), key=len)
    unwakeable = [thread for thread in _stuck_examples(graph) if thread.id != graph.main_id]
    calls = [thread for thread in examples if (c := graph.waits[thread.id].call) and not c.callback]
    if unwakeable:
        focus, detail = unwakeable, f", but {_unwakeable_wait(graph, say, unwakeable[0])}"
    elif len(chain) > 1 and chain[-1].id in graph.waits and not graph.variables(chain[-1].id):
        focus = chain
        detail = (
            f"; {say.titles(chain[:1])} is held up by {say.titles(chain[-1:])}, "
            f"which{say.where(chain[-1])} {say.waits(chain[-1])}"
        )
    else:
        outside = [t for t in examples if graph.waits[t.id].kind in (WaitKind.IO, WaitKind.DELAY)]
        focus = [*calls, *sorted(outside, key=lambda thread: thread.status is Status.SLEEPING)][
            :2
        ] or examples[:1]
        waits = [f"{say.title(t)}{say.where(t)} {say.waits(t)}" for t in focus]
        detail = f": {listing(waits)}"
    shown = list({thread.id: thread for thread in (*focus, *examples)}.values())[:MAX_THREADS]
    return Verdict(
        HangKind.IDLE,
        f"The program is idle{detail}.",
        [_census(graph), *say.facts(shown)],
        say.wakers(shown),
        ["If it should be working, check what its threads are waiting for; `ghc threads` lists them all."],
        shown,
        say.signature(focus[:1]),
    )
