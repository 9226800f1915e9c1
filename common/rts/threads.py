"""Haskell threads: the runtime's TSOs."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from .. import log
from ..binary.closure_types import ClosureType
from ..errors import DamageError, InspectError
from ..stacks.frames import Frames
from .collector import require_readable_heap
from .io_managers import IoManagers
from .tasks import Tasks
from .thread_lists import add_unlisted, list_heads
from .thread_records import BOUND, CAPABILITY, ID, WHAT_NEXT, Record, Records
from .thread_status import STATUSES, Status

if TYPE_CHECKING:
    from ..closure_decode import Closures
    from ..discovery.runtime import Runtime

_MAX_LABEL_BYTES = 1024

_STARTUP_THREADS = 2  # besides an I/O manager for each capability: the timer manager, and what starts them


class Thread(NamedTuple):
    address: int  # of the TSO
    id: int
    label: str | None
    status: Status
    why_blocked: str  # the runtime's name, such as "BlockedOnMVar"
    block_info: int
    stack_object: int
    capability: int
    in_call: int  # for a bound thread, the call from C that created it
    interpreted: bool

    @property
    def finished(self) -> bool:
        return self.status in (Status.FINISHED, Status.KILLED)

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
        self.reader = Records(runtime, closures)
        self.managers = IoManagers(runtime, closures, Frames(runtime, closures))
        constants = runtime.layout.constants
        self._reasons = {constants[name]: name for name in STATUSES if name in constants}
        self.endings = {
            constants["ThreadComplete"]: Status.FINISHED,
            constants["ThreadKilled"]: Status.KILLED,
        }
        self.problems: list[str] = []  # why `all` may lack some threads

    @cached_property
    def executing(self) -> dict[int, int]:
        """The capability of each TSO that is executing."""
        field = self._runtime.field
        return {
            field(capability, "Capability.r.rCurrentTSO"): capability
            for capability in self._runtime.capabilities
            if field(capability, "Capability.in_haskell")
        }

    def at(self, tso: int) -> Thread:
        return self.of_record(self.reader.at(self._closures.expect(tso, ClosureType.TSO).address))

    def of_record(self, record: Record, like: Thread | None = None) -> Thread:
        """`like` is a thread with an equal stack, if one has been read."""
        _, _, stack, what_next, why_blocked, block_info, number, in_call, capability, address = record
        reason = self._reasons.get(why_blocked, "unknown")
        status = STATUSES.get(reason, Status.UNKNOWN)
        if what_next in self.endings:
            status = self.endings[what_next]
        elif reason == "NotBlocked" and address in self.executing:
            status = Status.RUNNING
        elif status is Status.MVAR:
            status = like.status if like else self.managers.status(stack)
        return Thread(
            address,
            number,
            self._label(address, number),
            status,
            reason,
            block_info,
            stack,
            self.executing.get(address) or capability,
            in_call,
            what_next == self._runtime.layout.constants["ThreadInterpret"],
        )

    def _label(self, tso: int, number: int) -> str | None:
        runtime = self._runtime
        try:
            if not runtime.layout.has("StgTSO.label"):
                string = self._label_table.get(number)
                return runtime.memory.c_string(string, _MAX_LABEL_BYTES) if string else None
            if not (pointer := runtime.field(tso, "StgTSO.label")):
                return None
            label = self._closures.expect(pointer, ClosureType.ARR_WORDS)
            text = runtime.memory.read(label.tail_address, min(label.length, _MAX_LABEL_BYTES))
        except DamageError:
            return None
        return text.decode(errors="replace")

    @cached_property
    def _label_table(self) -> dict[int, int]:
        """C strings by thread id, before GHC 9.6. Up to 9.0 only the debug runtime keeps them."""
        from ..discovery.hash_table import hash_table_items

        labels: dict[int, int] = {}
        variable = self._runtime.variable("threadLabels")
        with log.skipping("the labels of threads", DamageError):
            if table := variable and self._runtime.memory.word(variable):
                labels.update(hash_table_items(self._runtime, table))
        return labels

    def is_executing(self, thread: Thread) -> bool:
        """Whether a capability is in the thread's code, so that its saved stack pointer may be stale."""
        return thread.address in self.executing

    def is_being_made(self, thread: Thread) -> bool:
        """Whether the runtime may still be pushing its first frames: it is the newest, and unqueued."""
        field, capability = self._runtime.field, thread.capability
        with log.skipping("whether a thread is new", DamageError):
            return (
                thread.status is Status.RUNNABLE
                and thread.address != field(capability, "Capability.run_queue_tl")
                and self._closures.at(field(thread.address, "StgTSO._link")).type != ClosureType.TSO
                and not any(each[ID] > thread.id and each[CAPABILITY] == capability for each in self.records)
            )
        return False

    @cached_property
    def records(self) -> list[Record]:
        """By id, with the finished threads that the collector has not yet removed."""
        require_readable_heap(self._runtime)
        found: dict[int, Record] = {}
        for head in (*list_heads(self._runtime), *self._scheduled()):
            try:
                self.reader.follow(head, found)
            except DamageError as error:
                self.problems.append(f"a list of threads is broken: {error}")
        with log.skipping("threads that the collector holds", DamageError):
            add_unlisted(self._runtime, self.reader, self.tasks, found)
        return list(map(found.__getitem__, sorted(found)))

    @cached_property
    def all(self) -> list[Thread]:
        return list(map(self.of_record, self.records))

    @property
    def last_service_id(self) -> int:
        """Of the threads that the runtime starts for itself."""
        return (len(self._runtime.capabilities) + _STARTUP_THREADS) * self._runtime.way.threaded

    @property
    def living(self) -> list[Record]:
        return [record for record in self.records if record[WHAT_NEXT] not in self.endings]

    @cached_property
    def main_id(self) -> int | None:
        """The first call into Haskell after the runtime has started its own threads, if it still runs."""
        last = self.last_service_id + 1
        early = (self.of_record(r) for r in self.records[:last] if r[BOUND] and r[ID] <= last)
        return next((thread.id for thread in early if not thread.finished), None)

    def _scheduled(self) -> list[int]:
        queues = [self._runtime.field(c, "Capability.run_queue_hd") for c in self._runtime.capabilities]
        return [*self.executing, *self.tasks.foreign_calls, *queues]

    def with_id(self, number: int) -> Thread:
        for record in self.records:
            if record[ID] == number:
                return self.of_record(record)
        raise InspectError(f"there is no Haskell thread {number}; `ghc threads` lists them")

    def bound(self) -> list[Thread]:
        return [self.of_record(record) for record in self.records if record[BOUND]]

    def running(self) -> list[Thread]:
        return [self.at(tso) for tso in self.executing if tso]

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
        if self.tasks.foreign_calls:
            require_readable_heap(self._runtime)
        for tso, in_call in self.tasks.foreign_calls.items():
            with log.skipping("a thread in a foreign call", DamageError):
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
        """The one the user most likely means: that of the selected OS thread, else a busy one, else main."""
        selected = self._runtime.generations and self._runtime.backend.os_threads()[:1]
        with log.skipping("the running threads", DamageError):
            if thread := (selected and self.on_os_thread(selected[0])) or next(iter(self.running()), None):
                return thread
        live = [thread for thread in self.all if not thread.finished]
        if not live:
            if self.problems:
                raise InspectError(f"no Haskell thread can be read: {self.problems[0]}")
            raise InspectError("there are no Haskell threads: the program is starting up or shutting down")
        return min(
            live, key=lambda thread: (thread.status is not Status.RUNNABLE, not thread.in_call, thread.id)
        )
