"""Haskell threads: the runtime's TSOs."""

from __future__ import annotations

from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from .closure_types import ClosureType
from .errors import DamageError, InspectError
from .runtime.tasks import Tasks

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .closure_decode import Closure, Closures
    from .runtime.discovery import Runtime

_MAX_LABEL_BYTES = 1024

# By the runtime's names for why_blocked.
_WAITS = {
    "BlockedOnMVar": "blocked on an MVar",
    "BlockedOnMVarRead": "blocked reading an MVar",
    "BlockedOnBlackHole": "blocked on a black hole",
    "BlockedOnRead": "blocked on input",
    "BlockedOnWrite": "blocked on output",
    "BlockedOnDelay": "sleeping",
    "BlockedOnSTM": "blocked in STM",
    "BlockedOnDoProc": "blocked on I/O",
    "BlockedOnIOCompletion": "blocked on I/O",
    "BlockedOnCCall": "in a foreign call",
    "BlockedOnCCall_Interruptible": "in a foreign call",
    "BlockedOnMsgThrowTo": "blocked in throwTo",
    "ThreadMigrating": "migrating",
    "NotBlocked": "runnable",
}


class Thread(NamedTuple):
    address: int  # of the TSO
    id: int
    label: str | None
    status: str  # "running", "runnable", "finished", "killed", or what it waits for
    why_blocked: str  # the runtime's name, such as "BlockedOnMVar"
    block_info: int
    stack_object: int
    capability: int
    in_call: int  # for a bound thread, the call from C that created it
    interpreted: bool

    @property
    def finished(self) -> bool:
        return self.status in ("finished", "killed")

    @property
    def blocked(self) -> bool:
        return not self.finished and self.why_blocked not in ("NotBlocked", "ThreadMigrating")

    @property
    def in_foreign_call(self) -> bool:
        return self.why_blocked.startswith("BlockedOnCCall")


class Threads:
    def __init__(self, runtime: Runtime, closures: Closures) -> None:
        self._runtime = runtime
        self._closures = closures
        self.tasks = Tasks(runtime)
        constants = runtime.layout.constants
        self._reasons = {constants[name]: name for name in _WAITS if name in constants}
        self._endings = {constants["ThreadComplete"]: "finished", constants["ThreadKilled"]: "killed"}
        self.problems: list[str] = []  # why `all` may lack some threads

    @cached_property
    def _running(self) -> dict[int, int]:
        """The capability of each TSO that is executing."""
        field = self._runtime.field
        return {
            field(capability, "Capability.r.rCurrentTSO"): capability
            for capability in self._runtime.capabilities
            if field(capability, "Capability.in_haskell")
        }

    def at(self, tso: int) -> Thread:
        return self._thread(self._closures.expect(tso, ClosureType.TSO))

    def _thread(self, tso: Closure) -> Thread:
        field, address = self._runtime.field, tso.address
        what_next = field(address, "StgTSO.what_next")
        reason = self._reasons.get(field(address, "StgTSO.why_blocked"), "unknown")
        running = address in self._running and reason == "NotBlocked"
        return Thread(
            address,
            field(address, "StgTSO.id"),
            self._label(address),
            self._endings.get(what_next)
            or ("running" if running else _WAITS.get(reason, "in an unknown state")),
            reason,
            field(address, "StgTSO.block_info"),
            field(address, "StgTSO.stackobj"),
            self._running.get(address) or field(address, "StgTSO.cap"),
            field(address, "StgTSO.bound"),
            what_next == self._runtime.layout.constants["ThreadInterpret"],
        )

    def _label(self, tso: int) -> str | None:
        pointer = self._runtime.layout.has("StgTSO.label") and self._runtime.field(tso, "StgTSO.label")
        if not pointer:
            return None
        try:
            label = self._closures.expect(pointer, ClosureType.ARR_WORDS)
            text = self._runtime.memory.read(label.tail_address, min(label.length, _MAX_LABEL_BYTES))
        except DamageError:
            return None
        return text.decode(errors="replace")

    def is_executing(self, thread: Thread) -> bool:
        """Whether a capability is in the thread's code, so that its saved stack pointer may be stale."""
        return thread.address in self._running

    @cached_property
    def all(self) -> list[Thread]:
        """By id, with the finished threads that the collector has not yet removed."""
        runtime = self._runtime
        # During a collection threads move from one list to the other, and one may be on neither.
        heads = [
            runtime.field(generation, name)
            for generation in runtime.generations
            for name in ("generation.threads", "generation.old_threads")
        ]
        seen: set[int] = set()
        found = (tso for head in (*heads, *self._scheduled()) for tso in self._chain(head, seen))
        return sorted({thread.id: thread for thread in map(self._thread, found)}.values(), key=lambda t: t.id)

    def _scheduled(self) -> list[int]:
        queues = [self._runtime.field(c, "Capability.run_queue_hd") for c in self._runtime.capabilities]
        return [*self._running, *self.tasks.foreign_calls, *queues]

    def _chain(self, pointer: int, seen: set[int]) -> Iterator[Closure]:
        try:
            while (
                pointer
                and (tso := self._closures.at(pointer)).type == ClosureType.TSO
                and tso.address not in seen
            ):
                seen.add(tso.address)
                pointer = self._runtime.field(tso.address, "StgTSO.global_link")
                yield tso
        except DamageError as error:
            self.problems.append(f"a list of threads is broken: {error}")

    def with_id(self, number: int) -> Thread:
        for thread in self.all:
            if thread.id == number:
                return thread
        raise InspectError(f"there is no Haskell thread {number}; `ghc threads` lists them")

    def running(self) -> list[Thread]:
        return [self.at(tso) for tso in self._running if tso]

    def caller_of(self, thread: Thread) -> Thread | None:
        """The thread whose foreign call has called back into this one."""
        try:
            tso = self.tasks.caller(thread.in_call) if thread.in_call else 0
            return self.at(tso) if tso else None
        except DamageError:
            return None

    def os_thread_of(self, thread: Thread) -> int | None:
        """The OS thread that is running a thread or its foreign call, or that it is bound to."""
        field = self._runtime.field
        try:
            if self.is_executing(thread):
                return self.tasks.os_thread(field(thread.capability, "Capability.running_task"))
            in_call = self._foreign_calls.get(thread.address) or thread.in_call
            return self.tasks.os_thread(field(in_call, "InCall.task")) if in_call else None
        except DamageError:
            return None

    @cached_property
    def _foreign_calls(self) -> dict[int, int]:
        """As `Tasks.foreign_calls`, but by the address that a TSO has been moved to."""
        calls = {}
        for tso, in_call in self.tasks.foreign_calls.items():
            with suppress(DamageError):
                calls[self._closures.at(tso).address] = in_call
        return calls

    def on_os_thread(self, os_thread: int) -> Thread | None:
        """The innermost Haskell thread that an OS thread is running, or has left for a foreign call."""
        candidates = self.running() + [self.at(tso) for tso in self._foreign_calls]
        if self._runtime.way.threaded:
            candidates = [thread for thread in candidates if self.os_thread_of(thread) == os_thread]
        # Each callback has a newer thread than its caller, and the runtime lists the latest call first.
        return candidates[0] if candidates else None

    def current(self) -> Thread:
        """The thread that the user most likely means: that of the selected OS thread, else a busy one, else main."""
        selected = self._runtime.generations and self._runtime.backend.os_threads()[:1]
        with suppress(DamageError):
            if thread := (selected and self.on_os_thread(selected[0])) or next(iter(self.running()), None):
                return thread
        live = [thread for thread in self.all if not thread.finished]
        if not live:
            cause = self.problems[0] if self.problems else "the program is starting up or shutting down"
            raise InspectError(f"there are no Haskell threads: {cause}")
        return min(live, key=lambda thread: (thread.status != "runnable", not thread.in_call, thread.id))
