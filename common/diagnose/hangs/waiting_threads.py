"""The program's own threads, and what each one waits for."""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property
from typing import TYPE_CHECKING

from ...rts.io_managers import Manager
from ...rts.thread_status import Status
from ...rts.waits import VARIABLE_WAITS, Wait, Waits
from ..waiting.mentions import MAX_FIELDS
from ..waiting.resources import Resources

if TYPE_CHECKING:
    from ...cstack.foreign_calls import ForeignCall
    from ...stop import Stop
    from ..waiting.resource import Resource, WaitRole

_MAX_HANDLERS = 256


class WaitingThreads:
    def __init__(self, stop: Stop) -> None:
        self.main_id = stop.threads.main_id
        self.resources = resources = stop.shared(Resources)
        self.group_of = resources.group_of
        self.threads = dict(sorted((t.id, t) for group in resources.groups for t in group.members()))
        waits = stop.shared(Waits)
        firsts = {group.first.id: waits.of(group.first) for group in resources.groups}
        self.waits: dict[int, Wait] = {
            n: wait
            for n, thread in self.threads.items()
            if (wait := waits.of(thread, firsts[self.group_of[n]]))
        }
        self.waiters: dict[int, list[int]] = defaultdict(list)  # by variable
        for number, wait in self.waits.items():
            for variable in wait.objects if wait.kind in VARIABLE_WAITS else ():
                self.waiters[variable].append(number)
        self._resources = {n: resources.of(self.threads[n], wait) for n, wait in self.waits.items()}

    def resource(self, number: int) -> Resource | None:
        return self._resources.get(number)

    def role(self, number: int) -> WaitRole | None:
        resource = self._resources.get(number)
        return resource.role if resource else None

    def call(self, number: int) -> ForeignCall | None:
        wait = self.waits.get(number)
        return wait.call if wait else None

    def variables(self, number: int) -> tuple[int, ...]:
        wait = self.waits.get(number)
        return wait.objects if wait and wait.kind in VARIABLE_WAITS else ()

    def recorded(self, number: int) -> int | None:
        """The thread that the runtime says that it waits for."""
        wait = self.waits.get(number)
        return wait.thread.id if wait and wait.thread else None

    def waits_for_thread(self, number: int) -> bool:
        """Whether only another thread can end its wait."""
        return bool(self.variables(number)) or self.recorded(number) is not None

    @cached_property
    def managed(self) -> dict[int, Manager]:
        """The threads that a timeout or an I/O event is set to wake or interrupt, and by which manager."""
        if not self.waiters:
            return {}
        references = self.resources.references
        by_address = {thread.address: number for number, thread in self.threads.items()}
        found: dict[int, Manager] = {}
        for manager, group in sorted(self.resources.managers, key=lambda each: each[0] is Manager.IO):
            starts = [at for thread in group.members() for at in references.starts(thread, statics=False)]
            for address in references.spread(starts, set(), statics=False):
                found.update(dict.fromkeys(self.waiters.get(address, ()), manager))
                if address in by_address:
                    found[by_address[address]] = manager
        return found if self.resources.managers else dict.fromkeys(self._timed_by_sleepers(), Manager.TIMER)

    def _timed_by_sleepers(self) -> list[int]:
        """Without -threaded, `timeout` starts a sleeper. It and the thread's handler know each other."""
        roots, addresses = self.resources.references.roots, self.resources.mentions.addresses
        sleepers = {t.address: t for t in self.threads.values() if t.status is Status.SLEEPING}
        return [
            number
            for number, thread in (self.threads.items() if sleepers else ())
            for address in sleepers.keys() & addresses(roots(thread).handlers[:_MAX_HANDLERS], 2)
            if address != thread.address
            and thread.address in addresses(roots(sleepers[address]).values[:MAX_FIELDS], 2)
        ]
