"""Threads that keep a capability from the scheduler, and so stop a collection or every other thread."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ... import log
from ...cstack.foreign_calls import is_computing, own_c_function, unsafe_call
from ...errors import DamageError
from ...rts.thread_status import Status
from ..verdict import Verdict, sentence
from .wording import MAX_THREADS, HangKind

if TYPE_CHECKING:
    from ...discovery.runtime import Runtime
    from ...rts.threads import Thread
    from ...stop import Stop
    from .motion import Movement
    from .wait_graph import WaitGraph
    from .wording import Wording

_ONE_INSTANT = "This is one instant, and a healthy program passes through it: look again to be sure."
_EXIT_WAITS = (
    "C finalizers and atexit handlers must not block, and hs_exit waits for every foreign call to return."
)


def _pending_sync(runtime: Runtime, running: list[Thread]) -> str | None:
    """What one capability has asked all the others to stop for."""
    field = runtime.field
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
    if not (request := runtime.memory.word(variable)):
        return None
    collections = [runtime.layout.constants[name] for name in ("SYNC_GC_SEQ", "SYNC_GC_PAR")]
    is_blank = not field(request, "PendingSync.task")  # It lies on a C stack, which a core may lack.
    is_collection = is_blank or field(request, "PendingSync.type") in collections
    return "a garbage collection" if is_collection else "a pause of all capabilities"


def _ignores_the_timer(runtime: Runtime, capability: int) -> bool:
    """The timer asks a thread to yield by zeroing its heap limit, which allocating code soon notices."""
    is_asked = runtime.field(capability, "Capability.context_switch")
    return bool(is_asked) and not runtime.field(capability, "Capability.r.rHpLim")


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


def kept_capability(stop: Stop, graph: WaitGraph, motion: Movement, say: Wording) -> Verdict | None:
    running = [thread for thread in graph.threads.values() if thread.status is Status.RUNNING]
    stalled = None if motion.ticks is None else motion.is_quiet
    if history := motion.thread_history:
        running = [thread for thread in running if not motion.was_scheduled(thread)]
        stalled = not history.scheduler_ran
    if not running:
        return None
    try:
        request = _pending_sync(stop.runtime, running) if stalled is not False else None
        overdue = stalled is None and all(_ignores_the_timer(stop.runtime, t.capability) for t in running)
    except DamageError as error:
        log.skipped("the scheduler's state", error)
        return None
    if not (request or stalled or overdue):
        return None
    running = running[:MAX_THREADS]
    doings = [_doing(stop, say, thread) for thread in running]
    doing, _, function = doings[0]
    culprit = f"{say.title(running[0])} is in {doing}"
    facts, inferences = [], []
    for thread, (text, _, _) in zip(running, doings):
        number = stop.runtime.field(thread.capability, "Capability.no")
        facts.append(sentence(f"{say.title(thread)} holds capability {number} in {text}"))
    outside = (graph.resources.outside.of_os_thread(stop.threads.os_thread_of(thread)) for thread in running)
    facts += [sentence(f"that call waits for {each.words}") for each in outside if each]
    if history:
        facts.append(
            f"It has not returned to the scheduler in the {history.seconds:.1f} s that it was watched."
        )
    elif stalled:
        facts.append("The runtime's timer shows that the scheduler has run no thread for many time slices.")
    else:
        inferences.append(_ONE_INSTANT)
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
        [function or "", *say.signature(running)],
    )


def blocking_call(stop: Stop, graph: WaitGraph, motion: Movement, say: Wording) -> Verdict | None:
    """Without -threaded, even a safe foreign call stops every thread."""
    if stop.runtime.way.threaded or len(graph.threads) < 2:
        return None
    calls = ((graph.threads[number], wait.call) for number, wait in graph.waits.items() if wait.call)
    thread, call = next((each for each in calls if not each[1].callback), (None, None))
    if thread is None or call is None:
        return None
    if motion.history:
        is_brief = motion.history.scheduler_ran or motion.was_scheduled(thread)
    else:
        is_brief = motion.ticks is not None and not motion.is_quiet
    if is_brief:
        return None
    made = f", made{spot}" if (spot := say.where(thread)) else ""
    summary = (
        f"{say.title(thread)} is in a foreign call{call.text}{made}, "
        "and without -threaded no other thread can run until it returns"
    )
    others = [other for other in graph.threads.values() if other is not thread]
    return Verdict(
        HangKind.BLOCKING_CALL,
        sentence(summary),
        [sentence(f"this holds up {say.titles(others)}")],
        next_steps=["Link with -threaded."],
        threads=[thread],
        signature=[call.function or "", *say.signature([thread])],
    )


def stuck_runtime(stop: Stop, graph: WaitGraph, motion: Movement, say: Wording) -> Verdict | None:
    """The runtime itself waits: as it shuts down, or in C code that it runs between threads."""
    runtime, field = stop.runtime, stop.runtime.field
    state = runtime.variable("sched_state")
    if state and stop.memory.word(state):
        kind, what = HangKind.SHUTDOWN, "the program has ended, but the runtime's shutdown has not"
        os_thread = min(stop.backend.os_threads(), default=None)
    else:
        ready = [thread for thread in graph.threads.values() if not thread.blocked]
        if motion.history:
            is_still = not (motion.history.scheduler_ran or any(map(motion.was_scheduled, ready)))
        else:
            is_still = motion.is_quiet
        if not ready or not is_still or stop.threads.executing:
            return None
        tasks = filter(None, (field(each, "Capability.running_task") for each in runtime.capabilities))
        owners = [*map(stop.threads.tasks.os_thread, tasks)] or stop.backend.os_threads()[:1]
        os_thread = max(owners, key=lambda owner: bool(own_c_function(stop, owner)), default=None)
        if is_computing(stop, os_thread) is not False:
            return None  # A long collection looks like this too.
        kind = HangKind.STALLED
        what = f"{say.titles(ready)} could run, but the runtime is not scheduling, as in a C finalizer"
    function, resource = own_c_function(stop, os_thread), graph.resources.outside.of_os_thread(os_thread)
    calling = [thread for thread in graph.threads.values() if thread.in_foreign_call][:MAX_THREADS]
    detail = f": OS thread {os_thread} is in {function}" if function else ""
    detail += f", waiting for {resource.words}" if function and resource else ""
    if calling and not function:
        detail = f": {say.title(calling[0])}{say.where(calling[0])} still {say.waits(calling[0])}"
    signature = [function or "", *say.signature(calling)]
    return Verdict(kind, sentence(what + detail), say.facts(calling), [], [_EXIT_WAITS], calling, signature)
