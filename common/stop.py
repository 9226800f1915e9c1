"""One stop of one Haskell program: the readers of its memory, put together."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from . import log
from .binary.closure_types import ClosureType
from .closure_decode import Closures
from .cstack.live_sp import Activation, LiveSp
from .errors import DamageError
from .loaded import Binary
from .rts.threads import Thread, Threads
from .sharing import Sharing
from .stacks.c_variables import interpreter_sps, raising_sps
from .stacks.frames import Frames
from .stackwalk import Stack, StackWalker

if TYPE_CHECKING:
    from collections.abc import Iterable

    from .target.backend import Backend


class Backtrace(NamedTuple):
    thread: Thread
    activation: Activation | None  # for a thread that is executing
    stack: Stack


class Stop(Sharing):
    """Everything is read on demand and cached, so make a new one after the process has run.

    Given the `binary` of an earlier stop, that takes microseconds.
    """

    def __init__(self, backend: Backend, binary: Binary | None = None) -> None:
        super().__init__()
        self.backend = backend
        self.binary = binary = binary or Binary(backend)
        self.tables, self.ipe, self.names = binary.tables, binary.ipe, binary.names
        self.runtime = binary.runtime_at(backend)
        self.memory = self.runtime.memory
        self.closures = Closures(self.runtime, self.tables)
        self.frames = Frames(self.runtime, self.closures)
        self.walker = StackWalker(self.runtime, self.closures, self.frames, binary.known_frames)
        self.live_sp = LiveSp(self.runtime, self.tables, self.names)

    def caveats(self) -> list[str]:
        """What may make any answer incomplete, such as a truncated core or an unknown release of GHC."""
        return [*self.backend.caveats(), *filter(None, [self.runtime.caveat])]

    @cached_property
    def threads(self) -> Threads:
        return Threads(self.runtime, self.closures)

    def activation(self, thread: Thread) -> Activation | None:
        """Where a thread's code stands, if a capability is executing it."""
        if not self.threads.is_executing(thread):
            return None
        with log.skipping("a running thread's registers", DamageError):
            chunk = self.walker.bounds(thread.stack_object)
            for os_thread in self._possible_owners(thread):
                found = self.live_sp.find(os_thread, chunk)
                if found and not self._is_callers(found, thread):
                    return found
        return None

    def interpreter_sp(self, thread: Thread) -> int | None:
        """The stack pointer of a thread that the interpreter is executing, whose saved one is stale."""
        if thread.interpreted and self.threads.is_executing(thread):
            with log.skipping("the interpreter's stack pointer", DamageError):
                chunk = self.walker.bounds(thread.stack_object)
                owners = self._possible_owners(thread)
                sps = (sp for owner in owners for sp in interpreter_sps(self.runtime, owner, chunk))
                return self._first_sound(thread, sps)
        return None

    def _raising_sp(self, thread: Thread) -> int | None:
        """That of a thread which is being given an asynchronous exception."""
        with log.skipping("the stack pointer of a thread that is being interrupted", DamageError):
            chunk = self.walker.bounds(thread.stack_object)
            return self._first_sound(thread, raising_sps(self.runtime, thread.stack_object, chunk))
        return None

    def _first_sound(self, thread: Thread, sps: Iterable[int]) -> int | None:
        return next((sp for sp in sps if self.walker.walk(thread.stack_object, sp, 1).complete), None)

    def _possible_owners(self, thread: Thread) -> list[int]:
        owner = self.threads.os_thread_of(thread)
        return self.backend.os_threads() if owner is None else [owner]

    def _is_callers(self, found: Activation, thread: Thread) -> bool:
        """Just before or after a callback runs, the nearest Haskell code on the C stack is its caller's.

        The in-call's result variable lies on the C stack between the two.
        """
        field = self.runtime.field
        try:
            in_call = field(field(thread.capability, "Capability.running_task"), "Task.incall")
            result = field(in_call, "InCall.ret")
        except DamageError:
            return False
        innermost = self.backend.registers(found.os_thread)[self.runtime.machine.c_sp]
        return innermost < result < found.c_sp

    def backtrace(self, thread: Thread | None = None, max_chunks: int | None = None) -> Backtrace:
        """A thread's stack; by default, that of `threads.current()`."""
        thread = thread or self.threads.current()
        if thread.finished:
            return Backtrace(thread, None, Stack(self.walker.chunks))
        activation = self.activation(thread)
        sp = self._first_frame(activation) if activation else self.interpreter_sp(thread)
        stack = self.walker.walk(thread.stack_object, sp, max_chunks)
        if stack.problem and not stack and self.threads.is_being_made(thread):
            stack = Stack(self.walker.chunks)
        elif stack.problem and (sp := self._raising_sp(thread)):
            stack = self.walker.walk(thread.stack_object, sp, max_chunks)
        return Backtrace(thread, activation, stack)

    def _first_frame(self, activation: Activation) -> int | None:
        """An `stg_ap_*` frame that was entered directly has no header, so a stale one could pass for it."""
        sp = activation.sp
        if sp and activation.c_pc is not None and self.live_sp.callee(activation.pc) == "barf":
            table = self.names.table_before(activation.pc)
            applies = table and (self.names.of_table(table).name or "").startswith("stg_ap_")
            if table and applies and table.type == ClosureType.RET_SMALL:
                return sp + self.frames.size(sp, table) * self.runtime.word_size
        return sp
