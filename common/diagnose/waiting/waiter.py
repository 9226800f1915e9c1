"""What the recognisers of libraries' types ask about a blocked thread."""

from __future__ import annotations

from functools import cached_property
from itertools import takewhile
from typing import TYPE_CHECKING, NamedTuple

from ...binary.closure_types import MVARS, ClosureType
from ...closure_decode import name_of
from ...rts.waits import Mask, WaitKind, Waits, masking
from .mentions import VARIABLES
from .resource import Resource, ResourceKind, WaitRole

if TYPE_CHECKING:
    from collections.abc import Iterable

    from ...closure_decode import Closure
    from ...rts.threads import Thread
    from ...rts.waits import Wait
    from ...stop import Stop
    from .holders import Holders
    from .mentions import Mentions

_TOP_FRAMES = 6
_MAX_ITEMS = 100_000
_CROWD = 8
_SOON = 512  # bytes of code
_MAX_TVARS = 10_000
_NEAR_DEPTHS = (1, 3, 5)
_MVAR_MODULES = ("Control.Concurrent.MVar", "GHC.Internal.Control.Concurrent.MVar")


class _TopFrame(NamedTuple):
    is_catch: bool
    pointers: list[int]


class Waiter:
    """A thread that is blocked on variables, and what its recognisers ask about it."""

    def __init__(self, stop: Stop, mentions: Mentions, holders: Holders, thread: Thread, wait: Wait) -> None:
        self.stop, self.mentions, self.holders = stop, mentions, holders
        self.thread = thread
        self.kind = wait.kind
        self.variables = wait.objects[:_MAX_TVARS]

    @cached_property
    def is_masked(self) -> bool:
        """`bracket` and its like acquire with exceptions masked."""
        return masking(self.stop.runtime, self.thread) is not Mask.NONE

    @cached_property
    def has_just_masked(self) -> bool:
        """A worker's loop may run masked, too. The frame that unmasks is left out in tail position."""
        stack = self.stop.backtrace(self.thread).stack
        names = [self.stop.names.of_table(frame.table) for frame in stack.frames(1, 4)]
        unmasks = any((name.name or "").startswith("stg_unmaskAsync") for name in names)
        return unmasks or (bool(names) and names[0].module in _MVAR_MODULES) or self._queue_length > 1

    @property
    def _queue_length(self) -> int:
        return self.stop.shared(Waits).blocked_counts[self.variables[0]]

    @cached_property
    def puts_back(self) -> bool:
        """Whether it is one of a crowd whose code keeps the MVar in hand, and soon calls putMVar."""
        stop, mvar = self.stop, self.variables[0]
        if self.kind is not WaitKind.TAKE_MVAR or self._queue_length < _CROWD or len(self._frames) < 2:
            return False
        kept = [each.address for each in self.mentions.of(self._frames[1].pointers, 0) if each.type in MVARS]
        if kept != [mvar]:
            return False
        from ...target.cpu import code_in

        start = stop.tables.entry_code(stop.backtrace(self.thread).stack[1].table.address)
        code, procedure = code_in(stop.memory), stop.names.procedures.around(start)
        inside = takewhile(
            lambda at: at % 8 or stop.names.procedures.around(at) == procedure, range(start, start + _SOON)
        )
        jumps = filter(stop.runtime.is_code, filter(None, map(code.jump_at, inside)))
        targets = {stop.names.of_code(target).name for target in jumps}
        # A worker that serves a mailbox takes again.
        return "stg_putMVarzh" in targets and "stg_takeMVarzh" not in targets

    @cached_property
    def _frames(self) -> list[_TopFrame]:
        frames = []
        for frame in self.stop.backtrace(self.thread).stack.frames(0, _TOP_FRAMES):
            pointers = [field.value for field in self.stop.frames.fields(frame) if field.is_pointer]
            frames.append(_TopFrame(frame.table.type == ClosureType.CATCH_FRAME, pointers))
        return frames

    def in_frames(self, start: int, end: int = _TOP_FRAMES) -> list[Closure]:
        return self.mentions.of(pointer for _, pointers in self._frames[start:end] for pointer in pointers)

    @cached_property
    def _in_handler(self) -> list[Closure]:
        """What the handler that guards the wait itself refers to."""
        index = next((n for n, (is_catch, _) in enumerate(self._frames[:3]) if is_catch), None)
        return [] if index is None else self.in_frames(index, index + 1)

    def will_release(self, variable: int, after: int = 1) -> bool:
        """Whether it waits as `bracket` does, with the variable in hand for when it is done."""
        return self.is_masked and any(each.address == variable for each in self.in_frames(after, after + 1))

    def queued_in(self, constructor: str) -> Closure | None:
        """The state of a structure in which it has queued a variable of its own."""
        near = [each for each in self._in_handler if each.type in VARIABLES]
        if not self.is_masked or not any(each.address in self.variables for each in near):
            return None
        return next(
            (each for each in near if name_of(self.mentions.contents(each.address)) == constructor), None
        )

    def holding(self, constructor: str) -> list[int]:
        """Those of its TVars that hold a value with this constructor."""
        return self._by_constructor.get(constructor, [])

    @cached_property
    def _by_constructor(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for tvar in self.variables if self.kind is WaitKind.STM else ():
            found.setdefault(name_of(self.mentions.contents(tvar)), []).append(tvar)
        return found

    @cached_property
    def _releases(self) -> list[int]:
        """What its frames hold above the first handler that is not the wait's own."""
        above = [*self._frames[1:3], *takewhile(lambda frame: not frame.is_catch, self._frames[3:])]
        held = [pointer for frame in above if not frame.is_catch for pointer in frame.pointers]
        return held if self.is_masked else []

    def held(self, kind: ResourceKind, role: WaitRole, variable: int) -> Resource:
        """With the threads that have taken a part of it."""
        holds = self.holders.holds.get(variable) or self.holders.holds_like(self._releases, variable)
        return Resource(kind, role, variable, [hold.thread for hold in holds], holds)

    def reads_like(self, reader: Thread) -> bool:
        """Whether it has come the same way as a thread that waits for input."""
        wait = self.stop.shared(Waits).of(reader)
        ours, theirs = (self.stop.backtrace(each).stack.keys for each in (self.thread, reader))
        return bool(wait and wait.writes is False) and len(ours) > 2 and ours[2:] == theirs[2 - len(ours) :]

    def number(self, closure: Closure | None) -> int | None:
        """An Int, or a small Integer or Natural."""
        if not (closure and name_of(closure) in ("I#", "IS", "NS")):
            return None
        return self.stop.memory.integer(closure.fields()[0].address, self.stop.memory.word_size, signed=True)

    def length(self, cell: Closure | None) -> int:
        """Of a list, as far as it is evaluated."""
        length = 0
        while name_of(cell) == ":" and length < _MAX_ITEMS:
            cell, length = self.mentions.field(cell, 1), length + 1
        return length

    def others_near(self, variables: Iterable[int]) -> list[tuple[Thread, set[int]]]:
        """The threads that refer most directly to any of some variables, without waiting for them."""
        wanted = set(variables)
        for depth in _NEAR_DEPTHS:
            near = ((thread, seen) for thread, seen in self.holders.nearby(depth) if seen & wanted)
            if found := [
                (thread, seen) for thread, seen in near if not self.holders.waits_for(thread, wanted)
            ]:
                return found
        return []
