"""Threads that wait for each other, or for themselves."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...binary.closure_types import ClosureType
from ...rts.io_managers import Manager
from ...rts.waits import WaitKind, Waits
from ...stacks.frame_names import describe_frame
from ..verdict import Verdict, sentence
from ..waiting.libraries import MVAR_LOCK
from ..waiting.resources import CALLBACK, THROW_TO, THUNK
from ..waiting.words import at_place, listing
from .crowds import CrowdWords
from .wait_graph import Evidence
from .wording import MAX_THREADS, HangKind

if TYPE_CHECKING:
    from ...binary.names import Name
    from ...rts.threads import Thread
    from ...stop import Stop
    from ..waiting.resource import Resource
    from .motion import Movement
    from .stalls import Stalls
    from .wait_graph import WaitGraph
    from .wording import Wording

_MAX_LOOP_FRAMES = 4096
_MAX_LOOP_STEPS = 12
_ADVICE = {
    WaitKind.TAKE_MVAR: "Take MVars in the same order everywhere, or keep the state in one MVar or in STM.",
    WaitKind.STM: "Check which transaction is meant to go first: each retries until another has committed.",
}
_NAME_THUNKS = "Build with GHC 9.10 or later, -finfo-table-map and -forig-thunk-info to see which thunks."
_QUICKLY_SEARCHED = 1000  # threads


def held_in_cycle(
    stop: Stop, graph: WaitGraph, stalls: Stalls, motion: Movement, say: Wording
) -> Verdict | None:
    """Each thread of a cycle has what the one before it waits for, and no other thread has."""
    found = [stall for stall in stalls.all if stall.cycle]
    if not found:
        return None
    stall, words = max(found, key=lambda each: len(stalls.behind(each))), CrowdWords(graph, say)
    others = (cycle for cycle in stalls.cycles.values() if cycle != stall.cycle)
    cycles = [_rotated(cycle) for cycle in (stall.cycle, *others)]
    cycle, first = cycles[0], cycles[0][0]
    behind = _held_up(say, stalls.behind(stall), cycle)
    if len(cycle) == 1 and graph.waits[first.id].kind is WaitKind.BLACK_HOLE:
        return _thunk_loop(stop, graph, say, first, behind)
    resources = [resource for thread in cycle if (resource := graph.resource(thread.id))]
    is_sure = all(resource.is_certain for resource in resources) and (
        not any(resource.holds for resource in resources)
        or bool(motion.history and not any(map(motion.has_run, cycle)))
        or (
            len(graph.threads) <= _QUICKLY_SEARCHED
            and first.id in graph.liveness.stuck - graph.liveness.known
        )
    )
    crowd = stall._replace(waiters=[thread for thread in stall.waiters if thread not in cycle])
    is_named = len(crowd.waiters) > 1 and resources[0].key == stall.resource.key
    summary = _closed_cycle(say, cycle, resources[0], is_sure=is_sure, is_named=is_named)
    if len(crowd.waiters) > 1:
        summary = f"{words.subject(stall)} for {stall.resource.words}, behind a deadlock: {summary}"
    verdict = _cycle_verdict(graph, say, cycles, HangKind.DEADLOCK, summary, behind)
    kinds = {resource.kind for resource in resources} - {MVAR_LOCK, THUNK, THROW_TO, CALLBACK}
    return verdict._replace(
        threads=[*verdict.threads, *([words.example(crowd)] if crowd.waiters else [])],
        next_steps=_advice(graph, cycle, resources),
        signature=[*verdict.signature, *sorted({kind.name for kind in kinds})],
    )


def _closed_cycle(
    say: Wording, cycle: list[Thread], resource: Resource, *, is_sure: bool, is_named: bool
) -> str:
    """`resource` is the first thread's, and may have been named already."""
    first, what = cycle[0], "it" if is_named else resource.words
    if len(cycle) > 1:
        waiting = f"the first{say.where(first)}{say.call(first)} for {resource.words}"
        return f"{_in_a_cycle(say, cycle, is_sure)}, {waiting}"
    if len(resource.actors) > 1:
        return (
            f"all {len(resource.actors):,} holders of {what} {'are' if is_sure else 'seem to be'} waiting, "
            f"and {say.title(first)}{say.where(first)} wants it a second time"
        )
    state = f"{say.title(first)} {'is' if is_sure else 'seems to be'} deadlocked"
    return f"{state}: it waits{say.where(first)}{say.call(first)} for {what}, which it has itself taken"


def _in_a_cycle(say: Wording, cycle: list[Thread], is_sure: bool) -> str:
    verb = "are" if is_sure else "seem to be"
    return f"{say.titles(cycle)} {verb} deadlocked: they wait for each other in a cycle"


def _advice(graph: WaitGraph, cycle: list[Thread], resources: list[Resource]) -> list[str]:
    if specific := [
        each.kind.advice for each in resources if each.kind is not MVAR_LOCK and each.kind.advice
    ]:
        return specific[-1:]
    if len(cycle) == 1:
        return ["An MVar is not re-entrant: pass its contents inwards."]
    kinds = {graph.waits[thread.id].kind for thread in cycle}
    return [text for wait, text in _ADVICE.items() if wait in kinds][-1:]


def ends_in_variable(graph: WaitGraph, stalls: Stalls) -> bool:
    """Whether the longest queue is of one thread, behind another whose wait might be for it in turn."""
    root = stalls.all[0].root if stalls.all and len(stalls.all[0].waiters) == 1 else None
    return bool(root and graph.variables(root.id) and not graph.resource(root.id))


def unbreakable_cycle(graph: WaitGraph, say: Wording) -> Verdict | None:
    """A cycle of variables with no known holders, which no other thread could break."""
    stuck, outside, known, _ = graph.liveness
    suspects = {n for n in stuck if not graph.is_idle_worker(n) or graph.main_id in stuck - outside}
    # The weaker the evidence, the surer it must be that nothing else can wake the threads.
    cycles = _cycles(graph, Evidence.NEAR, suspects) or _cycles(graph, Evidence.REACHES, suspects - outside)
    if not cycles:
        return None
    summary = _in_a_cycle(say, cycles[0], known.isdisjoint(thread.id for thread in cycles[0]))
    members = [thread for cycle in cycles for thread in cycle]
    behind = _held_up(say, [graph.threads[number] for number in sorted(stuck - outside)], members)
    if killable := [thread for thread in cycles[0] if thread.id in known]:
        behind.append(f"Another thread could still throw an exception to {say.titles(killable)}.")
    return _cycle_verdict(graph, say, cycles, HangKind.DEADLOCK, summary, behind)


def mutual_wait(graph: WaitGraph, say: Wording) -> Verdict | None:
    """A cycle that another thread might break. Locks look like this, and so do idle mailboxes."""
    plain = {n for n in graph.waits if graph.waits_for_thread(n) and not graph.is_idle_worker(n)}
    # Which threads a timer will wake is slow to find, and matters only if there is a cycle.
    cycles = _cycles(graph, Evidence.NEAR, plain) and _cycles(
        graph, Evidence.NEAR, plain - graph.managed.keys()
    )
    if not cycles:
        return None
    summary = f"{say.titles(cycles[0])} each wait for something that the next one refers to; "
    summary += "they are stuck unless another thread wakes one of them"
    return _cycle_verdict(graph, say, cycles, HangKind.MUTUAL_WAIT, summary, [])


def _cycles(graph: WaitGraph, evidence: Evidence, among: set[int]) -> list[list[Thread]]:
    # Main tends to refer to everything, and to be waiting merely for the others to finish.
    cycles = graph.cycles(evidence, among - {graph.main_id}) or graph.cycles(evidence, among)
    return [_rotated([graph.threads[number] for number in cycle]) for cycle in cycles if len(cycle) > 1]


def _rotated(cycle: list[Thread]) -> list[Thread]:
    start = cycle.index(min(cycle, key=lambda thread: thread.id))
    return cycle[start:] + cycle[:start]


def _cycle_verdict(
    graph: WaitGraph,
    say: Wording,
    cycles: list[list[Thread]],
    kind: HangKind,
    summary: str,
    behind: list[str],
) -> Verdict:
    shown = cycles[0][:MAX_THREADS]
    inferences = say.wakers(shown)
    inferences += [
        sentence(f"a timer is set to interrupt {say.title(thread)}, as `timeout` does")
        for thread in shown
        if graph.managed.get(thread.id) is Manager.TIMER
    ]
    if others := [thread for other in cycles[1:] for thread in other]:
        inferences.append(sentence(f"there are more such cycles, of {say.titles(others)}"))
    if kind is HangKind.MUTUAL_WAIT and not graph.liveness.settled:
        inferences.append("Not all of the heap could be read, so other threads may refer to these too.")
    inferences += behind
    advice = _advice(graph, cycles[0], [])
    return Verdict(kind, sentence(summary), say.facts(shown), inferences, advice, shown, say.signature(shown))


def _held_up(say: Wording, threads: list[Thread], culprits: list[Thread]) -> list[str]:
    inside = {thread.id for thread in culprits}
    behind = [thread for thread in threads if thread.id not in inside]
    return [sentence(f"{say.titles(behind)} cannot go on either")] if behind else []


def _thunk_loop(stop: Stop, graph: WaitGraph, say: Wording, thread: Thread, behind: list[str]) -> Verdict:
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
        advice.append(_NAME_THUNKS)
    return Verdict(
        HangKind.THUNK_LOOP,
        sentence(f"{say.title(thread)} is blocked on {subject}, which depends on itself{through}"),
        facts,
        ["The runtime throws <<loop>> only when a major collection finds the thread unreachable.", *behind],
        advice,
        [thread],
        sorted({name.qualified or "" for name in thunks}) or say.signature([thread]),
    )
