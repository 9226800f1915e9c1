"""Who waits for whom. The runtime records that for thunks and throwTo; for variables it is inferred."""

from __future__ import annotations

from collections import defaultdict
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ... import log
from ...binary.closure_types import CONSTRUCTORS, FUNCTIONS, MVARS, UNEVALUATED, ClosureType
from ...errors import DamageError
from ...rts.io_managers import Manager
from ...rts.stable_pointers import stable_closures
from ...rts.thread_groups import group_threads
from ...rts.thread_status import Status
from ...rts.waits import VARIABLE_WAITS, Mask, Wait, WaitKind, Waits, masking
from .cycles import disjoint_cycles
from .references import References

if TYPE_CHECKING:
    from collections.abc import Iterable

    from ...closure_decode import Closure
    from ...rts.threads import Thread
    from ...stop import Stop

_BUDGET, _BUDGET_PER_THREAD = 500_000, 8  # closures to read
_MAX_BACKWARD_STEPS = 2_000_000
_MAX_NEAR_VALUES = 256
_MAX_NEAR_FIELDS = 16
_CODE = (FUNCTIONS | UNEVALUATED | {ClosureType.PAP}) - {ClosureType.FUN_STATIC, ClosureType.THUNK_STATIC}
_VALUES = CONSTRUCTORS | FUNCTIONS | UNEVALUATED | {ClosureType.PAP, ClosureType.BLACKHOLE}
_TAKING = (WaitKind.TAKE_MVAR, WaitKind.READ_MVAR)


class Evidence(IntEnum):
    """Why one thread is thought to wait for another; the strongest first."""

    RECORDED = 0  # by the runtime
    HOLDS = 1  # the other is inside withMVar or modifyMVar of the MVar
    NEAR = 2  # the other's stack refers to the variable
    REACHES = 3  # the other could get to the variable


class _Liveness(NamedTuple):
    woken_inside: set[int]  # the threads that can run, or that those, a timer or an I/O event could wake
    woken: set[int]  # also through a stable pointer
    settled: bool


class WaitGraph:
    def __init__(self, stop: Stop) -> None:
        self._stop = stop
        self.main_id = stop.threads.main_id
        self.references = References(stop, _BUDGET + _BUDGET_PER_THREAD * len(stop.threads.records))
        self.group_of: dict[int, int] = {}  # equal for threads with equal stacks
        self.threads: dict[int, Thread] = {}  # the program's own, unfinished
        self._managers: list[tuple[Manager, Thread]] = []
        self.finished = 0
        for records in stop.shared(group_threads):
            if stop.threads.of_record(records[0]).finished:
                self.finished += len(records)
                continue
            members = [stop.threads.of_record(record) for record in records]
            if service := stop.threads.managers.service(stop.backtrace(members[0]).stack):
                self._managers += [(service, member) for member in members]
            else:
                self.threads.update((member.id, member) for member in members)
                self.group_of.update((member.id, members[0].id) for member in members)
        self.threads = dict(sorted(self.threads.items()))
        waits = stop.shared(Waits)
        self.waits: dict[int, Wait] = {t.id: wait for t in self.threads.values() if (wait := waits.of(t))}
        self.waiters: dict[int, list[int]] = defaultdict(list)  # by variable
        for number, wait in self.waits.items():
            for variable in wait.objects if wait.kind in VARIABLE_WAITS else ():
                self.waiters[variable].append(number)
        self._known_to_others: set[int] = set()
        self._steps_left = _MAX_BACKWARD_STEPS
        self._mentions: dict[tuple[int, int], list[int]] = {}
        self._reachers: dict[int, list[int]] = {}

    def variables(self, number: int) -> tuple[int, ...]:
        wait = self.waits.get(number)
        return wait.objects if wait and wait.kind in VARIABLE_WAITS else ()

    def users(self, variable: int, evidence: Evidence) -> list[int]:
        """The threads that could change a variable, by this much evidence or stronger."""
        if evidence == Evidence.REACHES:
            return self._reaching(variable)
        holders = self._holders.get(variable, []) if evidence >= Evidence.HOLDS else []
        return holders or (self._near.get(variable, []) if evidence == Evidence.NEAR else [])

    def users_for(self, number: int, evidence: Evidence) -> list[int]:
        """The users of the variables that a thread waits for."""
        return [
            *dict.fromkeys(n for variable in self.variables(number) for n in self.users(variable, evidence))
        ]

    def _value(self, pointer: int) -> Closure | None:
        """Through indirections, and through the box around an MVar, a TVar or a thread."""
        try:
            closure = self._stop.closures.value_at(pointer)
            boxed = (
                closure.constructor
                and closure.constructor.name in ("MVar", "TVar", "ThreadId")
                and closure.pointers
            )
            return self._stop.closures.value_at(closure.pointers[0]) if boxed else closure
        except DamageError:
            return None

    @cached_property
    def _holders(self) -> dict[int, list[int]]:
        taken = {wait.objects[0] for wait in self.waits.values() if wait.kind in _TAKING}
        holders: dict[int, list[int]] = defaultdict(list)
        restored: dict[int, int | None] = {}
        for thread in self.threads.values() if taken else ():
            roots = self.references.roots(thread)
            for pointer, below in zip(roots.handlers, roots.below):
                if pointer not in restored:
                    restored[pointer] = self._restored_by(pointer)
                # The frame under the handler's puts the contents back when there is no exception.
                after = (self._mentioned(p, 0) for p in roots.values[below : below + _MAX_NEAR_FIELDS])
                if (mvar := restored[pointer]) and mvar in taken and [mvar] in after:
                    holders[mvar].append(thread.id)
        for mvar, numbers in self._releasers().items():
            holders.setdefault(mvar, numbers)
        # A lock has one holder. Several such handlers are there to signal, as with `finally`.
        return {mvar: numbers for mvar, numbers in holders.items() if len(numbers) == 1}

    def _releasers(self) -> dict[int, list[int]]:
        """`bracket` takes a lock with exceptions masked, and then runs under a handler that mentions it."""
        runtime = self._stop.runtime
        locks = {
            wait.objects[0]
            for number, wait in self.waits.items()
            if wait.kind is WaitKind.TAKE_MVAR and masking(runtime, self.threads[number]) is not Mask.NONE
        }
        releasers: dict[int, list[int]] = defaultdict(list)
        for number, thread in self.threads.items() if locks else ():
            handlers = self.references.roots(thread).handlers[:_MAX_NEAR_VALUES]
            mentioned = {address for handler in handlers for address in self._mentioned(handler)}
            for lock in locks.intersection(mentioned).difference(self.variables(number)):
                releasers[lock].append(number)
        return releasers

    def _restored_by(self, handler_pointer: int) -> int | None:
        """The handler of withMVar and its like holds just the bare MVar and the contents to put back."""
        closures = self._stop.closures
        try:
            handler = closures.value_at(handler_pointer)
            fields = [*map(closures.value_at, handler.pointers)] if handler.type in FUNCTIONS else []
            is_handle = any(field.constructor and field.constructor.name == "Handle__" for field in fields)
        except DamageError:
            return None
        mvars = [field.address for field in fields if field.type in MVARS]
        has_contents = len(fields) == 2 and any(field.type in _VALUES for field in fields)
        return mvars[0] if len(mvars) == 1 and (has_contents or is_handle) else None

    @cached_property
    def _near(self) -> dict[int, list[int]]:
        near: dict[int, list[int]] = defaultdict(list)
        for number, thread in self.threads.items() if self.waiters else ():
            roots = self.references.roots(thread)
            pointers = (*roots.values[:_MAX_NEAR_VALUES], *roots.handlers[:_MAX_NEAR_VALUES])
            found = {address for p in pointers for address in self._mentioned(p) if address in self.waiters}
            for variable in found.difference(self.variables(number)):
                near[variable].append(number)
        return near

    def _mentioned(self, pointer: int, depth: int = 2) -> list[int]:
        """A value or, for code, the values that it was given. Data structures are not entered."""
        if (pointer, depth) not in self._mentions:
            value = self._value(pointer)
            found = [value.address] if value else []
            if value and depth and value.type in _CODE:
                fields = self.references.children(value.address)[:_MAX_NEAR_FIELDS]
                found += [address for field in fields for address in self._mentioned(field, depth - 1)]
            self._mentions[pointer, depth] = found
        return self._mentions[pointer, depth]

    @cached_property
    def managed(self) -> dict[int, Manager]:
        """The threads that a timeout or an I/O event is set to wake or interrupt, and by which manager."""
        by_address = {thread.address: number for number, thread in self.threads.items()}
        found: dict[int, Manager] = {}
        for service, manager in self._managers if self.waiters else ():
            starts = self.references.starts(manager, statics=False)
            for address in self.references.spread(starts, set(), statics=False):
                found.update(dict.fromkeys(self.waiters.get(address, ()), service))
                if address in by_address:
                    found[by_address[address]] = service
        # Without a timer manager, `timeout` starts a sleeper that knows its thread, whose handler knows it.
        sleepers = {
            t.address: t for t in self.threads.values() if t.status is Status.SLEEPING and not self._managers
        }
        for number, thread in self.threads.items() if sleepers and self.waiters else ():
            for handler in self.references.roots(thread).handlers[:_MAX_NEAR_VALUES]:
                for address in sleepers.keys() & self._mentioned(handler):
                    values = self.references.roots(sleepers[address]).values[:_MAX_NEAR_FIELDS]
                    if address != thread.address and any(
                        thread.address in self._mentioned(v) for v in values
                    ):
                        found[number] = Manager.TIMER
        return found

    @cached_property
    def _liveness(self) -> _Liveness:
        seen: set[int] = set()
        woken: set[int] = set()
        active = [n for n in self.threads if not self.variables(n) and not self._recorded(n)]
        self._wake([*active, *self.managed], [], woken, seen)
        by_threads = set(woken)
        self._known_to_others = {n for n, thread in self.threads.items() if thread.address in seen}
        if len(woken) == len(self.threads):
            return _Liveness(by_threads, woken, True)
        settled = self.references.complete
        stable = None
        with log.skipping("the stable pointers", DamageError):
            stable = stable_closures(self._stop.runtime)
        self._wake([], list(stable.values()) if stable else [], woken, seen)
        if stable is None or not self.references.complete:
            woken = set(self.threads)
        return _Liveness(by_threads, woken, settled)

    def _recorded(self, number: int) -> int | None:
        wait = self.waits.get(number)
        return wait.thread.id if wait and wait.thread else None

    def _wake(self, numbers: list[int], starts: list[int], woken: set[int], seen: set[int]) -> None:
        """Add to `woken` the threads that these threads and closures could wake, directly or in turn."""
        dependents: dict[int | None, list[int]] = defaultdict(list)
        for number in self.waits:
            dependents[self._recorded(number)].append(number)
        unseen = len(self.waiters.keys() - seen)
        while numbers or starts:
            while numbers:
                if (number := numbers.pop()) not in woken and number in self.threads:
                    woken.add(number)
                    numbers += dependents.get(number, ())
                    starts += self.references.starts(self.threads[number]) if unseen else ()
            for address in self.references.spread(starts, seen):
                if address in self.waiters:
                    numbers += self.waiters[address]
                    unseen -= 1
                if not unseen:
                    break
            starts = []

    @property
    def settled(self) -> bool:
        """Whether the search saw everything that the threads which can still run refer to."""
        return self._liveness.settled

    @cached_property
    def stuck(self) -> set[int]:
        """The blocked threads that no thread, timer or event could wake."""
        return self.threads.keys() - self._liveness.woken_inside if self.settled else set()

    @property
    def interruptible(self) -> set[int]:
        """The stuck threads whose ThreadId a thread that can still run has."""
        return self.stuck & self._known_to_others

    def is_behind_reader(self, number: int) -> bool:
        """Whether a thread is queued behind one in readMVar, as the readers of an empty Chan are."""
        holders = self.users_for(number, Evidence.HOLDS)
        return any(n in self.waits and self.waits[n].kind is WaitKind.READ_MVAR for n in holders)

    def has_outside_waker(self, number: int) -> bool:
        """Whether a stuck thread might yet be woken through a stable pointer."""
        return number in self._liveness.woken

    @cached_property
    def _referrers(self) -> tuple[dict[int, list[int]], dict[int, list[int]]]:
        """For each closure, the closures and the threads that point to it."""
        _ = self._liveness  # It has first call on the budget.
        stacks: dict[int, list[int]] = defaultdict(list)
        for number, thread in self.threads.items():
            for address in set(self.references.starts(thread)):
                stacks[address].append(number)
        for _address in self.references.spread(list(stacks), set()):
            pass
        closures: dict[int, list[int]] = defaultdict(list)
        for parent, children in self.references.edges.items():
            for child in children:
                closures[child].append(parent)
        return closures, stacks

    def _reaching(self, variable: int) -> list[int]:
        """Nearest first, without the threads that wait for the variable themselves."""
        if variable not in self._reachers:
            closures, stacks = self._referrers
            order, seen = [variable], {variable}
            numbers: dict[int, None] = {}
            for address in order:
                parents, threads = closures.get(address, ()), stacks.get(address, ())
                self._steps_left -= 1 + len(parents) + len(threads)
                if self._steps_left < 0:
                    break
                numbers.update(dict.fromkeys(threads))
                order += [parent for parent in parents if parent not in seen]
                seen.update(parents)
            self._reachers[variable] = [n for n in numbers if variable not in self.variables(n)]
        return self._reachers[variable]

    def _has_successor(self, number: int, evidence: Evidence) -> bool:
        if evidence == Evidence.RECORDED or not (variables := self.variables(number)):
            return self._recorded(number) is not None
        return any(self.users(variable, evidence) for variable in variables)

    def cycles(self, evidence: Evidence, among: Iterable[int]) -> list[list[int]]:
        """Cycles of threads that share none, each as short as it can be."""
        allowed = {number for number in among if self._has_successor(number, evidence)}

        # Variables are nodes too, under their negated addresses, which keeps the edges few.
        def successors(node: int) -> list[int]:
            if node < 0:
                return [number for number in self.users(-node, evidence) if number in allowed]
            target = self._recorded(node)
            return [target] if target in allowed else [-variable for variable in self.variables(node)]

        return [[n for n in cycle if n > 0] for cycle in disjoint_cycles(sorted(allowed), successors)]
