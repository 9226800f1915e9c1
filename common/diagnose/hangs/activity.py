"""A process in which no crowd is held up: at work, idle, or waiting for something that will not come."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from ...cstack.foreign_calls import unsafe_call
from ...rts.thread_status import Status
from ...rts.waits import WaitKind
from ...target.observations import Transaction
from ..verdict import Verdict, sentence
from ..waiting.resource import WaitRole
from ..waiting.words import at_place
from .crowds import CrowdWords
from .duties import Duty
from .history import MOSTLY
from .motion import Pace
from .wait_graph import Evidence
from .wording import MAX_THREADS, REMEDIES, HangKind, first_few

if TYPE_CHECKING:
    from ...rts.threads import Thread
    from ...stop import Stop
    from ...target.observations import History
    from .motion import Movement
    from .stalls import Stalls
    from .wait_graph import WaitGraph
    from .wording import Wording

_MIN_LOOKS = 5
_ALWAYS, _OFTEN = 0.9, 0.2  # of the looks
_WORKING_SHARE = 0.1  # of a CPU, or of the threads
_SHOWN_WORKERS = 3
_MEGABYTE = 1 << 20
_SHORTEN = "Make the transaction read fewer TVars, and do its long computations outside `atomically`."


def _examples(graph: WaitGraph, threads: list[Thread]) -> list[Thread]:
    """One blocked thread for each place, main first, and sleepers last."""
    threads = sorted(threads, key=lambda t: (t.id != graph.main_id, t.status is Status.SLEEPING))
    examples: dict[int, Thread] = {}
    for thread in threads:
        if thread.id in graph.waits and len(examples) < MAX_THREADS:
            examples.setdefault(graph.group_of[thread.id], thread)
    return list(examples.values())


def thrashing(graph: WaitGraph, history: History | None, say: Wording) -> Verdict | None:
    """A healthy heap doubles between major collections."""
    if not history or history.collecting < MOSTLY * history.looks or history.major_collections < 2:
        return None
    between, heap = history.allocated_bytes / history.major_collections, history.heap_bytes
    if between > heap / 2:
        return None
    active = [*filter(graph.is_active, graph.threads.values())][:MAX_THREADS]
    summary = (
        f"the program spends {history.collecting / history.looks:.0%} of its time in the collector, "
        f"which goes through a heap of {heap / _MEGABYTE:,.0f} MB "
        f"after every {between / _MEGABYTE:,.1f} MB allocated"
    )
    collections = f"{history.major_collections:,} major collections started in {history.seconds:.1f} s."
    return Verdict(
        HangKind.GC_THRASHING,
        sentence(summary),
        [collections, say.census()],
        ["The live data nearly fills the heap's limit (+RTS -M), or the program keeps calling performGC."],
        ["Raise the limit, or find what fills the heap with `ghc heap leaks`."],
        active,
    )


def livelock(graph: WaitGraph, history: History | None, say: Wording) -> Verdict | None:
    """A transaction that has read a TVar which has changed since runs to its end, and then starts again."""
    for number, looks in history.running.items() if history else ():
        counts, thread = Counter(looks), graph.threads.get(number)
        inside, doomed = len(looks) - counts[Transaction.NONE], counts[Transaction.INVALID]
        is_restarting = inside >= _ALWAYS * len(looks) and doomed >= _OFTEN * len(looks)
        if thread and len(looks) >= _MIN_LOOKS and is_restarting:
            place = say.place_of_transaction(thread)
            summary = (
                f"{say.title(thread)} seems to be in a livelock in STM{at_place(place)}: its transaction "
                "keeps starting again, because other threads change the TVars that it has read"
            )
            fact = (
                f"It was running in {len(looks)} looks, inside a transaction in {inside}, "
                f"and in {doomed} that transaction could no longer commit, or had started again."
            )
            return Verdict(
                HangKind.STM_LIVELOCK,
                sentence(summary),
                [fact, say.census()],
                next_steps=[_SHORTEN],
                threads=[thread],
                signature=[place.qualified or ""] if place else [],
            )
    return None


def busy(stop: Stop, graph: WaitGraph, stalls: Stalls, motion: Movement, say: Wording) -> Verdict | None:
    history, words, threads = motion.thread_history, CrowdWords(graph, say), graph.threads.values()
    active = sorted(filter(graph.is_active, threads), key=lambda thread: thread.status is not Status.RUNNING)
    moved = [*filter(motion.was_scheduled, threads)] if history else []
    is_working = history and motion.cpu_seconds() >= _WORKING_SHARE * history.seconds
    stall = min(stalls.all, key=motion.pace, default=None)
    if not (active or stall or (moved and is_working)):
        return None
    shown = active[:MAX_THREADS] or (words.threads(stall) if stall else _examples(graph, moved))
    doings = [_activity(stop, graph, say, thread) for thread in active[:MAX_THREADS]]
    steps = ["One look cannot tell progress from an endless loop: look again, and compare the stacks."]
    lead, detail = "is busy", doings[0] if doings else None
    if history:
        steps = ["If it should have finished by now, `ghc-inspect profile --pid` shows where its time goes."]
        period = f"{history.seconds:.1f} s"
        always = _ALWAYS * (history.looks - history.collecting)
        steady = next((t for t in active if len(history.running.get(t.id, ())) >= always), None)
        if history.collecting >= _ALWAYS * history.looks:
            detail = f"it was collecting garbage for all of {period}"
        elif steady:
            doing = _activity(stop, graph, say, steady)
            detail = f"{doing}, and has not blocked in {period}: a long computation or a busy loop"
        else:
            ran = {*history.running, *(thread.id for thread in moved)} & graph.threads.keys()
            lead, detail = "is busy, and making progress", f"{len(ran):,} of its threads ran in {period}"
    if not active:
        doings += [_works_between(say, thread) for thread in _examples(graph, moved)[:_SHOWN_WORKERS]]
    if stall and motion.pace(stall) is Pace.UNKNOWN:
        lead, detail = "is busy, or is held up", words.story(stall)
        steps, shown = [words.look_again(stall)], first_few([*words.threads(stall), *shown])
    elif stall:
        doings.append(f"at this moment {words.story(stall)}, but that queue is moving")
    return Verdict(
        HangKind.BUSY,
        f"The program {lead}: {detail}.",
        [*(sentence(doing) for doing in doings if doing != detail), say.census()],
        next_steps=steps,
        threads=shown,
        signature=say.signature(shown[:1]),
    )


def _works_between(say: Wording, thread: Thread) -> str:
    pauses = "sleeps" if thread.status is Status.SLEEPING else "waits"
    state = f"{say.title(thread)}{say.where(thread)} is {thread.status} at this moment"
    return f"{state}, but it ran while it was watched: it works between {pauses}"


def _activity(stop: Stop, graph: WaitGraph, say: Wording, thread: Thread) -> str:
    safe, call = graph.call(thread.id), unsafe_call(stop, thread)
    status = f"computing in a foreign call{safe.text}" if safe else thread.status
    unsafe = f", in an unsafe foreign call{call.text}" if call else ""
    return f"{say.title(thread)} is {status}{say.where(thread)}{unsafe}"


def blocked_forever(graph: WaitGraph, say: Wording) -> Verdict | None:
    """Threads wait for what no thread and no event can provide."""
    stuck, outside, known, _ = graph.liveness
    is_total = len(stuck) == len(graph.threads)
    # A server's main thread often waits for a signal, and its workers for work that it has yet to hand out.
    is_main_stuck = graph.main_id in stuck - outside
    suspects = sorted(stuck if is_total else stuck - outside)
    lost = [graph.threads[n] for n in suspects if is_total or is_main_stuck or _is_lost(graph, n)]
    if not lost:
        return None
    sizes = Counter(graph.group_of[thread.id] for thread in lost)
    examples = _examples(graph, lost)
    examples.sort(key=lambda t: (not _is_alone(graph, t), -sizes[graph.group_of[t.id]]))
    first = examples[0]
    count, resource = sizes[graph.group_of[first.id]], graph.resource(first.id)
    summary = f"{count:,} threads wait" if count > 1 else f"{say.title(first)} waits"
    if graph.variables(first.id):
        verb, what, _ = REMEDIES[graph.waits[first.id].kind]
        verb, what = ("provide", resource.words) if resource else (verb, what)
        summary += f"{say.where(first)} for {what} that no thread can still {verb}"
        summary += " (a signal handler or C code might)" * (first.id in outside)
        summary += ", unless one throws it an exception" * (first.id in known and first.id == graph.main_id)
    else:
        summary += f"{say.where(first)} {say.wait(first, graph.waits[first.id])}"
    deaths = [*map(say.death, graph.deaths[:MAX_THREADS])]
    return Verdict(
        HangKind.EXTERNAL_WAIT if first.id in outside else HangKind.BLOCKED_FOREVER,
        sentence("; ".join([summary, *deaths[:1]])),
        [*say.facts(examples), *map(sentence, deaths[1:]), say.census()],
        say.wakers(examples),
        ["Look for a thread that ended, perhaps by an exception, before it answered."],
        examples,
        say.signature(examples[:1]),
    )


def _is_lost(graph: WaitGraph, number: int) -> bool:
    """A worker with nothing to do is not, unless a thread that might have fed it has died."""
    if graph.is_idle_worker(number):
        return any(not death.was_cancelled for death in graph.deaths)
    return bool(graph.variables(number)) and not graph.resource(number)


def _is_alone(graph: WaitGraph, thread: Thread) -> bool:
    """Whether it waits for no other thread."""
    resource = graph.resource(thread.id)
    return not (resource and resource.actors) and not graph.users_for(thread.id, Evidence.REACHES)


def idle(graph: WaitGraph, motion: Movement, say: Wording) -> Verdict:
    if not graph.threads:
        summary = "The program has no Haskell threads of its own: it is starting, or in C."
        return Verdict(HangKind.IDLE, summary)
    sizes = Counter(graph.group_of.values())
    examples = _examples(graph, [graph.threads[number] for number, _ in sizes.most_common(2 * MAX_THREADS)])
    # What the program is there to wait for comes from outside.
    order = {WaitKind.FOREIGN_CALL: 0, WaitKind.IO: 1, WaitKind.DELAY: 2}
    examples.sort(key=lambda t: 2 if t.id == graph.main_id else order.get(graph.waits[t.id].kind, 3))
    crowd = max(examples, key=lambda thread: sizes[thread.id])
    waits = []
    for thread in first_few([crowd, *examples] if sizes[crowd.id] > 1 else examples)[:2]:
        count, where = sizes[thread.id], say.where(thread)
        who = f"{count:,} threads{where} wait" if count > 1 else f"{say.title(thread)}{where} waits"
        waits.append(f"{who} {say.wait(thread, graph.waits[thread.id], brief=True)}")
    steps = ["If it should be working, check what its threads are waiting for; `ghc threads` lists them all."]
    if request := next((thread for thread in examples if graph.duty(thread) is Duty.REQUEST), None):
        serving = sentence(f"{say.title(request)} is in the middle of a request")
        steps.append(f"{serving} If it is still there later, it is stuck.")
    resources = filter(None, (graph.resource(thread.id) for thread in examples))
    if not motion.os_threads and any(each.role is WaitRole.RESULT and not each.actors for each in resources):
        steps.append("This core does not say what the child process is doing; `ghc snapshot` keeps that.")
    deaths = [say.death(death) for death in graph.deaths[:MAX_THREADS] if not death.was_cancelled]
    return Verdict(
        HangKind.IDLE,
        f"The program is idle: {'; '.join(waits)}.",
        [say.census(), *say.facts(examples), *map(sentence, deaths)],
        say.wakers(examples),
        steps,
        examples,
        say.signature(examples[:1]),
    )
