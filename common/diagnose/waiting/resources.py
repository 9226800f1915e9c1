"""From a thread's wait to the resource behind it."""

from __future__ import annotations

from collections import Counter
from functools import cached_property
from itertools import repeat
from operator import itemgetter
from typing import TYPE_CHECKING

from ... import log
from ...errors import DamageError
from ...rts.thread_groups import group_threads
from ...rts.thread_records import ID
from ...rts.waits import VARIABLE_WAITS, WaitKind, Waits
from .holders import Holders, ThreadGroup
from .libraries import LIBRARIES, RECORDS
from .mentions import Mentions
from .references import References
from .resource import Resource, ResourceKind, WaitRole
from .waiter import Waiter

if TYPE_CHECKING:
    from collections.abc import Hashable

    from ...rts.io_managers import Manager
    from ...rts.threads import Thread
    from ...rts.waits import Wait
    from ...stop import Stop
    from .outside import Outside

_UNIFORM = 256  # If so many of a group are queued in one structure, the rest are taken to be.
_TRIED_IN_VAIN = 32  # of a group's variables, before the rest are taken to be as plain

THUNK = ResourceKind(
    "thunk", "a thunk", "Force the value before taking a lock, and do not block inside unsafePerformIO."
)
THROW_TO = ResourceKind(
    "throw_to",
    "the delivery of an exception (cancel, killThread or throwTo)",
    "throwTo waits for its target: shorten the mask, or throw from a new thread.",
)
CALLBACK = ResourceKind("callback", "a callback")
# For these the runtime records who is waited for.
_RECORDED = {
    WaitKind.BLACK_HOLE: (THUNK, WaitRole.LIMIT),
    WaitKind.THROW_TO: (THROW_TO, WaitRole.LOCK),
    WaitKind.FOREIGN_CALL: (CALLBACK, WaitRole.RESULT),
}


class Resources:
    """Use `stop.shared(Resources)`."""

    def __init__(self, stop: Stop) -> None:
        self._stop = stop
        self.groups: list[ThreadGroup] = []  # of the program's own, unfinished threads
        self.managers: list[tuple[Manager, ThreadGroup]] = []
        self.finished = 0
        for records in stop.shared(group_threads):
            group = ThreadGroup(stop.threads, records)
            if group.first.finished:
                self.finished += len(records)
            elif manager := stop.threads.managers.service(stop.backtrace(group.first).stack):
                self.managers.append((manager, group))
            else:
                self.groups.append(group)
        self.references = References(stop)
        self.mentions = Mentions(stop.closures, self.references, RECORDS)
        self.holders = Holders(self.groups, stop.shared(Waits), self.references, self.mentions)
        self._known: dict[Hashable, Resource | None] = {}
        self._failures: dict[int, int] = {}
        self._with_own_variables: dict[int, Counter[Hashable]] = {}

    @cached_property
    def group_of(self) -> dict[int, int]:
        """By thread id, that of the first thread with an equal stack."""
        found: dict[int, int] = {}
        for group in self.groups:
            found.update(zip(map(itemgetter(ID), group.records), repeat(group.first.id)))
        return found

    @cached_property
    def outside(self) -> Outside:
        from .outside import Outside

        return Outside(self._stop)

    def of(self, thread: Thread, wait: Wait) -> Resource | None:
        if wait.thread:
            kind, role = _RECORDED[wait.kind]
            return Resource(kind, role, wait.objects[0] if wait.objects else wait.thread.id, [wait.thread])
        with log.skipping("what a thread waits for", DamageError):
            if wait.kind in VARIABLE_WAITS:
                return self._of_variables(thread, wait) if wait.objects else None
            return self.outside.of(wait) if wait.kind is not WaitKind.DELAY else None
        return None

    def _of_variables(self, thread: Thread, wait: Wait) -> Resource | None:
        group = self.group_of.get(thread.id, thread.id)
        if self._failures.get(group, 0) >= _TRIED_IN_VAIN:
            return None
        key: Hashable = group, wait.objects
        if (keys := self._with_own_variables.get(group)) is not None:
            if len(keys) > 1 or keys.total() < _UNIFORM:
                handler = self.references.roots(thread).handlers[:1]
                key = group, frozenset(self.mentions.addresses(handler).difference(wait.objects))
                keys[key] += 1
            else:
                (key,) = keys
        if key not in self._known:
            waiter = Waiter(self._stop, self.mentions, self.holders, thread, wait)
            self._known[key] = self._recognise(group, waiter)
        return self._known[key]

    def _recognise(self, group: int, waiter: Waiter) -> Resource | None:
        for kind, recognise, own_variable in LIBRARIES:
            if found := recognise(kind, waiter):
                self._failures.pop(group, None)
                if own_variable:
                    self._with_own_variables.setdefault(group, Counter())
                return found
        self._failures[group] = self._failures.get(group, 0) + 1
        return None
