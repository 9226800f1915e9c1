"""The kinds of verdict on a hang, and the sentences that several of them use."""

from __future__ import annotations

from enum import StrEnum
from typing import TYPE_CHECKING

from ...rts.io_managers import Manager
from ...rts.waits import WaitKind
from ...stacks.frame_names import describe_frame
from ..thread_words import ThreadWords
from .wait_graph import Evidence

if TYPE_CHECKING:
    from collections.abc import Iterable

    from ...privacy import Privacy
    from ...rts.threads import Thread
    from ...stop import Stop
    from .wait_graph import WaitGraph

MAX_THREADS = 8  # that get a sentence each
_SIGNATURE_FRAMES = 6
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
    BLOCKING_CALL = "blocking-call"
    BUSY = "busy"
    BLOCKED_FOREVER = "blocked-forever"
    EXTERNAL_WAIT = "external-wait"
    MUTUAL_WAIT = "mutual-wait"
    IDLE = "idle"
    UNKNOWN = "unknown"


def sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."


class Wording(ThreadWords):
    def __init__(self, stop: Stop, privacy: Privacy, graph: WaitGraph) -> None:
        super().__init__(stop, privacy)
        self._graph = graph

    def signature(self, threads: Iterable[Thread]) -> list[str]:
        return sorted(set(map(self._identity, threads)))

    def _identity(self, thread: Thread) -> str:
        """The kind of wait, with the libraries and the user's function it is in, or else frames' layouts."""
        stack, wait, name = (
            self._stop.backtrace(thread).stack,
            self._graph.waits.get(thread.id),
            self.place(thread),
        )
        parts = [wait.kind if wait else "", (name.qualified or name.module or "") if name else ""]
        # Where a thread that runs happens to be is a matter of chance.
        for frame in map(stack.__getitem__, range(min(len(stack), _SIGNATURE_FRAMES) if wait else 0)):
            inner = describe_frame(self._stop, frame).name
            if inner == name:
                break
            if inner.module and inner.name:
                parts.append(inner.module)
            elif not name:
                parts.append(f"{frame.table.type.name}:{frame.table.layout:x}")
        return " ".join(dict.fromkeys(filter(None, parts)))

    def waits(self, thread: Thread) -> str:
        return f"waits {self.wait(thread, self._graph.waits[thread.id])}"

    def facts(self, threads: Iterable[Thread]) -> list[str]:
        """Where each waits, and for what."""
        spots = ((thread, self.where(thread)) for thread in threads if thread.id in self._graph.waits)
        return [sentence(f"{self.title(t)}{f',{spot},' * bool(spot)} {self.waits(t)}") for t, spot in spots]

    def wakers(self, threads: Iterable[Thread]) -> list[str]:
        """Who could wake each one that waits for a variable."""
        return [sentence(self._waker(thread)) for thread in threads if self._graph.variables(thread.id)]

    def _waker(self, thread: Thread) -> str:
        graph, name = self._graph, self.title(thread)
        if holders := graph.users_for(thread.id, Evidence.HOLDS):
            holder = (
                "that thread itself" if holders[0] == thread.id else self.title(graph.threads[holders[0]])
            )
            return (
                f"the MVar that {name} waits for seems to be held by {holder}, "
                "which has a handler that would fill it, as withMVar, modifyMVar and bracket do"
            )
        if manager := graph.managed.get(thread.id):
            return f"{'a timer' if manager is Manager.TIMER else 'an I/O event'} is set to wake {name}"
        verb, _, variable = REMEDIES[graph.waits[thread.id].kind]
        need = f"{verb} {variable} that {name} waits for"
        numbers = graph.users_for(thread.id, Evidence.REACHES)
        others = self.titles([graph.threads[number] for number in numbers if number != thread.id])
        outside = thread.id in graph.stuck and graph.has_outside_waker(thread.id)
        if others:
            only = "only " * (graph.references.complete and not outside)
            return f"{only}{others} could {need}{', as might C code or a signal handler' * outside}"
        if thread.id not in graph.stuck:
            return f"no thread was found that could {need}, but not all of the heap was searched"
        might = "; only C code or a signal handler might, through a stable pointer"
        return f"no other thread could {need}{might * outside}"
