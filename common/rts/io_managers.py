"""The threaded runtime's I/O and timer managers, and the threads that wait for them.

They are ordinary Haskell (`GHC.Event.Thread`), so `threadDelay` and `threadWaitRead` look like `takeMVar`.
Each runs under an exception handler that holds parts of its manager. That identifies it without symbols,
because constructors carry their own names.
"""

from __future__ import annotations

from enum import StrEnum
from itertools import islice
from typing import TYPE_CHECKING

from .. import log
from ..binary.closure_types import ARRAYS, FUNCTIONS, MUT_VARS, MVARS, ClosureType
from ..closure_decode import name_of
from ..errors import DamageError
from .thread_status import Status

if TYPE_CHECKING:
    from ..closure_decode import Closure, Closures
    from ..discovery.runtime import Runtime
    from ..stacks.frames import Frames
    from ..stackwalk import Stack

_EVENT_MODULES = ("GHC.Event", "GHC.Internal.Event")
_OUTER_FRAMES = 8  # a manager's loop installs its handler as soon as its thread starts
_TABLE_BOXES = 6  # an MVar, an IORef and a record, each perhaps with its box
_MAX_STEPS = 256
_EVENT_READ = 1
_PROFILING_FRAMES = 2
_SORTS_FIELDS_BY_SIZE = (9, 15, 0)


class Manager(StrEnum):
    IO = "io_manager"
    TIMER = "timer_manager"


class IoManagers:
    def __init__(self, runtime: Runtime, closures: Closures, frames: Frames) -> None:
        self._runtime = runtime
        self._closures = closures
        self._frames = frames
        self._kinds: dict[int, Status] = {}

    def status(self, stack_object: int) -> Status:
        """Of a thread in `takeMVar`, which sleeps or waits for I/O if a manager is to fill the MVar."""
        try:
            handler = self._runtime.way.threaded and self._handler_of_top(stack_object)
            if not handler:
                return Status.MVAR
            if handler.table.address not in self._kinds:
                self._kinds[handler.table.address] = self._cancels(handler)
        except DamageError:
            return Status.MVAR
        return self._kinds[handler.table.address]

    def registration(self, stack_object: int, writes: bool | None = None) -> tuple[int | None, bool | None]:
        """The descriptor of a wait for I/O, and whether it is to be written, unless that is known.

        The handler holds the manager's tables and their bounds, then the key of its registration.
        """
        handler = self._handler_of_top(stack_object)
        words = [field for field in handler.fields() if not field.is_pointer] if handler else []
        if not handler or len(words) < 4 or words[0].value or self._runtime.version >= _SORTS_FIELDS_BY_SIZE:
            return None, None
        number, key = self._runtime.memory.integer(words[2].address, 4), words[-1].value
        with log.skipping("the direction of a wait for I/O", DamageError):
            return number, self._is_for_writing(handler, number, key) if writes is None else writes
        return number, None

    def _is_for_writing(self, handler: Closure, number: int, key: int) -> bool | None:
        tables = next(part for part in self._parts(handler) if part.type in ARRAYS)
        table = self._closures.value_at(self._element(tables, number))
        for _ in range(_TABLE_BOXES):
            inner = (
                table["value"] if table.type in MVARS else table["var"] if table.type in MUT_VARS else None
            )
            if table.type in ARRAYS or not (inner or table.pointers):
                break
            table = self._closures.value_at(inner or table.pointers[0])
        pending = [self._element(table, number)] if table.type in ARRAYS else []
        # Each bucket has a lazy list of FdData: the descriptor, the key and the events.
        for pointer in islice(pending, _MAX_STEPS):
            part = self._closures.value_at(pointer)
            if name_of(part) == "FdData":
                if key in part.words[:-1]:
                    return not part.words[-1] & _EVENT_READ
            else:
                pending += part.pointers
        return None

    def _element(self, array: Closure, number: int) -> int:
        """The manager's tables have a power of two of slots."""
        return self._runtime.memory.word(
            array.tail_address + (number & array.length - 1) * self._runtime.word_size
        )

    def deadline(self, stack_object: int) -> int | None:
        """Of a thread in `threadDelay`, by CLOCK_MONOTONIC in nanoseconds."""
        handler = self._handler_of_top(stack_object)
        if not handler or self._runtime.word_size != 8 or self._runtime.version >= _SORTS_FIELDS_BY_SIZE:
            return None
        # The timeouts are a binary trie: each node has a key, a deadline and the bit that divides the rest.
        node, key = selected(self._closures, self._parts(handler)[0]["var"]), handler.words[-1]
        for _ in range(_MAX_STEPS):
            words = node.words if _is_event_value(node) else []
            if words[:1] == [key]:
                return words[1]
            if len(words) < 3:
                break
            node = self._closures.value_at(node.pointers[2 if key & words[2] else 1])
        return None

    def service(self, stack: Stack) -> Manager | None:
        """The manager whose own thread has this stack."""
        for index in range(max(0, len(stack) - _OUTER_FRAMES), len(stack) * self._runtime.way.threaded):
            try:
                frame = stack[index]
                is_catch = frame.table.type == ClosureType.CATCH_FRAME
                parts = self._parts(self._handler(frame.address)) if is_catch else []
                types = {part.type for part in parts}
                if any(map(_is_event_value, parts)) and types & MUT_VARS and not types & ARRAYS:
                    return Manager.IO if types & MVARS else Manager.TIMER
            except DamageError:
                continue
        return None

    def _handler_of_top(self, stack_object: int) -> Closure | None:
        address = self._runtime.field(self._closures.at(stack_object).address, "StgStack.sp")
        table = self._frames.table_at(address)
        for _ in range(1 + _PROFILING_FRAMES * self._runtime.way.profiled):
            address += self._frames.size(address, table) * self._runtime.word_size
            table = self._frames.table_at(address)
            if table.type == ClosureType.CATCH_FRAME:
                return self._handler(address)
        return None

    def _handler(self, catch_frame: int) -> Closure:
        return self._closures.value_at(self._runtime.field(catch_frame, "StgCatchFrame.handler"))

    def _parts(self, handler: Closure) -> list[Closure]:
        return list(map(self._closures.value_at, handler.pointers)) if handler.type in FUNCTIONS else []

    def _cancels(self, handler: Closure) -> Status:
        parts = self._parts(handler)
        if any(map(_is_event_value, parts)) and any(part.type in ARRAYS for part in parts):
            return Status.IO
        if len(parts) != 2 or len(handler.words) < 2 or any(part.type not in MUT_VARS for part in parts):
            return Status.MVAR
        # The timeouts, which atomicModifyIORef leaves as a selection, and whether the manager is dead.
        queue, flag = (self._closures.value_at(part["var"]) for part in parts)
        is_queue = _is_event_value(queue) or queue.type in (ClosureType.THUNK_SELECTOR, ClosureType.BLACKHOLE)
        return Status.SLEEPING if is_queue and name_of(flag) == "False" else Status.MVAR


def _is_event_value(closure: Closure) -> bool:
    constructor = closure.constructor
    return constructor is not None and constructor.module.startswith(_EVENT_MODULES)


def selected(closures: Closures, pointer: int) -> Closure:
    """As `value_at`, and through a selection from a pair that exists, as `atomicModifyIORef` leaves."""
    closure = closures.value_at(pointer)
    if closure.type == ClosureType.THUNK_SELECTOR:
        record = closures.value_at(closure["selectee"])
        if record.constructor and closure.table.layout < len(record.pointers):
            return closures.value_at(record.pointers[closure.table.layout])
    return closure
