"""Following each wait to its end: the thread, the resource or the cycle that holds a crowd up."""

from __future__ import annotations

from collections import defaultdict
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from ...rts.thread_status import Status
from ...rts.waits import WaitKind
from ..waiting.resource import Resource, ResourceKind, WaitRole
from .duties import Duty

if TYPE_CHECKING:
    from collections.abc import Hashable

    from ...rts.threads import Thread
    from .wait_graph import WaitGraph

_MAX_CHAIN = 64
VARIABLE = ResourceKind(
    "variable",
    "an empty MVar or TMVar",
    "Look for a thread that ended, perhaps by an exception, before it answered.",
)


class Link(NamedTuple):
    resource: Resource
    actor: Thread | None  # of its actors, the one that is likeliest to act


class Stall(NamedTuple):
    waiters: list[Thread]  # for the first resource, or for others like it with the same cause
    chain: list[Link]  # each actor waits for the next link's resource
    cycle: list[Thread]  # that the chain ends in
    duty: Duty | None

    @property
    def resource(self) -> Resource:
        return self.chain[0].resource

    @property
    def root(self) -> Thread | None:
        """The thread at the end, which waits for no other."""
        return None if self.cycle else self.chain[-1].actor


class Stalls:
    """A resource is as well off as the best off of its actors. Those that have no way out are in cycles."""

    def __init__(self, graph: WaitGraph) -> None:
        self._graph = graph
        self._needs = {n: found for n in graph.waits if (found := self._need(graph.threads[n]))}
        self._waiters: dict[Hashable, list[Thread]] = defaultdict(list)
        self._resources: dict[Hashable, Resource] = {}
        for number, resource in self._needs.items():
            self._waiters[resource.key].append(graph.threads[number])
            self._resources.setdefault(resource.key, resource)
        self._actor: dict[Hashable, Thread | None] = {}
        self._choose_actors()
        self._ends: dict[Hashable, Hashable] = {}
        self.cycles: dict[Hashable, list[Thread]] = {}
        for key in self._resources:
            self._follow(key)

    def _need(self, thread: Thread) -> Resource | None:
        """What it waits for, unless that is only for work or for time to pass."""
        graph = self._graph
        resource = graph.resource(thread.id)
        if resource and resource.role is not WaitRole.INPUT:
            return resource._replace(actors=graph.possible_actors(resource))
        starves_child = resource and resource.peer and resource.peer.pipe
        if starves_child or (resource and graph.duty(thread) is Duty.FINALIZER):
            return resource
        duty = graph.duty(thread) if not resource and graph.variables(thread.id) else None
        # A request may well wait for news in STM or on a Chan. One that waits for an answer is owed it.
        if duty and (duty is not Duty.REQUEST or graph.awaits_answer(thread)):
            variable, actors = graph.variables(thread.id)[0], graph.answerers(thread)
            return Resource(VARIABLE, WaitRole.PLAIN, variable, actors, is_certain=False)
        return None

    def _choose_actors(self) -> None:
        graph = self._graph
        acts_for: dict[int, list[Hashable]] = defaultdict(list)
        for key, resource in self._resources.items():
            for actor in resource.actors:
                acts_for[actor.id].append(key)
        free = [graph.threads[n] for n in acts_for if n not in self._needs and n in graph.threads]
        unattended = [key for key, resource in self._resources.items() if not resource.actors]
        for rank in range(3):
            self._spread([thread for thread in free if self._rank(thread) == rank], acts_for)
        self._actor.update(dict.fromkeys(unattended))
        self._spread([thread for key in unattended for thread in self._waiters[key]], acts_for)
        for key, resource in self._resources.items():
            # Main tends to refer to everything, and to be waiting merely for the others to finish.
            likeliest = min(resource.actors, key=lambda thread: thread.id == graph.main_id, default=None)
            self._actor.setdefault(key, likeliest)

    def _rank(self, thread: Thread) -> int:
        return 0 if self._graph.is_active(thread) else 1 if thread.status is Status.SLEEPING else 2

    def _spread(self, threads: list[Thread], acts_for: dict[int, list[Hashable]]) -> None:
        for thread in threads:
            for key in acts_for.get(thread.id, ()):
                if key not in self._actor:
                    self._actor[key] = thread
                    threads += self._waiters[key]

    def _next(self, key: Hashable) -> Hashable | None:
        actor = self._actor[key]
        return self._needs[actor.id].key if actor and actor.id in self._needs else None

    def _follow(self, key: Hashable) -> None:
        """Find the last resource on the way from one, or the first of the cycle that it leads to."""
        path: dict[Hashable, None] = {}
        while key not in self._ends and key not in path and (following := self._next(key)) is not None:
            path[key], key = None, following
        if key in path:
            keys = [*path]
            self.cycles[key] = [actor for each in keys[keys.index(key) :] if (actor := self._actor[each])]
        self._ends.update(dict.fromkeys([*path, key], self._ends.get(key, key)))

    def have_one_end(self, one: Stall, other: Stall) -> bool:
        return self._ends[one.resource.key] == self._ends[other.resource.key]

    def behind(self, stall: Stall) -> list[Thread]:
        """Every thread whose wait has the same end."""
        end = self._ends[stall.resource.key]
        queues = (threads for key, threads in self._waiters.items() if self._ends[key] == end)
        return [thread for threads in queues for thread in threads]

    @cached_property
    def all(self) -> list[Stall]:
        """The largest crowd first."""
        crowds: dict[Hashable, list[Hashable]] = defaultdict(list)
        for key, resource in self._resources.items():
            if self._is_holdup(resource) or self._ends[key] in self.cycles:
                crowds[resource.kind.name, self._cause(self._ends[key])].append(key)
        stalls = map(self._stall, crowds.values())
        return sorted(
            stalls, key=lambda s: (-len(s.waiters), s.resource.role is WaitRole.RESULT, -len(s.chain))
        )

    def _cause(self, end: Hashable) -> Hashable:
        """Equal for chains that end in one cycle, or in threads with equal stacks."""
        last = self._actor[end] or self._waiters[end][0]
        return end if end in self.cycles else self._graph.group_of.get(last.id)

    def _is_holdup(self, resource: Resource) -> bool:
        """Whether its waiters are kept from work, and are not just waiting for some."""
        graph, waiters = self._graph, self._waiters[resource.key]
        if resource.peer and resource.peer.pipe and not resource.peer.is_stuck:
            # A helper may wait for input for as long as some thread is left to send it.
            return bool(graph.duty(waiters[0])) or len(self._needs) == len(graph.threads)
        if graph.waits[waiters[0].id].kind is WaitKind.PUT_MVAR and len(waiters) == 1:
            return bool(graph.duty(waiters[0]))  # A result that has yet to be collected.
        is_finalizer = graph.duty(waiters[0]) is Duty.FINALIZER
        return resource.role not in (WaitRole.INPUT, WaitRole.RESULT) or is_finalizer

    def _stall(self, keys: list[Hashable]) -> Stall:
        key: Hashable | None = max(keys, key=lambda each: len(self._waiters[each]))
        waiters = [*self._waiters[key], *(t for each in keys if each != key for t in self._waiters[each])]
        end, chain = self._ends[key], {}
        while key is not None and key not in chain:
            chain[key] = Link(self._resources[key], self._actor[key])
            key = self._next(key) if len(chain) < _MAX_CHAIN or key == end else end
        return Stall(waiters, [*chain.values()], self.cycles.get(end, []), self._graph.duty(waiters[0]))
