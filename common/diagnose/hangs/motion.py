"""Whether threads are getting on: by an earlier look or, in one stop, by the runtime's timer."""

from __future__ import annotations

from enum import IntEnum, auto
from functools import cached_property
from typing import TYPE_CHECKING

from ... import log
from ...errors import DamageError
from ...rts.thread_status import Status
from ...rts.waits import WaitKind, Waits, observed
from ..waiting.resource import WaitRole

if TYPE_CHECKING:
    from ...discovery.runtime import Runtime
    from ...rts.threads import Thread
    from ...stop import Stop
    from .stalls import Stall
    from .wait_graph import WaitGraph

# recent_activity (rts/Schedule.h). The scheduler resets it whenever it runs a thread; the timer advances it.
_ACTIVE, _MAYBE_IDLE = 0, 1
_DEFAULT_TICK_NANOSECONDS = 10_000_000
QUIET_TICKS = 15  # threads are switched every 2
_RECENT_TICKS = 2
_SHORT_HOLD, _SHORT_SLEEP = 2.0, 10.0  # seconds left, for a sleeper that has a lock and for any other
_CROWD = 8
_CPU_NOISE = 0.015  # seconds
_OWN_STOPS = 12  # Each of our own pauses takes a thread off the CPU twice.


class Pace(IntEnum):
    """Of a stall; the worst first."""

    STILL = auto()
    APPARENTLY_STILL = auto()
    UNKNOWN = auto()
    MOVING = auto()


def idle_ticks(runtime: Runtime) -> int | None:
    """How many of the timer's ticks have passed, at least, since a thread was started or resumed."""
    activity, memory = runtime.variable("recent_activity"), runtime.memory
    if activity is None:
        return None
    if (state := memory.word(activity)) != _MAYBE_IDLE:
        return 0 if state == _ACTIVE else QUIET_TICKS
    countdown, flags = runtime.variable("idle_ticks_to_gc"), runtime.variable("RtsFlags")
    if countdown is None or flags is None:
        return None
    start = runtime.field(flags, "RTS_FLAGS.GcFlags.idleGCDelayTime") // _DEFAULT_TICK_NANOSECONDS
    left = memory.integer(countdown, 4)
    return start - left if start >= QUIET_TICKS and left <= start else None


class Movement:
    def __init__(self, stop: Stop, graph: WaitGraph) -> None:
        self._stop = stop
        self._graph = graph
        seen = stop.shared(observed)
        self.history = seen and seen.history
        # The same, if it has the threads' counters: a process that keeps collecting hides them.
        self.thread_history = self.history if self.history and self.history.threads else None
        self._processes = seen.processes if seen else {}
        self.os_threads = {n: t for process in self._processes.values() for n, t in process.threads.items()}
        self._own = seen.processes[seen.pid].threads if seen else {}
        self._paces: dict[int, Pace] = {}

    @cached_property
    def ticks(self) -> int | None:
        with log.skipping("the runtime's timer", DamageError):
            return idle_ticks(self._stop.runtime)
        return None

    @property
    def is_quiet(self) -> bool:
        return (self.ticks or 0) >= QUIET_TICKS

    def was_scheduled(self, thread: Thread) -> bool:
        """Since the first look. Nearly all code allocates, and each thread counts its own allocation."""
        earlier = self.history and self.history.threads.get(thread.id)
        return not earlier or earlier[0] != self._stop.runtime.field(thread.address, "StgTSO.alloc_limit")

    def has_run(self, thread: Thread) -> bool:
        call = self._graph.call(thread.id)
        return self.was_scheduled(thread) or bool(
            call and call.os_thread and self._os_thread_has_run(call.os_thread)
        )

    def _os_thread_has_run(self, number: int) -> bool:
        earlier, now = self.history and self.history.os_threads.get(number), self.os_threads.get(number)
        if not now or not earlier:
            return bool(now)
        has_switched = now.switches > earlier.switches + _OWN_STOPS * (number in self._own)
        return has_switched or now.cpu_seconds > earlier.cpu_seconds + _CPU_NOISE

    def cpu_seconds(self) -> float:
        """That the process has used since the first look."""
        before = self.history.os_threads if self.history else {}
        now = sum(thread.cpu_seconds for thread in self._own.values())
        return now - sum(before[number].cpu_seconds for number in self._own.keys() & before.keys())

    def pace(self, stall: Stall) -> Pace:
        if stall.cycle:
            return Pace.STILL
        if (first := stall.waiters[0].id) not in self._paces:
            judge = self._over_time if self.thread_history else self._in_one_stop
            self._paces[first] = judge(stall)
        return self._paces[first]

    def _over_time(self, stall: Stall) -> Pace:
        resource, root, graph = stall.resource, stall.root, self._graph
        waited = next((thread for thread in stall.waiters if not self.has_run(thread)), None)
        last = stall.chain[-1].resource
        peer = last.peer and self._processes[last.peer.pid]
        if peer and not peer.hang and any(map(self._os_thread_has_run, peer.threads)):
            return Pace.MOVING
        holders = resource.actors if resource.holds else ()
        is_kept = bool(holders) and not any(map(self.has_run, holders))
        if not is_kept and (not waited or self._queue_has_advanced(waited)):
            return Pace.MOVING
        if holders and not is_kept and resource.role is WaitRole.LIMIT:
            return Pace.MOVING  # Those that hold a part are working, however slowly.
        if root and graph.is_active(root):
            is_exclusive = resource.role is WaitRole.LOCK and resource.is_certain
            is_throwing = graph.waits[stall.waiters[0].id].kind is WaitKind.THROW_TO
            is_long = is_throwing or len(stall.waiters) >= _CROWD
            return Pace.STILL if is_exclusive and is_long else Pace.UNKNOWN
        if root and root.status is Status.SLEEPING and not self.has_run(root):
            left = self._stop.shared(Waits).seconds_left(root)
            if left is None:
                return Pace.APPARENTLY_STILL
            if left < (_SHORT_HOLD if last.role is WaitRole.LOCK else _SHORT_SLEEP):
                return Pace.APPARENTLY_STILL if resource.role is WaitRole.LOCK else Pace.UNKNOWN
        return Pace.UNKNOWN if self._may_be_served(stall) else Pace.STILL

    def _queue_has_advanced(self, waiter: Thread) -> bool:
        """Whether any thread that was blocked on the same MVar at the first look has run since."""
        if not self.history or waiter.status not in (Status.MVAR, Status.MVAR_READ):
            return False
        threads = self._graph.threads
        fellows = self._queues[self.history.threads[waiter.id][1]]
        return any(number not in threads or self.was_scheduled(threads[number]) for number in fellows)

    @cached_property
    def _queues(self) -> dict[int, list[int]]:
        queues: dict[int, list[int]] = {}
        for number, (_, blocker) in self.history.threads.items() if self.history else ():
            queues.setdefault(blocker, []).append(number)
        return queues

    def _may_be_served(self, stall: Stall) -> bool:
        """Where the thread that should act was not found, it may be any that is at work."""
        graph, last = self._graph, stall.chain[-1].resource
        is_unknown = last.role is WaitRole.PLAIN and not graph.deaths
        return is_unknown and any(map(graph.is_active, graph.threads.values()))

    def _in_one_stop(self, stall: Stall) -> Pace:
        root, graph, last = stall.root, self._graph, stall.chain[-1].resource
        if (root and graph.is_active(root)) or self._may_be_served(stall):
            return Pace.UNKNOWN
        is_asleep = root is not None and root.status is Status.SLEEPING
        if self.is_quiet:
            return Pace.APPARENTLY_STILL if is_asleep else Pace.STILL
        if self.ticks is None:
            return Pace.UNKNOWN if is_asleep and last.role is not WaitRole.LOCK else Pace.APPARENTLY_STILL
        crowd = [*stall.waiters, *filter(None, [root])]
        has_run = any(map(self._is_dirty, crowd))
        is_recent = is_asleep or (self.ticks < _RECENT_TICKS and has_run and not graph.deaths)
        return Pace.UNKNOWN if is_recent else Pace.APPARENTLY_STILL

    def _is_dirty(self, thread: Thread) -> bool:
        """Whether it has run since the last collection."""
        runtime = self._stop.runtime
        with log.skipping("a stack's dirty flag", DamageError):
            return bool(runtime.field(thread.stack_object, "StgStack.dirty") & 1)
        return True
