"""What a blocked thread waits for, in Haskell's terms."""

from __future__ import annotations

from collections import Counter
from enum import Enum, StrEnum, auto
from functools import cached_property
from itertools import islice
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple

from .. import log
from ..binary.closure_types import MVARS, ClosureType
from ..errors import DamageError
from ..stacks.frame_names import describe_frame
from .thread_records import BLOCK_INFO
from .thread_status import Status

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..binary.code_name import Name
    from ..closure_decode import Closures
    from ..cstack.foreign_calls import ForeignCall
    from ..discovery.runtime import Runtime
    from ..stop import Backtrace, Stop
    from ..target.observations import Observations
    from .threads import Thread

LISTED = 5  # threads or variables, of a long list
_MAX_SELECTABLE = 1 << 16  # No FD_SETSIZE is larger, and no pointer smaller.
_MAX_QUEUE_STEPS = 1000


class WaitKind(StrEnum):
    TAKE_MVAR = auto()
    READ_MVAR = auto()
    PUT_MVAR = auto()
    STM = auto()
    BLACK_HOLE = auto()
    THROW_TO = auto()
    DELAY = auto()
    IO = auto()
    FOREIGN_CALL = auto()
    UNKNOWN = auto()


MVAR_WAITS = frozenset([WaitKind.TAKE_MVAR, WaitKind.READ_MVAR, WaitKind.PUT_MVAR])
# The kinds that only another thread can end, and for which the runtime does not record which.
VARIABLE_WAITS = MVAR_WAITS | {WaitKind.STM}


class Mask(Enum):
    NONE = auto()
    INTERRUPTIBLE = auto()
    UNINTERRUPTIBLE = auto()


class Wait(NamedTuple):
    kind: WaitKind
    objects: tuple[int, ...] = ()  # the MVar, the TVars or the black hole
    thread: Thread | None = None  # that evaluates the thunk, is to get the exception, or runs a callback
    thunk: Name | None = None
    descriptor: int | None = None
    writes: bool | None = None  # to the descriptor
    call: ForeignCall | None = None
    problem: str | None = None  # why it cannot be read


class MVarQueue(NamedTuple):
    first: list[int]  # thread ids, in the order in which they will be served
    length: int


def observed(stop: Stop) -> Observations | None:
    return stop.backend.observations()


def masking(runtime: Runtime, thread: Thread) -> Mask:
    flags, constants = runtime.field(thread.address, "StgTSO.flags"), runtime.layout.constants
    if not flags & constants["TSO_BLOCKEX"]:
        return Mask.NONE
    return Mask.INTERRUPTIBLE if flags & constants["TSO_INTERRUPTIBLE"] else Mask.UNINTERRUPTIBLE


def transaction_log(runtime: Runtime, closures: Closures, tso: int) -> Iterator[tuple[int, int]]:
    """Each TVar that a thread's transaction has touched, with the value that it found there."""
    layout, seen = runtime.layout, set()
    step = layout.sizes["TRecEntry"] // runtime.word_size
    record = closures.at(runtime.field(tso, "StgTSO.trec"))
    while not record.constructor and record.address not in seen:
        seen.add(record.address)
        chunk = closures.at(runtime.field(record.address, "StgTRecHeader.current_chunk"))
        while chunk.type == ClosureType.TREC_CHUNK and chunk.address not in seen:
            seen.add(chunk.address)
            count = min(
                runtime.field(chunk.address, "StgTRecChunk.next_entry_idx"),
                layout.constants["TREC_CHUNK_NUM_ENTRIES"],
            )
            words = runtime.memory.words(chunk.tail_address, count * step)
            yield from zip(words[::step], words[1::step])
            chunk = closures.at(chunk["prev_chunk"])
        record = closures.at(runtime.field(record.address, "StgTRecHeader.enclosing_trec"))


class Waits:
    def __init__(self, stop: Stop) -> None:
        self._stop = stop
        self._closures = stop.closures
        self._field = stop.runtime.field
        self._waits: dict[int, Wait] = {}
        self._mvars: dict[tuple[int, Status], Wait] = {}
        self._queues: dict[int, MVarQueue] = {}
        self._updates: dict[int, tuple[Backtrace, dict[int, int]]] = {}

    def of(self, thread: Thread, like: Wait | None = None) -> Wait | None:
        """None for a thread that is not blocked. `like` is the wait of a thread with an equal stack."""
        if thread.id not in self._waits and thread.blocked:
            try:
                self._waits[thread.id] = self._read(thread, like)
            except DamageError as error:
                self._waits[thread.id] = Wait(WaitKind.UNKNOWN, problem=str(error))
        return self._waits.get(thread.id)

    def _read(self, thread: Thread, like: Wait | None) -> Wait:
        stop = self._stop
        match thread.status:
            case Status.MVAR | Status.MVAR_READ:
                key = thread.block_info, thread.status
                return self._mvars.get(key) or self._mvars.setdefault(key, self._mvar(thread))
            case Status.SLEEPING:
                return Wait(WaitKind.DELAY)
            case Status.INPUT | Status.OUTPUT:
                # Only the select I/O manager keeps a descriptor here. Windows' and poll's keep a pointer.
                descriptor = thread.block_info if thread.block_info < _MAX_SELECTABLE else None
                return Wait(WaitKind.IO, descriptor=descriptor, writes=thread.status is Status.OUTPUT)
            case Status.IO if stop.runtime.way.threaded:
                descriptor, writes = stop.threads.managers.registration(
                    thread.stack_object, like.writes if like else None
                )
                return Wait(WaitKind.IO, descriptor=descriptor, writes=writes)
            case Status.IO:
                return Wait(WaitKind.IO)
            case Status.STM:
                log_entries = transaction_log(stop.runtime, self._closures, thread.address)
                return Wait(
                    WaitKind.STM,
                    tuple(dict.fromkeys(self._closures.at(tvar).address for tvar, _ in log_entries)),
                )
            case Status.BLACK_HOLE:
                return self._black_hole(thread)
            case Status.THROW_TO:
                target = self._field(self._closures.at(thread.block_info).address, "MessageThrowTo.target")
                return Wait(WaitKind.THROW_TO, thread=stop.threads.at(target))
            case Status.FOREIGN_CALL:
                from ..cstack.foreign_calls import callbacks, safe_call

                callback = stop.shared(callbacks).get(thread.id)
                return Wait(WaitKind.FOREIGN_CALL, thread=callback, call=safe_call(stop, thread))
        return Wait(WaitKind.UNKNOWN)

    def seconds_left(self, thread: Thread) -> float | None:
        """Of a sleep. Only a process knows the time, and a core that has kept it."""
        stop = self._stop
        with log.skipping("a timer", DamageError):
            if thread.status is Status.SLEEPING and (seen := stop.shared(observed)):
                # The select I/O manager keeps nanoseconds in block_info, where they fit.
                deadline = (
                    thread.block_info
                    if stop.runtime.word_size == 8 and stop.runtime.version < (9, 15, 0)
                    else None
                )
                if stop.runtime.way.threaded:
                    deadline = stop.threads.managers.deadline(thread.stack_object)
                return deadline and max(0, deadline - seen.clock) / 1e9
        return None

    def _mvar(self, thread: Thread) -> Wait:
        mvar = self._closures.expect(thread.block_info, *MVARS)
        kind = WaitKind.TAKE_MVAR if self._closures.is_empty(mvar) else WaitKind.PUT_MVAR
        return Wait(WaitKind.READ_MVAR if thread.status is Status.MVAR_READ else kind, (mvar.address,))

    def queue(self, thread: Thread, wait: Wait) -> MVarQueue | None:
        """The threads that are blocked on the same MVar, this one included."""
        if wait.kind not in MVAR_WAITS:
            return None
        if thread.block_info not in self._queues:
            first = list(islice(self._queued(wait.objects[0]), LISTED + 1))
            self._queues[thread.block_info] = MVarQueue(first, self.blocked_counts[thread.block_info])
        return self._queues[thread.block_info]

    @cached_property
    def blocked_counts(self) -> Counter[int]:
        """By MVar, the number of threads that are blocked on it."""
        return Counter(map(itemgetter(BLOCK_INFO), self._stop.threads.records))

    def _queued(self, mvar: int) -> Iterator[int]:
        with log.skipping("the rest of an MVar's queue", DamageError):
            pointer = self._field(mvar, "StgMVar.head")
            for _ in range(_MAX_QUEUE_STEPS):
                # The entry of an interrupted thread becomes an indirection or a null message.
                entry = self._closures.value_at(pointer)
                if entry.constructor:
                    return
                if len(entry.pointers) > 1:
                    yield self._stop.threads.at(self._field(entry.address, "StgMVarTSOQueue.tso")).id
                pointer = self._field(entry.address, "StgMVarTSOQueue.link")

    def _black_hole(self, thread: Thread) -> Wait:
        message = self._closures.at(thread.block_info)
        hole = self._closures.value_at(self._field(message.address, "MessageBlackHole.bh"))
        if hole.type != ClosureType.BLACKHOLE:
            return Wait(WaitKind.UNKNOWN, problem="the thunk that it needs has just been evaluated")
        owner = self._stop.threads.at(self._closures.evaluator(hole).address)
        backtrace, index = self.update_frame(owner, hole.address)
        thunk = None if index is None else describe_frame(self._stop, backtrace.stack[index]).name
        named = thunk if thunk and (thunk.location or thunk.module) else None
        return Wait(WaitKind.BLACK_HOLE, (hole.address,), owner, named)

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
