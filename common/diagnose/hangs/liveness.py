"""Which blocked threads could still be woken: those whose variables a thread that can run could get to."""

from __future__ import annotations

from collections import defaultdict, deque
from typing import TYPE_CHECKING, NamedTuple

from ... import log
from ...errors import DamageError, InspectError
from ...rts.stable_pointers import stable_closures
from ..waiting.resource import WaitRole

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from ...rts.threads import Thread
    from ...stop import Stop
    from .waiting_threads import WaitingThreads

_FIRST_BATCH = 64  # threads whose stacks are searched before the others are read


class Liveness(NamedTuple):
    stuck: set[int]  # no thread, timer or I/O event could wake these
    woken_outside: set[int]  # of those, the ones that C code or a signal handler might, by a stable pointer
    known: set[int]  # and the ones whose ThreadId a thread that can run has
    settled: bool  # false if the heap could not be searched, so that no thread is said to be stuck


def find_liveness(stop: Stop, waiting: WaitingThreads) -> Liveness:
    stable = None
    with log.skipping("the stable pointers", DamageError):
        stable = stable_closures(stop.runtime)
    outside = None if stable is None else [*stable.values()]
    references = waiting.resources.references
    seen: set[int] = set()
    references.renew()
    search = _Waking(waiting, lambda starts: references.spread(starts, seen), references.starts)
    found = search.run([], outside)
    if stop.threads.problems:
        log.skipped("which threads can be woken", "one that is missing might wake any")
    elif found.stuck and references.exhausted:
        with log.skipping("the search of the whole heap", InspectError):
            return _in_whole_heap(stop, waiting, outside)
    elif not found.stuck or references.intact:
        return found
    return Liveness(set(), set(), set(), settled=False)


def _in_whole_heap(stop: Stop, waiting: WaitingThreads, outside: list[int] | None) -> Liveness:
    from .whole_heap import WholeHeap

    def starts(thread: Thread) -> list[int]:
        is_stale = stop.threads.is_executing(thread)
        return waiting.resources.references.starts(thread) if is_stale else [thread.stack_object]

    managers = [at for _, group in waiting.resources.managers for t in group.members() for at in starts(t)]
    stacks = [at for thread in waiting.threads.values() for at in starts(thread)]
    sources = [*managers, *(outside or ()), *stacks]
    heap = WholeHeap(stop, sources, [*waiting.waiters, *(t.address for t in waiting.threads.values())])
    if not heap.intact:
        raise InspectError("parts of it cannot be read")
    log.found("the threads that can still be woken", "by a search of the whole heap")
    return _Waking(waiting, heap.spread, starts).run(managers, outside)


class _Waking:
    def __init__(
        self,
        waiting: WaitingThreads,
        spread: Callable[[list[int]], Iterable[int]],
        starts: Callable[[Thread], list[int]],
    ) -> None:
        self._waiting, self._spread, self._starts = waiting, spread, starts
        self._by_address = {thread.address: number for number, thread in waiting.threads.items()}
        self._dependents: dict[int, list[int]] = defaultdict(list)
        self._asked = set()  # The search ends when all of these are woken.
        self._active = []
        for number in waiting.threads:
            resource = waiting.resource(number)
            if resource and resource.is_certain and len(resource.actors) < _FIRST_BATCH:
                for actor in resource.actors:
                    self._dependents[actor.id].append(number)
            if not waiting.waits_for_thread(number):
                self._active.append(number)
            elif number == waiting.main_id or waiting.role(number) not in (WaitRole.INPUT, WaitRole.RESULT):
                self._asked.add(number)
        self._woken: set[int] = set()
        self._known: set[int] = set()

    def run(self, managers: list[int], outside: list[int] | None) -> Liveness:
        waiting = self._waiting
        # One of each group first, since equal stacks mostly lead to the same things.
        self._active.sort(key=lambda number: waiting.group_of[number] != number)
        timed = [n for address in self._spread(managers) for n in self._woken_by(address, interrupts=True)]
        self._wake([*self._active, *(waiting.managed if self._asked else ()), *timed], [])
        if not self._asked:
            return Liveness(set(), set(), set(), settled=True)
        stuck = waiting.threads.keys() - self._woken
        known = stuck & self._known
        self._wake([], outside or [])
        return Liveness(stuck, stuck if outside is None else stuck & self._woken, known, settled=True)

    def _woken_by(self, address: int, interrupts: bool = False) -> list[int]:
        if (number := self._by_address.get(address)) is not None:
            self._known.add(number)
            return [number] * interrupts
        return self._waiting.waiters.get(address, [])

    def _wake(self, numbers: list[int], starts: list[int]) -> None:
        """Add the threads that these threads and closures could wake, directly or in turn."""
        unsearched: deque[int] = deque()
        self._mark(numbers, unsearched)
        batch = _FIRST_BATCH
        while self._asked and (unsearched or starts):
            for _ in range(min(batch, len(unsearched))):
                starts += self._starts(self._waiting.threads[unsearched.popleft()])
            for address in self._spread(starts):
                if woken := self._woken_by(address):
                    self._mark(woken, unsearched)
                    if not self._asked:
                        return
            starts, batch = [], len(self._waiting.threads)

    def _mark(self, numbers: list[int], unsearched: deque[int]) -> None:
        pending = deque(numbers)
        while pending:
            if (number := pending.popleft()) not in self._woken and number in self._waiting.threads:
                self._woken.add(number)
                self._asked.discard(number)
                unsearched.append(number)
                pending += self._dependents.get(number, ())
