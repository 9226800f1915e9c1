"""The verdict on threads that are held up: how many, where, and by what in the end."""

from __future__ import annotations

from collections import Counter, defaultdict
from itertools import islice
from typing import TYPE_CHECKING

from ...rts.waits import WaitKind
from ..verdict import Verdict, sentence
from ..waiting.resource import WaitRole
from ..waiting.resources import THROW_TO
from ..waiting.words import at_place
from .duties import Duty
from .motion import Pace
from .wording import HangKind, first_few

if TYPE_CHECKING:
    from ...rts.threads import Thread
    from ..waiting.resource import Resource
    from .motion import Movement
    from .stalls import Link, Stall, Stalls
    from .wait_graph import WaitGraph
    from .wording import Wording

_MAX_LINKS = 3  # that are spelled out
_MAX_OTHERS = 3
_NAMED_GROUPS = 16
_DUTIES = {
    Duty.REQUEST: "Those threads are serving requests, so their clients wait too.",
    Duty.FINALIZER: (
        "The finalizers of one collection run one after another, so those after this one have not run."
    ),
    Duty.EXIT: "Main has ended, and the runtime must flush stdout and stderr before the process exits.",
}
_TASKS = {Duty.FINALIZER: "a finalizer", Duty.EXIT: "the flush of stdout and stderr at exit"}
_UNATTENDED = {
    WaitRole.LOCK: "no thread was found to hold it, so it was taken and not put back",
    WaitRole.LIMIT: "no thread was found to hold any of it",
    WaitRole.FULL: "no thread was found to read it",
    WaitRole.PLAIN: "no thread was found that is about to fill it",
}
_LOST_LOCK = (
    "Take it with withMVar or bracket, so that an exception puts it back. "
    "After forkProcess, the child has none of the other threads, but has their locks."
)
_NO_DESCRIPTORS = "This core does not say what is at the descriptor's other end; `ghc snapshot` keeps that."
_MAY_BE_SLOW = "If that is merely slow, a later look will show other threads there."


class CrowdWords:
    def __init__(self, graph: WaitGraph, say: Wording) -> None:
        self._graph, self._say = graph, say

    def _by_place(self, waiters: list[Thread]) -> tuple[Thread, int]:
        """One of those at the commonest line, and how many are there."""
        places: Counter[str] = Counter()
        examples: dict[str, Thread] = {}
        groups: dict[int, list[Thread]] = defaultdict(list)
        for thread in waiters:
            groups[self._graph.group_of[thread.id]].append(thread)
        for group in sorted(groups.values(), key=len, reverse=True)[:_NAMED_GROUPS]:
            place = self._say.where(group[0])
            places[place] += len(group)
            examples.setdefault(place, group[0])
        place, count = places.most_common(1)[0]
        return examples[place], count

    def example(self, stall: Stall) -> Thread:
        return self._by_place(stall.waiters)[0]

    def subject(self, stall: Stall) -> str:
        """As in "300 threads in Main.sign at Main.hs:9:3 wait"."""
        example, count = self._by_place(stall.waiters)
        where, others = self._say.where(example), len(stall.waiters) - count
        if len(stall.waiters) > 1:
            crowd = f"{count:,} threads" if count > 1 else self._say.title(example)
            return f"{crowd}{where}{f' (and {others:,} elsewhere)' * bool(others)} wait"
        who = f"{self._say.title(example)}{where}"
        return f"{_TASKS[stall.duty]}, in {who}, waits" if stall.duty in _TASKS else f"{who} waits"

    def story(self, stall: Stall) -> str:
        """From the crowd to the root cause, or to where the chain enters a cycle."""
        in_cycle, chain = {thread.id for thread in stall.cycle}, []
        for link in stall.chain:
            chain.append(link)
            if link.actor and link.actor.id in in_cycle:
                break
        links = [*map(self._link, chain[:_MAX_LINKS])]
        if len(chain) > _MAX_LINKS:
            links[-1] = f"a chain of further threads, the last for {self._link(chain[-1])}"
        story = f"{self.subject(stall)} for {', waiting for '.join(links)}"
        return f"{story}, {self._say.doing(stall.root)}" if stall.root else story

    def _link(self, link: Link) -> str:
        (resource, actor), say = link, self._say
        what = resource.words
        if actor is None:
            return what + self._why_unattended(resource)
        who, where = say.title(actor), say.where(actor)
        if resource.kind is THROW_TO:
            return f"{what} to {who}{where}{say.why_undelivered(actor)}"
        if resource.role is WaitRole.RESULT:
            return f"{what}, which is{where}" if where else what
        if resource.role is WaitRole.LIMIT and len(resource.holds) > 1:
            return f"{what}, of whose {len(resource.holds):,} holders {who} is{where}"
        hold = next((hold for hold in resource.holds if hold.thread.id == actor.id), None)
        if hold or (resource.is_certain and resource.role is WaitRole.LOCK):
            taken = hold and say.place_under_handler(actor, hold.handler)
            inner = say.place(actor)
            is_apart = taken and inner and taken.qualified != inner.qualified
            where = f"{at_place(taken)}, now{where}" if is_apart else where
            return f"{what}{' that' if resource.role is WaitRole.LOCK else ', which'} {who} holds{where}"
        if resource.is_certain and resource.role is WaitRole.LIMIT:
            return f"{what} that {who} is evaluating{where}"
        if resource.role is WaitRole.LOCK:
            lock = "a lock that no handler will put back"
            return f"{what}, {lock}: it is lost, or held by hand, perhaps by {who}{where}"
        part = "reader" if resource.role is WaitRole.FULL else "sender"
        return f"{what}, whose {part} {'is' if resource.is_certain else 'may be'} {who}{where}"

    def _why_unattended(self, resource: Resource) -> str:
        is_inside = resource.descriptor is None or resource.role is WaitRole.LOCK
        if not is_inside or resource.peer or resource.process or resource.role not in _UNATTENDED:
            return ""
        deaths = [] if resource.role is WaitRole.LIMIT else self._graph.deaths[:1]
        return f"; {', and '.join([_UNATTENDED[resource.role], *map(self._say.death, deaths)])}"

    def signature(self, stall: Stall) -> list[str]:
        last = stall.chain[-1].resource
        parts = [stall.resource.kind.name, *self._say.signature([self.example(stall)]), last.kind.name]
        if last.peer:
            parts += [last.peer.name, *(last.peer.hang.signature if last.peer.hang else ())]
            parts += [("input" if last.peer.pipe.writes else "output")] if last.peer.pipe else []
        elif not stall.root and not stall.cycle:
            parts += [death.name or "" for death in self._graph.deaths[:1]]
        return [*dict.fromkeys([*parts, *self._say.signature(stall.cycle or filter(None, [stall.root]))])]

    def threads(self, stall: Stall) -> list[Thread]:
        """The root cause first."""
        actors = [link.actor for link in reversed(stall.chain) if link.actor]
        return first_few([*stall.cycle, *actors, self.example(stall)])

    def look_again(self, stall: Stall) -> str:
        whom = self._say.title(stall.root or self.example(stall))
        return (
            "Look again (`triage --pid` and `snapshot` watch for a "
            f"moment): if {whom} has not moved, this is the hang."
        )


def stalled(graph: WaitGraph, stalls: Stalls, motion: Movement, say: Wording) -> Verdict | None:
    held = [stall for stall in stalls.all if motion.pace(stall) <= Pace.APPARENTLY_STILL]
    if not held:
        return None
    # Of equal crowds, the one that is next to the cause tells most.
    stall = min(held, key=lambda each: (motion.pace(each), -len(each.waiters)))
    words, last, is_sure = CrowdWords(graph, say), stall.chain[-1].resource, motion.pace(stall) is Pace.STILL
    shown, behind = words.threads(stall), len(stalls.behind(stall))
    facts = [_evidence(stall, motion, say), *say.facts(shown), say.census()]
    facts += [_DUTIES[stall.duty]] if stall.duty else []
    inferences = [f"{behind:,} threads in all are held up by this."] * (behind > len(stall.waiters))
    inferences += [sentence(say.why_holder(link.resource)) for link in stall.chain[:1] if link.resource.holds]
    others = (other for other in held if other is not stall and not stalls.have_one_end(other, stall))
    inferences += [sentence(f"besides, {words.story(other)}") for other in islice(others, _MAX_OTHERS)]
    inferences += [sentence(say.death(death)) for death in graph.deaths[bool(not stall.root) : _MAX_OTHERS]]
    is_lost = last.role is WaitRole.LOCK and not last.is_certain
    steps = [_LOST_LOCK if is_lost else last.kind.advice or stall.resource.kind.advice]
    if last.peer and last.peer.hang:
        steps = [f"`ghc triage --pid {last.peer.pid}` explains the child in full."]
    elif last.descriptor is not None and last.file is None:
        steps.append(_NO_DESCRIPTORS)
    root_wait = graph.waits.get(stall.root.id) if stall.root else None
    if not is_sure or (root_wait and root_wait.kind is not WaitKind.STM):
        steps.append(_MAY_BE_SLOW if motion.history else words.look_again(stall))
    is_circular = last.peer and last.peer.pipe and behind == len(graph.threads)
    return Verdict(
        HangKind.DEADLOCK if is_circular else HangKind.STALLED,
        sentence("apparently " * (not is_sure) + words.story(stall)),
        [*filter(None, facts)],
        inferences,
        [*filter(None, steps)],
        shown,
        words.signature(stall),
    )


def _evidence(stall: Stall, motion: Movement, say: Wording) -> str:
    if not (history := motion.thread_history):
        return "The runtime's timer shows that no thread has run for many time slices." * motion.is_quiet
    still = [thread for thread in stall.waiters if not motion.has_run(thread)]
    who = say.titles(still) if len(still) == 1 else f"{len(still):,} of those threads"
    text = f"in the {history.seconds:.1f} s that it was watched, {who} did not run"
    if stall.root:
        text += f"; {say.title(stall.root)} {'did' if motion.has_run(stall.root) else 'did not either'}"
    return sentence(text)
