"""What a blocked thread waits for, in Haskell's terms."""

from __future__ import annotations

from collections import Counter
from functools import cached_property
from itertools import islice
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple

from ..binary.closure_types import MVARS, ClosureType
from ..errors import DamageError
from ..stacks.frame_names import describe_frame
from .thread_records import BLOCK_INFO

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..binary.names import Name
    from ..cstack.foreign_calls import ForeignCall
    from ..stop import Backtrace, Stop
    from .threads import Thread

_LISTED = 5
_MAX_QUEUE_STEPS = 1000
_MAX_FRAMES_SEARCHED = 64
_MVAR_OPERATIONS = {
    "take_mvar": "takeMVar on the empty",
    "read_mvar": "readMVar on the empty",
    "put_mvar": "putMVar on the full",
}
# The kinds that only another thread can end, and for which the runtime does not record which.
VARIABLE_WAITS = frozenset([*_MVAR_OPERATIONS, "stm"])


class Wait(NamedTuple):
    kind: str  # one of VARIABLE_WAITS, or "black_hole", "throw_to", "delay", "io", "foreign_call", "unknown"
    description: str  # follows "waits"
    objects: tuple[int, ...] = ()  # the MVar, the TVars or the black hole
    thread: Thread | None = None  # that evaluates the thunk, is to get the exception, or runs a callback
    thunk: Name | None = None
    descriptor: int | None = None
    call: ForeignCall | None = None


class Queue(NamedTuple):
    first: list[int]  # thread ids, in the order in which they will be served
    length: int


def title(stop: Stop, thread: Thread) -> str:
    if thread.label:
        return f'thread {thread.id} "{thread.label}"'
    return f"thread {thread.id}{' (main)' * (thread.id == stop.threads.main_id)}"


def listing(items: list[str], total: int | None = None) -> str:
    """As in "a, b and c", with only the first few of many."""
    shown = items[:_LISTED]
    if more := (len(items) if total is None else total) - len(shown):
        shown.append(f"{more:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def place(stop: Stop, backtrace: Backtrace) -> Name | None:
    """The innermost code with a source line or, failing that, with a name from outside GHC's libraries."""
    activation, stack = backtrace.activation, backtrace.stack
    names = [stop.names.of_code(activation.pc - (activation.c_pc is not None))] if activation else []
    for index in range(min(len(stack), _MAX_FRAMES_SEARCHED)):
        if names and names[-1].location:
            break
        names.append(describe_frame(stop, stack[index]).name)
    if names and names[-1].location:
        return names[-1]
    return next((name for name in names if name.name and name.module and name.module[:4] != "GHC."), None)


def at_place(name: Name | None) -> str:
    if name is None:
        return ""
    return f" in {name.qualified}" * bool(name.name) + f" at {name.location}" * bool(name.location)


class Waits:
    def __init__(self, stop: Stop) -> None:
        self._stop = stop
        self._closures = stop.closures
        self._field = stop.runtime.field
        self._mvars: dict[tuple[int, str], Wait] = {}
        self._queues: dict[int, Queue] = {}
        self._updates: dict[int, tuple[Backtrace, dict[int, int]]] = {}

    def of(self, thread: Thread) -> Wait | None:
        """None for a thread that is not blocked."""
        try:
            return self._read(thread) if thread.blocked else None
        except DamageError as error:
            return Wait("unknown", f"for something that cannot be read: {error}")

    def _read(self, thread: Thread) -> Wait:
        reason, managers = thread.why_blocked, self._stop.threads.managers
        if thread.status == "sleeping":
            return Wait("delay", "in threadDelay")
        if reason in ("BlockedOnRead", "BlockedOnWrite"):
            verb = "read from" if reason == "BlockedOnRead" else "write to"
            return Wait("io", f"to {verb} file descriptor {thread.block_info}", descriptor=thread.block_info)
        if thread.status == "blocked on I/O":
            number = managers.descriptor(thread.stack_object) if reason == "BlockedOnMVar" else None
            return Wait(
                "io", "for I/O" + f" on file descriptor {number}" * (number is not None), descriptor=number
            )
        if reason in ("BlockedOnMVar", "BlockedOnMVarRead"):
            if (thread.block_info, reason) not in self._mvars:
                self._mvars[thread.block_info, reason] = self._mvar(thread)
            return self._mvars[thread.block_info, reason]
        if reason == "BlockedOnSTM":
            tvars = tuple(dict.fromkeys(self._tvars(thread)))
            names = listing([*map(hex, tvars[:_LISTED])], len(tvars))
            what = f"a change to the TVar{'s' * (len(tvars) > 1)} {names}"
            return Wait("stm", f"in STM for {what}" if tvars else "in an STM retry that read no TVar", tvars)
        if reason == "BlockedOnBlackHole":
            return self._black_hole(thread)
        if reason == "BlockedOnMsgThrowTo":
            return self._throw_to(thread)
        if thread.in_foreign_call:
            from ..cstack.foreign_calls import callbacks, safe_call

            call = safe_call(self._stop, thread)
            callback = self._stop.shared(callbacks).get(thread.id)
            return Wait("foreign_call", f"in a safe foreign call{call.text}", thread=callback, call=call)
        return Wait("unknown", "for a reason that is not known")

    def _mvar(self, thread: Thread) -> Wait:
        mvar = self._closures.expect(thread.block_info, *MVARS)
        content = self._closures.at(mvar["value"]).constructor
        is_empty = content is not None and content.qualified == "END_TSO_QUEUE"
        kind = "take_mvar" if is_empty else "put_mvar"
        kind = "read_mvar" if thread.why_blocked == "BlockedOnMVarRead" else kind
        return Wait(kind, f"in {_MVAR_OPERATIONS[kind]} MVar {mvar.address:#x}", (mvar.address,))

    def queue(self, thread: Thread, wait: Wait) -> Queue | None:
        """The threads that are blocked on the same MVar, this one included."""
        if wait.kind not in _MVAR_OPERATIONS:
            return None
        if thread.block_info not in self._queues:
            first = list(islice(self._queued(wait.objects[0]), _LISTED + 1))
            self._queues[thread.block_info] = Queue(first, self._blocked_counts[thread.block_info])
        return self._queues[thread.block_info]

    @cached_property
    def _blocked_counts(self) -> Counter[int]:
        return Counter(map(itemgetter(BLOCK_INFO), self._stop.threads.records))

    def _queued(self, mvar: int) -> Iterator[int]:
        try:
            pointer = self._field(mvar, "StgMVar.head")
            for _ in range(_MAX_QUEUE_STEPS):
                # The entry of an interrupted thread becomes an indirection or a null message.
                entry = self._closures.value_at(pointer)
                if entry.constructor:
                    return
                if len(entry.pointers) > 1:
                    yield self._stop.threads.at(self._field(entry.address, "StgMVarTSOQueue.tso")).id
                pointer = self._field(entry.address, "StgMVarTSOQueue.link")
        except DamageError:
            return

    def _tvars(self, thread: Thread) -> Iterator[int]:
        record = self._closures.at(self._field(thread.address, "StgTSO.trec"))
        chunk, seen = self._closures.at(self._field(record.address, "StgTRecHeader.current_chunk")), set()
        while chunk.type == ClosureType.TREC_CHUNK and chunk.address not in seen:
            seen.add(chunk.address)
            yield from (self._closures.at(f.value).address for f in chunk.items() if f.name.endswith(".tvar"))
            chunk = self._closures.at(chunk["prev_chunk"])

    def _black_hole(self, thread: Thread) -> Wait:
        message = self._closures.at(thread.block_info)
        hole = self._closures.value_at(self._field(message.address, "MessageBlackHole.bh"))
        if hole.type != ClosureType.BLACKHOLE:
            return Wait("unknown", "to be told that the thunk it needs has been evaluated")
        owner = self._stop.threads.at(self._closures.evaluator(hole).address)
        backtrace, index = self.update_frame(owner, hole.address)
        thunk, what = None, f"the thunk {hole.address:#x}"
        if index is not None:
            thunk = describe_frame(self._stop, backtrace.stack[index]).name
            thunk = thunk if thunk.location or thunk.module else None
        who = "it is itself" if owner.id == thread.id else f"{title(self._stop, owner)} is"
        description = f"for {what}{at_place(thunk)}, which {who} evaluating"
        return Wait("black_hole", description, (hole.address,), owner, thunk)

    def update_frame(self, owner: Thread, hole: int) -> tuple[Backtrace, int | None]:
        """A thread's stack, and the innermost frame in it that will overwrite a black hole."""
        if owner.id not in self._updates:
            backtrace, indexes = self._stop.backtrace(owner), {}
            for index in reversed(range(len(backtrace.stack))):
                frame = backtrace.stack[index]
                if frame.table.type == ClosureType.UPDATE_FRAME:
                    updatee = self._field(frame.address, "StgUpdateFrame.updatee")
                    indexes[self._closures.value_at(updatee).address] = index
            self._updates[owner.id] = backtrace, indexes
        backtrace, indexes = self._updates[owner.id]
        return backtrace, indexes.get(hole)

    def _throw_to(self, thread: Thread) -> Wait:
        message = self._closures.at(thread.block_info)
        target = self._stop.threads.at(self._field(message.address, "MessageThrowTo.target"))
        flags, constants = self._field(target.address, "StgTSO.flags"), self._stop.runtime.layout.constants
        why = ""
        if target.in_foreign_call:
            why = ", which is in a foreign call"
        elif flags & constants["TSO_BLOCKEX"]:
            mask = "mask" if flags & constants["TSO_INTERRUPTIBLE"] else "uninterruptibleMask"
            why = f", which is inside {mask}"
        return Wait("throw_to", f"in throwTo for {title(self._stop, target)}{why}", thread=target)
