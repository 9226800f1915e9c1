"""The runtime's record of OS threads (tasks) and of the calls that cross between C and Haskell (in-calls)."""

from __future__ import annotations

import struct
from bisect import bisect_left
from functools import cached_property
from typing import TYPE_CHECKING

from .. import log
from ..errors import DamageError

if TYPE_CHECKING:
    from ..discovery.runtime import Runtime

_MAX_NESTING = 10_000
_PTHREAD_BYTES, _MUSL_PTHREAD_BYTES = 2048, 64
_MAX_STACK_IN_USE = 1 << 20


class Tasks:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    @cached_property
    def foreign_calls(self) -> dict[int, int]:
        """The in-call of each thread that is in a safe foreign call, by TSO."""
        runtime = self._runtime
        calls: dict[int, int] = {}
        for capability in runtime.capabilities:
            with log.skipping("a capability's foreign calls", DamageError):
                first = runtime.field(capability, "Capability.suspended_ccalls")
                for call in runtime.linked(first, "InCall.next"):
                    calls.setdefault(runtime.field(call, "InCall.suspended_tso"), call)
        return calls

    def caller(self, in_call: int) -> int:
        """The TSO whose foreign call made this in-call, or 0."""
        outer = self._runtime.field(in_call, "InCall.prev_stack")
        return self._runtime.field(outer, "InCall.suspended_tso") if outer else 0

    def nesting(self, in_call: int) -> int:
        """How many in-calls its OS thread is in, with this one."""
        return sum(1 for _ in self._runtime.linked(in_call, "InCall.prev_stack", _MAX_NESTING))

    def os_thread(self, task: int) -> int | None:
        """The kernel's id for a task's thread. Only the threaded runtime records anything about it."""
        if not task or not self._runtime.layout.has("Task.id"):
            return None
        try:
            handle = self._runtime.field(task, "Task.id")
            if handle in self._os_threads:
                return handle  # Windows stores the id itself.
            # A pthread_t points to the C library's record, which holds the id at an offset of its own.
            # musl's is small, and may end its mapping.
            memory = self._runtime.memory
            record = memory.bytes_at(handle, _PTHREAD_BYTES) or memory.read(handle, _MUSL_PTHREAD_BYTES)
        except DamageError:
            return None
        numbers = struct.unpack(f"{self._runtime.machine.struct_prefix}{len(record) // 4}I", record)
        matches = self._os_threads.intersection(numbers)
        return matches.pop() if len(matches) == 1 else self._running_below(handle)

    def _running_below(self, handle: int) -> int | None:
        """The C library keeps a thread's record at the top of its stack, which a core may have left blank."""
        index = bisect_left(self._stack_pointers, (handle, 0)) - 1
        if index < 0 or handle - self._stack_pointers[index][0] > _MAX_STACK_IN_USE:
            return None
        return self._stack_pointers[index][1]

    @cached_property
    def _stack_pointers(self) -> list[tuple[int, int]]:
        registers, name = self._runtime.backend.registers, self._runtime.machine.c_sp
        return sorted((registers(thread).get(name, 0), thread) for thread in self._os_threads)

    @cached_property
    def _os_threads(self) -> set[int]:
        return set(self._runtime.backend.os_threads())
