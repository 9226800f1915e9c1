"""Threads that keep a capability from the scheduler, and so stop a collection or every other thread."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ... import log
from ...cstack.foreign_calls import unsafe_call
from ...errors import DamageError
from ...rts.thread_status import Status
from ..verdict import Verdict
from .wording import MAX_THREADS, HangKind, sentence

if TYPE_CHECKING:
    from ...rts.threads import Thread
    from ...stop import Stop
    from .wait_graph import WaitGraph
    from .wording import Wording

# recent_activity (rts/Schedule.h). The scheduler resets it whenever it runs a thread; the timer advances it.
_ACTIVE, _MAYBE_IDLE = 0, 1
_DEFAULT_TICK_NANOSECONDS = 10_000_000
_STALLED_TICKS = 15  # threads are switched every 2


def _scheduler_is_stalled(stop: Stop) -> bool | None:
    """Whether many timer ticks have passed since any thread was started or resumed. None if unknown."""
    runtime, memory = stop.runtime, stop.memory
    activity = runtime.variable("recent_activity")
    if activity is None:
        return None
    if (state := memory.word(activity)) != _MAYBE_IDLE:
        return state != _ACTIVE
    countdown, flags = runtime.variable("idle_ticks_to_gc"), runtime.variable("RtsFlags")
    if countdown is None or flags is None:
        return None
    start = runtime.field(flags, "RTS_FLAGS.GcFlags.idleGCDelayTime") // _DEFAULT_TICK_NANOSECONDS
    left = memory.integer(countdown, 4)
    return start - left >= _STALLED_TICKS if start >= _STALLED_TICKS and left <= start else None


def _pending_sync(stop: Stop, running: list[Thread]) -> str | None:
    """What one capability has asked all the others to stop for."""
    runtime, field = stop.runtime, stop.runtime.field
    if not runtime.way.threaded:
        return None
    if (variable := runtime.variable("pending_sync")) is None:
        # The capability that asks interrupts the others, and keeps its task while it runs no Haskell.
        asked = all(field(thread.capability, "Capability.interrupt") for thread in running)
        asking = any(
            field(c, "Capability.running_task") and not field(c, "Capability.in_haskell")
            for c in runtime.capabilities
        )
        return "a garbage collection" if asked and asking else None
    if not (request := stop.memory.word(variable)):
        return None
    collections = [runtime.layout.constants[name] for name in ("SYNC_GC_SEQ", "SYNC_GC_PAR")]
    is_blank = not field(request, "PendingSync.task")  # It lies on a C stack, which a core may lack.
    is_collection = is_blank or field(request, "PendingSync.type") in collections
    return "a garbage collection" if is_collection else "a pause of all capabilities"


def _ignores_the_timer(stop: Stop, thread: Thread) -> bool:
    """The timer asks a thread to yield by zeroing its heap limit, which allocating code soon notices."""
    field, at = stop.runtime.field, thread.capability
    return bool(field(at, "Capability.context_switch")) and not field(at, "Capability.r.rHpLim")


def _doing(stop: Stop, say: Wording, thread: Thread) -> tuple[str, str, str | None]:
    """What a thread that does not yield is in, the cure, and the C function."""
    call = unsafe_call(stop, thread)
    if call and call.reenters:
        doing = f"an unsafe foreign call{say.where(thread)} that has called back into Haskell"
        return doing, "Import it as `safe`: only such a call may call back.", "callback"
    if call:
        threaded = ", and link with -threaded" * (not stop.runtime.way.threaded)
        cure = f"Import {call.function or 'the function'} as `safe` or `interruptible`{threaded}."
        spot = say.where(thread)
        made = ", made" if stop.activation(thread) else ", perhaps made"
        return f"an unsafe foreign call{call.text}{(made + spot) * bool(spot)}", cure, call.function or ""
    if stop.activation(thread) is None:
        cure = "Attach to the process, since its C stack cannot be read here."
        return "code that does not yield", cure, None
    cure = "Check that the loop ends; compiling its module with -fno-omit-yields lets it be interrupted."
    return f"a loop that does not allocate{say.where(thread)}", cure, None


def kept_capability(stop: Stop, graph: WaitGraph, say: Wording) -> Verdict | None:
    running = [thread for thread in graph.threads.values() if thread.status is Status.RUNNING]
    try:
        stalled = _scheduler_is_stalled(stop) if running else False
        request = _pending_sync(stop, running) if stalled is not False else None
        overdue = stalled is None and all(_ignores_the_timer(stop, thread) for thread in running)
    except DamageError as error:
        log.skipped("the scheduler's state", error)
        return None
    if not (request or stalled or overdue):
        return None
    running = running[:MAX_THREADS]
    doings = [_doing(stop, say, thread) for thread in running]
    doing, _, function = doings[0]
    culprit = f"{say.title(running[0])} is in {doing}"
    facts = [
        sentence(f"{say.title(thread)} holds capability {_number(stop, thread)} in {text}")
        for thread, (text, _, _) in zip(running, doings)
    ]
    inferences = []
    if stalled:
        facts.append("The runtime's timer shows that the scheduler has run no thread for many time slices.")
    else:
        inferences.append(
            "This is one instant, and a healthy program passes through it: look again to be sure."
        )
    held_up = [thread for thread in graph.threads.values() if thread.status is Status.RUNNABLE]
    if held_up:
        facts.append(sentence(f"{say.titles(held_up)} could run, but cannot be scheduled"))
    if request:
        why = "cannot start, because" if stalled else "has yet to start, apparently because"
        kind, summary = HangKind.GC_SYNC, f"{request} {why} {culprit}"
        facts.insert(0, sentence(f"{request} has been requested, and waits for every capability to stop"))
    else:
        kind = HangKind.NON_ALLOCATING_LOOP if function is None else HangKind.UNSAFE_CALL
        alone = len(stop.runtime.capabilities) == len(running) and len(graph.threads) > len(running)
        summary = "apparently " * (not stalled) + culprit + ", so no other thread can run" * alone
    return Verdict(
        kind,
        sentence(summary),
        facts,
        inferences,
        list(dict.fromkeys(cure for _, cure, _ in doings)),
        [*running, *held_up[:2]],
        [*filter(None, [function]), *say.signature(running)],
    )


def _number(stop: Stop, thread: Thread) -> int:
    return stop.runtime.field(thread.capability, "Capability.no")


def blocking_call(stop: Stop, graph: WaitGraph, say: Wording) -> Verdict | None:
    """Without -threaded, even a safe foreign call stops every thread."""
    if stop.runtime.way.threaded or len(graph.threads) < 2:
        return None
    for number, wait in graph.waits.items():
        if wait.call and not wait.call.callback:
            thread = graph.threads[number]
            made = f", made{spot}" if (spot := say.where(thread)) else ""
            summary = (
                f"{say.title(thread)} is in a foreign call{wait.call.text}{made}, "
                "and without -threaded no other thread can run until it returns"
            )
            others = [other for other in graph.threads.values() if other is not thread]
            return Verdict(
                HangKind.BLOCKING_CALL,
                sentence(summary),
                [sentence(f"this holds up {say.titles(others)}")],
                next_steps=["Link with -threaded."],
                threads=[thread],
                signature=[*filter(None, [wait.call.function]), *say.signature([thread])],
            )
    return None
