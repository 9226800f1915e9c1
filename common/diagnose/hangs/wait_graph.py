"""Who waits for whom, and what else the verdicts on a hang ask about the threads."""

from __future__ import annotations

from collections import defaultdict
from enum import Enum, auto
from functools import cached_property
from itertools import chain
from typing import TYPE_CHECKING

from ...closure_decode import name_of
from ...cstack.foreign_calls import is_computing
from ...rts.waits import WaitKind
from ..waiting.deaths import find_deaths
from ..waiting.resource import WaitRole
from .cycles import disjoint_cycles
from .duties import Duty, duty_of
from .liveness import find_liveness
from .waiting_threads import WaitingThreads

if TYPE_CHECKING:
    from collections.abc import Iterable

    from ...rts.threads import Thread
    from ...stop import Stop
    from ..waiting.deaths import Death
    from ..waiting.resource import Resource
    from .liveness import Liveness

_MAX_BACKWARD_STEPS = 500_000
_SAMPLED_MEMBERS = 64
_NEAR_DEPTH = 2


class Evidence(Enum):
    """Why a thread is thought to use a variable that it does not hold; the stronger first."""

    NEAR = auto()  # its stack refers to the variable
    REACHES = auto()  # it could get to the variable


class WaitGraph(WaitingThreads):
    def __init__(self, stop: Stop) -> None:
        super().__init__(stop)
        self._stop = stop
        self._steps_left = _MAX_BACKWARD_STEPS
        self._reachers: dict[int, list[int]] = {}
        self._duties: dict[int, Duty | None] = {}

    def is_active(self, thread: Thread) -> bool:
        """Whether it is running, could run, or is computing in C."""
        if call := self.call(thread.id):
            return not call.callback and bool(is_computing(self._stop, call.os_thread))
        return not thread.blocked

    def _duty_or_service(self, thread: Thread) -> Duty | None:
        group = self.group_of[thread.id]
        if group not in self._duties:
            self._duties[group] = duty_of(self._stop, self.resources, self.threads[group])
        return self._duties[group]

    def duty(self, thread: Thread) -> Duty | None:
        """Why it should not be waiting for long."""
        return None if (duty := self._duty_or_service(thread)) is Duty.SERVER else duty

    def awaits_answer(self, thread: Thread) -> bool:
        """Whether it waits for one MVar or TMVar to be filled."""
        variables, contents = self.variables(thread.id), self.resources.mentions.contents
        is_empty_tmvar = len(variables) == 1 and name_of(contents(variables[0])) == "Nothing"
        return self.waits[thread.id].kind is not WaitKind.STM or is_empty_tmvar

    def answerers(self, thread: Thread) -> list[Thread]:
        near = (self._sampled_near.get(variable, ()) for variable in self.variables(thread.id))
        return self._likely([*chain.from_iterable(near)])

    @cached_property
    def _sampled_near(self) -> dict[int, list[Thread]]:
        return self._by_variable(self.resources.holders.nearby(_NEAR_DEPTH))

    def _by_variable(self, nearby: Iterable[tuple[Thread, set[int]]]) -> dict[int, list[Thread]]:
        """For each variable that is waited for, the other threads that refer to it."""
        near = defaultdict(list)
        for thread, variables in nearby:
            for variable in (variables & self.waiters.keys()).difference(self.variables(thread.id)):
                near[variable].append(thread)
        return near

    def possible_actors(self, resource: Resource) -> list[Thread]:
        actors = [actor for actor in resource.actors if actor.id in self.threads]
        return actors if resource.has_known_actors else self._likely(actors)

    def _likely(self, threads: list[Thread]) -> list[Thread]:
        """A server and the threads that start others refer to everything, and use none of it."""
        return [
            thread
            for thread in threads
            if self.role(thread.id) is not WaitRole.RESULT
            and self._duty_or_service(thread) is not Duty.SERVER
            and not (thread.id == self.main_id and self.deaths)
        ]

    @cached_property
    def deaths(self) -> list[Death]:
        return find_deaths(self._stop, self.resources)

    @cached_property
    def liveness(self) -> Liveness:
        return find_liveness(self._stop, self)

    def is_idle_worker(self, number: int) -> bool:
        return self.role(number) is WaitRole.INPUT

    def users(self, variable: int, evidence: Evidence) -> list[int]:
        """The threads that could change a variable. Only those that are blocked on others count as near."""
        waiter = self.resource(self.waiters[variable][0])
        if waiter and waiter.holds:
            return [actor.id for actor in waiter.actors]
        return self._near.get(variable, []) if evidence is Evidence.NEAR else self._reaching(variable)

    def users_for(self, number: int, evidence: Evidence) -> list[int]:
        """The users of the variables that a thread waits for."""
        users = (self.users(variable, evidence) for variable in self.variables(number))
        return [*dict.fromkeys(chain.from_iterable(users))]

    @cached_property
    def _near(self) -> dict[int, list[int]]:
        threads = (t for t in self._sampled() if self.waits_for_thread(t.id)) if len(self.waiters) > 1 else ()
        near = self._by_variable((t, self.resources.holders.near(t, _NEAR_DEPTH)) for t in threads)
        return {variable: [thread.id for thread in users] for variable, users in near.items()}

    def _sampled(self) -> list[Thread]:
        """All threads, if that is quick."""
        limit = None if len(self.threads) <= _SAMPLED_MEMBERS**2 else _SAMPLED_MEMBERS
        return [thread for group in self.resources.groups for thread in group.members(limit)]

    @property
    def is_fully_searched(self) -> bool:
        """Whether `users` has found every thread that can reach a variable."""
        references = self.resources.references
        return references.intact and not references.exhausted and len(self._sampled()) == len(self.threads)

    def cycles(self, evidence: Evidence, among: Iterable[int]) -> list[list[int]]:
        """Cycles of threads that share none, each as short as it can be."""
        allowed = {
            n
            for n in among
            if self.recorded(n) is not None or any(self.users(v, evidence) for v in self.variables(n))
        }

        # Variables are nodes too, under their negated addresses, which keeps the edges few.
        def successors(node: int) -> list[int]:
            if node < 0:
                return [number for number in self.users(-node, evidence) if number in allowed]
            target = self.recorded(node)
            return [target] if target in allowed else [-variable for variable in self.variables(node)]

        return [[n for n in cycle if n > 0] for cycle in disjoint_cycles(sorted(allowed), successors)]

    @cached_property
    def _referrers(self) -> tuple[dict[int, list[int]], dict[int, list[int]]]:
        """For each closure, the closures and the threads that point to it."""
        references = self.resources.references
        references.renew()
        stacks: dict[int, list[int]] = defaultdict(list)
        for thread in self._sampled():
            for address in set(references.starts(thread)):
                stacks[address].append(thread.id)
        for _address in references.spread(list(stacks), set()):
            pass
        closures: dict[int, list[int]] = defaultdict(list)
        for parent, children in references.edges.items():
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
