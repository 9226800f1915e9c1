"""The threaded runtime's I/O and timer managers, and the threads that wait for them.

They are ordinary Haskell (`GHC.Event.Thread`), so `threadDelay` and `threadWaitRead` look like `takeMVar`.
Each runs under an exception handler that holds parts of its manager. That identifies it without symbols,
because constructors carry their own names.
"""

from __future__ import annotations

from enum import StrEnum
from typing import TYPE_CHECKING

from ..binary.closure_types import ARRAYS, FUNCTIONS, MUT_VARS, MVARS, ClosureType
from ..errors import DamageError
from .thread_status import Status

if TYPE_CHECKING:
    from ..closure_decode import Closure, Closures
    from ..discovery.runtime import Runtime
    from ..stacks.frames import Frames
    from ..stackwalk import Stack

_EVENT_MODULES = ("GHC.Event", "GHC.Internal.Event")
_OUTER_FRAMES = 8  # a manager's loop installs its handler as soon as its thread starts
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

    def descriptor(self, stack_object: int) -> int | None:
        """For a wait for I/O. The handler holds the bounds of the manager's table, then the registration."""
        handler = self._handler_of_top(stack_object)
        words = [field for field in handler.fields() if not field.is_pointer] if handler else []
        if len(words) < 4 or words[0].value or self._runtime.version >= _SORTS_FIELDS_BY_SIZE:
            return None
        return self._runtime.memory.integer(words[2].address, 4)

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
        is_alive = flag.constructor and flag.constructor.name == "False"
        return Status.SLEEPING if is_queue and is_alive else Status.MVAR


def _is_event_value(closure: Closure) -> bool:
    constructor = closure.constructor
    return constructor is not None and constructor.module.startswith(_EVENT_MODULES)
