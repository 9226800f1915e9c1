"""Threads that wait for each other, or for themselves."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...binary.closure_types import ClosureType
from ...rts.io_managers import Manager
from ...rts.waits import WaitKind, Waits
from ...stacks.frame_names import describe_frame
from ..thread_words import at_place, listing
from ..verdict import Verdict
from .wait_graph import Evidence
from .wording import MAX_THREADS, HangKind, sentence

if TYPE_CHECKING:
    from collections.abc import Iterable

    from ...binary.names import Name
    from ...rts.threads import Thread
    from ...stop import Stop
    from .wait_graph import WaitGraph
    from .wording import Wording

_MAX_LOOP_FRAMES = 4096
_MAX_LOOP_STEPS = 12
_ADVICE = {
    WaitKind.TAKE_MVAR: "Take MVars in the same order everywhere, or keep the state in one MVar or in STM.",
    WaitKind.STM: "Check which transaction is meant to go first: each retries until another has committed.",
    WaitKind.BLACK_HOLE: "Force the value before taking a lock, and do not block inside unsafePerformIO.",
    WaitKind.THROW_TO: "throwTo waits for its target: shorten the mask, or throw from a new thread.",
}


def deadlock(stop: Stop, graph: WaitGraph, say: Wording) -> Verdict | None:
    """A cycle that the runtime records, one of held locks, or one that no other thread could break."""
    for evidence in Evidence:
        cycles = _cycles(graph, evidence, _suspects(graph, evidence))
        if not cycles:
            continue
        first = cycles[0][0]
        if len(cycles[0]) == 1 and graph.waits[first.id].kind is WaitKind.BLACK_HOLE:
            return _thunk_loop(stop, graph, say, first)
        may_be_killed = not graph.interruptible.isdisjoint(thread.id for thread in cycles[0])
        is_sure = evidence == Evidence.RECORDED or (first.id in graph.stuck and not may_be_killed)
        if len(cycles[0]) > 1:
            summary = f"{'are' if is_sure else 'seem to be'} deadlocked: they wait for each other in a cycle"
            return _cycle_verdict(graph, say, cycles, HangKind.DEADLOCK, summary)
        summary = f"deadlocked: it waits{say.where(first)} for an MVar that it has itself taken"
        summary = f"{'is' if is_sure else 'seems to be'} {summary}"
        verdict = _cycle_verdict(graph, say, cycles, HangKind.DEADLOCK, summary)
        return verdict._replace(next_steps=["An MVar is not re-entrant: pass its contents inwards."])
    return None


def _suspects(graph: WaitGraph, evidence: Evidence) -> Iterable[int]:
    """The weaker the evidence, the surer it must be that nothing else can wake the threads."""
    if evidence <= Evidence.HOLDS:
        return graph.waits
    if evidence == Evidence.NEAR:
        return graph.stuck
    return (n for n in graph.stuck if not graph.has_outside_waker(n) and not graph.is_behind_reader(n))


def mutual_wait(graph: WaitGraph, say: Wording) -> Verdict | None:
    """A cycle that another thread might break. Locks look like this, and so do idle mailboxes."""
    cycles = _cycles(graph, Evidence.NEAR, graph.waits.keys() - graph.managed.keys())
    summary = "each wait for something that the next one refers to; "
    summary += "they are stuck unless another thread wakes one of them"
    return _cycle_verdict(graph, say, cycles, HangKind.MUTUAL_WAIT, summary) if cycles else None


def _cycles(graph: WaitGraph, evidence: Evidence, among: Iterable[int]) -> list[list[Thread]]:
    # Main tends to refer to everything, and to be waiting merely for the others to finish.
    everyone = set(among)
    cycles = graph.cycles(evidence, everyone - {graph.main_id}) or graph.cycles(evidence, everyone)
    rotated = (cycle[cycle.index(min(cycle)) :] + cycle[: cycle.index(min(cycle))] for cycle in cycles)
    return [[graph.threads[number] for number in cycle] for cycle in rotated]


def _cycle_verdict(
    graph: WaitGraph, say: Wording, cycles: list[list[Thread]], kind: HangKind, predicate: str
) -> Verdict:
    cycle = cycles[0]
    shown = cycle[:MAX_THREADS]
    inferences = say.wakers(shown)
    inferences += [
        sentence(f"a timer is set to interrupt {say.title(thread)}, as `timeout` does")
        for thread in shown
        if graph.managed.get(thread.id) is Manager.TIMER
    ]
    if known := [thread for thread in shown if thread.id in graph.interruptible]:
        inferences.append(f"Another thread could still throw an exception to {say.titles(known)}.")
    if others := [thread for other in cycles[1:] for thread in other]:
        inferences.append(sentence(f"there are more such cycles, of {say.titles(others)}"))
    if not graph.settled:
        inferences.append("Not all of the heap was searched, so other threads may refer to these too.")
    inferences += _held_up(graph, say, [*cycle, *others])
    kinds = {graph.waits[thread.id].kind for thread in cycle}
    advice = [text for wait, text in _ADVICE.items() if wait in kinds][-1:]
    summary = sentence(f"{say.titles(cycle)} {predicate}")
    return Verdict(kind, summary, say.facts(shown), inferences, advice, shown, say.signature(shown))


def _held_up(graph: WaitGraph, say: Wording, culprits: list[Thread]) -> list[str]:
    inside = {thread.id for thread in culprits}
    behind = [
        graph.threads[number]
        for number, wait in graph.waits.items()
        if number not in inside
        and (
            (number in graph.stuck and not graph.has_outside_waker(number))
            or (wait.thread and wait.thread.id in inside)
            or not inside.isdisjoint(graph.users_for(number, Evidence.HOLDS))
        )
    ]
    return [sentence(f"{say.titles(behind)} cannot go on either")] if behind else []


def _thunk_loop(stop: Stop, graph: WaitGraph, say: Wording, thread: Thread) -> Verdict:
    wait = graph.waits[thread.id]
    backtrace, last = stop.shared(Waits).update_frame(thread, wait.objects[0])
    thunks: dict[Name, None] = {}
    code: dict[Name, None] = {}
    steps: dict[str, None] = {}
    # Outermost first, which is the order in which each came to need the next.
    for index in range(last or 0, max(0, (last or 0) - _MAX_LOOP_FRAMES), -1):
        frame = backtrace.stack[index]
        name = describe_frame(stop, frame).name
        if name.location or (name.name and name.module):
            is_thunk = frame.table.type == ClosureType.UPDATE_FRAME
            (thunks if is_thunk else code)[name] = None
            steps[f"{'the thunk' if is_thunk else 'code'}{at_place(name)}"] = None
    subject = f"the thunk{at_place(wait.thunk)}" if wait.thunk else "a thunk"
    spans = [name.location for name in thunks or code if name.location and name != wait.thunk]
    through = f", through {listing(spans)}" * bool(spans)
    facts = say.facts([thread])
    if steps:
        loop = [*steps][:_MAX_LOOP_STEPS] + ["..."] * (len(steps) > _MAX_LOOP_STEPS)
        facts.append(f"The loop runs from {', to '.join(loop)}, and back.")
    advice = ["Look for a binding that is defined in terms of itself, such as a shadowed name in a `let`."]
    if not thunks:
        advice.append(
            "Build with GHC 9.10 or later, -finfo-table-map and -forig-thunk-info to see which thunks."
        )
    return Verdict(
        HangKind.THUNK_LOOP,
        sentence(f"{say.title(thread)} is blocked on {subject}, which depends on itself{through}"),
        facts,
        [
            "The runtime throws <<loop>> only when a major collection finds the thread unreachable.",
            *_held_up(graph, say, [thread]),
        ],
        advice,
        [thread],
        sorted({name.qualified or "" for name in thunks}) or say.signature([thread]),
    )
