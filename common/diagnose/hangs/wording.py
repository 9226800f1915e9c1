"""The kinds of verdict on a hang, and the sentences that several of them use."""

from __future__ import annotations

from collections import Counter
from enum import StrEnum
from typing import TYPE_CHECKING

from ...binary.closure_types import ClosureType
from ...binary.code_name import nearest_users
from ...rts.io_managers import Manager
from ...rts.thread_groups import MANY_FINISHED
from ...rts.thread_status import Status
from ...rts.waits import WaitKind
from ...stacks.frame_names import describe_frame
from ..verdict import sentence
from ..waiting.resource import WaitRole
from ..waiting.words import ThreadWords
from .wait_graph import Evidence

if TYPE_CHECKING:
    from collections.abc import Iterable

    from ...binary.code_name import Name
    from ...privacy import Privacy
    from ...rts.threads import Thread
    from ...stop import Stop
    from ..waiting.deaths import Death
    from ..waiting.resource import Resource
    from .wait_graph import WaitGraph

MAX_THREADS = 8  # that get a sentence each
_SIGNATURE_FRAMES = 6
_MAX_FRAMES = 100_000
# What would end a wait for a variable: the verb, and the variable with each article.
REMEDIES = {
    **dict.fromkeys([WaitKind.TAKE_MVAR, WaitKind.READ_MVAR], ("fill", "an MVar", "the MVar")),
    WaitKind.PUT_MVAR: ("empty", "an MVar", "the MVar"),
    WaitKind.STM: ("write", "a TVar", "a TVar"),
}


class HangKind(StrEnum):
    GC_SYNC = "gc-sync"
    UNSAFE_CALL = "unsafe-call"
    NON_ALLOCATING_LOOP = "non-allocating-loop"
    THUNK_LOOP = "thunk-loop"
    DEADLOCK = "deadlock"
    STALLED = "stalled"
    SHUTDOWN = "shutdown"
    GC_THRASHING = "gc-thrashing"
    STM_LIVELOCK = "stm-livelock"
    BLOCKING_CALL = "blocking-call"
    BUSY = "busy"
    BLOCKED_FOREVER = "blocked-forever"
    EXTERNAL_WAIT = "external-wait"
    MUTUAL_WAIT = "mutual-wait"
    IDLE = "idle"
    UNKNOWN = "unknown"


# The kinds that do not say that anything is wrong.
NOTHING_WRONG = (HangKind.IDLE, HangKind.BUSY, HangKind.EXTERNAL_WAIT, HangKind.MUTUAL_WAIT, HangKind.UNKNOWN)


def first_few(threads: Iterable[Thread]) -> list[Thread]:
    """The first few distinct ones."""
    return [*{thread.id: thread for thread in threads}.values()][:MAX_THREADS]


class Wording(ThreadWords):
    def __init__(self, stop: Stop, privacy: Privacy, graph: WaitGraph) -> None:
        super().__init__(stop, privacy)
        self._graph = graph

    def signature(self, threads: Iterable[Thread]) -> list[str]:
        return sorted(set(map(self._identity, threads)))

    def _identity(self, thread: Thread) -> str:
        """The kind of wait, with the libraries and the user's function it is in, or else frames' layouts."""
        stack, name = self._stop.backtrace(thread).stack, self.place(thread)
        wait = self._graph.waits.get(thread.id)
        parts = [wait.kind if wait else "", (name.qualified or name.module or "") if name else ""]
        parts += [wait.call.function or ""] if wait and wait.call else []
        # Where a thread that runs happens to be is a matter of chance.
        for frame in stack.frames(0, _SIGNATURE_FRAMES) if wait else ():
            inner = describe_frame(self._stop, frame).name
            if inner == name:
                break
            if inner.module and inner.name:
                parts.append(inner.module)
            elif not name:
                parts.append(f"{frame.table.type.name}:{frame.table.layout:x}")
        return " ".join(dict.fromkeys(filter(None, parts)))

    def census(self) -> str:
        counts = Counter(thread.status for thread in self._graph.threads.values())
        if self._graph.resources.finished >= MANY_FINISHED:
            counts[Status.FINISHED] = self._graph.resources.finished
        return f"Threads: {', '.join(f'{count:,} {status}' for status, count in counts.most_common())}."

    def _frames_of_type(self, thread: Thread, kind: ClosureType) -> list[int]:
        stack, find = self._stop.backtrace(thread).stack, self._stop.tables.find
        keys = {key for key in set(stack.keys[:_MAX_FRAMES]) if (table := find(key)) and table.type == kind}
        return [index for index, key in enumerate(stack.keys[:_MAX_FRAMES]) if key in keys]

    def place_under_handler(self, thread: Thread, handler: int) -> Name | None:
        """The user's code that installed a thread's nth handler."""
        indexes = self._frames_of_type(thread, ClosureType.CATCH_FRAME)
        return nearest_users(self.names(thread, indexes[handler])) if handler < len(indexes) else None

    def place_of_transaction(self, thread: Thread) -> Name | None:
        indexes = self._frames_of_type(thread, ClosureType.ATOMICALLY_FRAME)
        return nearest_users(self.names(thread, indexes[0] if indexes else 0))

    def death(self, death: Death) -> str:
        name = f"Async {death.thread.id}{self.label(death.thread)}" if death.thread else "an Async"
        return (
            f"{name} was cancelled" if death.was_cancelled else f"{name} has died of {self._exception(death)}"
        )

    def _exception(self, death: Death) -> str:
        """Its message may be private."""
        if not self._privacy.values:
            return f"an exception ({death.name})" if death.name else "an exception"
        from ...values import show

        return show(self._stop, death.exception)

    def doing(self, thread: Thread) -> str:
        """Of a thread that waits for no other."""
        wait, resource = self._graph.waits.get(thread.id), self._graph.resource(thread.id)
        if wait is None:
            return "running"
        if self._graph.is_active(thread) and wait.call:
            return f"computing in a foreign call{wait.call.text}"
        if wait.kind is WaitKind.DELAY:
            return f"asleep in threadDelay{self.time_left(thread)}"
        return f"waiting {self.wait(thread, wait, brief=not (resource and wait.call))}"

    def call(self, thread: Thread) -> str:
        call = self._graph.call(thread.id)
        return f", in a foreign call{call.text}," if call else ""

    def why_holder(self, resource: Resource) -> str:
        have = "have handlers" if len(resource.actors) > 1 else "has a handler"
        return f"{self.titles(resource.actors)} {have} that would give it back, as withMVar and bracket do"

    def waits(self, thread: Thread) -> str:
        return f"waits {self.wait(thread, self._graph.waits[thread.id])}"

    def facts(self, threads: Iterable[Thread]) -> list[str]:
        """Where each waits, and for what."""
        spots = ((thread, self.where(thread)) for thread in threads if thread.id in self._graph.waits)
        return [sentence(f"{self.title(t)}{f',{spot},' * bool(spot)} {self.waits(t)}") for t, spot in spots]

    def wakers(self, threads: Iterable[Thread]) -> list[str]:
        """Who could wake each one that waits for a variable."""
        return [sentence(text) for t in threads if self._graph.variables(t.id) and (text := self._waker(t))]

    def _waker(self, thread: Thread) -> str:
        graph, name = self._graph, self.title(thread)
        if (resource := graph.resource(thread.id)) and resource.holds:
            return f"what {name} waits for seems to be held: {self.why_holder(resource)}"
        if graph.role(thread.id) in (WaitRole.INPUT, WaitRole.RESULT):
            return ""
        if manager := graph.managed.get(thread.id):
            return f"{'a timer' if manager is Manager.TIMER else 'an I/O event'} is set to wake {name}"
        verb, _, variable = REMEDIES[graph.waits[thread.id].kind]
        need = f"{verb} {variable} that {name} waits for"
        numbers = graph.users_for(thread.id, Evidence.REACHES)
        others = self.titles([graph.threads[number] for number in numbers if number != thread.id])
        outside = thread.id in graph.liveness.woken_outside
        if others:
            only = "only " * (graph.is_fully_searched and not outside)
            return f"{only}{others} could {need}{', as might C code or a signal handler' * outside}"
        if thread.id not in graph.liveness.stuck:
            return f"no thread was found that could {need}, but not all of the heap was searched"
        might = "; only C code or a signal handler might, through a stable pointer"
        none = "no other thread" if graph.is_fully_searched else "no thread that can run"
        return f"{none} could {need}{might * outside}"
