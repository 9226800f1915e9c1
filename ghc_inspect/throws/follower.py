"""Where each OS thread of a process must stop for its throws to be seen, at a bounded cost.

A stop costs far more than a throw. So when they come too fast, a thread rests: it no longer stops at throws,
but only at what a fatal one would go on to do. That is to enter an outer handler, where the throw can be
read back, or to enter `bracket`, which would hide it. The second wakes the thread for a few throws.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ghc_common import log
from ghc_common.errors import InspectError
from ghc_common.exceptions.throw import Throw, catch_frames, running_thread
from ghc_common.stackwalk import Stack

from .journal import UNSEEN, Journal
from .likeness import collections
from .record import ThrowRecord
from .recording import RecordedStop
from .unseen import handler_code, read_back

_STOP_SECONDS = 100e-6  # that the kernel takes, around what is measured here
_DEAREST_STOP = 0.02  # that is charged: the first also reads the binary
_GRACE = 8  # throws that a thread is watched for, whatever the credit
_MAX_DEBT = 0.1
_WORTH_WAKING = 0.03
_MAX_MESSAGE_BYTES = 1000
_MAX_WATCHED_WRITES = 8


@dataclass
class Budget:
    """Seconds that stops may take: so many at once, and after that a share of the time."""

    most: float
    share: float
    _spent: float = 0.0
    _since: float = field(default_factory=time.monotonic)

    def charge(self, seconds: float = 0.0) -> float:
        """The credit that is left."""
        now = time.monotonic()
        self._spent = max(0.0, self._spent - (now - self._since) * self.share) + seconds
        self._since = now
        return self.most - self._spent


@dataclass
class ThreadState:
    code: Sequence[int | None]  # where it is to stop
    written: int | None = None  # the thunk whose evaluation it is to stop at
    is_resting: bool = False
    grace: int = _GRACE
    in_io: bool = False  # it has just passed raiseIO#
    awaited: ThrowRecord | None = None
    collections: int = 0  # as of `written`
    writes: int = 0


class Follower:
    def __init__(self, journal: Journal, budget: Budget) -> None:
        self.journal = journal
        self._sites = journal.sites
        self._budget = budget
        self._catch_info = 0
        self._top_handlers: set[int] = set()

    def awake(self) -> ThreadState:
        return ThreadState([self._sites.synchronous, self._sites.asynchronous, self._sites.in_io])

    @property
    def seconds_to_wake(self) -> float:
        return max(0.0, _WORTH_WAKING - self._budget.charge()) / self._budget.share

    def hit(self, thread: int, raw: bytes, state: ThreadState) -> Callable[[], None] | None:
        """Updates `state`. The result is long work that must be done before the thread goes on."""
        started, running = time.monotonic(), self.journal.running
        pc = running.machine.registers_in(raw)[running.machine.pc]
        if pc == self._sites.in_io:
            state.in_io = True
        elif pc == self._sites.mask:
            self._wake(state, _GRACE // 2)
        else:
            with log.skipping("a throw", InspectError):
                stop = RecordedStop(running, self.journal.binary, thread, raw)
                if self.journal.is_overflow(stop):
                    return lambda: self.journal.add_overflow(stop)
                self._read(stop, pc, state)
        self._budget.charge(min(time.monotonic() - started, _DEAREST_STOP) + _STOP_SECONDS)
        return None

    def wake_if_rested(self, state: ThreadState) -> None:
        if state.is_resting and not self.seconds_to_wake:
            self._wake(state, _GRACE)

    def _wake(self, state: ThreadState, grace: int, *, forget: bool = True) -> None:
        if forget:
            self.journal.miss_some()
        state.code, state.is_resting, state.grace = self.awake().code, False, max(grace, 0)

    def _read(self, stop: RecordedStop, pc: int, state: ThreadState) -> None:
        record = None
        try:
            if pc in (self._sites.synchronous, self._sites.asynchronous):
                in_io, state.in_io = state.in_io, False
                throw = self.journal.throw_at(stop)
                record = throw and self.journal.add(stop, throw, in_io=in_io)
            elif state.is_resting and pc in state.code:
                record = self._at_handler(stop, pc, state)
            elif state.awaited and pc in state.code:
                text = stop.registers[stop.runtime.machine.c_arguments[1]]
                state.awaited.message = stop.memory.c_string(text, _MAX_MESSAGE_BYTES).partition("\n")[0]
                state.code, state.awaited = self.awake().code, None
            else:
                self._at_write(stop, state)
            if record:
                self._after_throw(stop, record, state)
        finally:
            stop.backend.is_over = True

    def _after_throw(self, stop: RecordedStop, record: ThrowRecord, state: ThreadState) -> None:
        state.grace = _GRACE if self._budget.charge() > 0 else state.grace - 1
        if state.is_resting:  # An exception from outside is rare, and may be the one that matters.
            self._wake(state, state.grace, forget=False)
        last = state.awaited
        if state.grace < 0 and not record.ends_program:
            self._rest(stop, record, state)
        elif not (last and last.is_uncaught and last.throw.thread.id == record.throw.thread.id):
            state.code, state.awaited, state.writes = self.awake().code, record, 0
            self._await(stop, record.pointer, state)

    def _await(self, stop: RecordedStop, pointer: int, state: ThreadState) -> None:
        """What was thrown is mostly a thunk, whose type and identity show once a handler has evaluated it."""
        record = state.awaited
        state.written = record.look_again(stop, pointer) if record else None
        state.collections = collections(stop)
        if record and not state.written:
            if record.is_uncaught and record.is_failure:
                # A stripped runtime's names are found through structures that it frees as it exits.
                printing = stop.runtime.images.symbol_named("errorBelch")
                if printing and self.journal.values and stop.runtime.machine.c_arguments:
                    state.code = [*state.code[:3], printing.address]
                    return
            state.awaited = None

    def _at_write(self, stop: RecordedStop, state: ThreadState) -> None:
        address, state.written, state.writes = state.written, None, state.writes + 1
        if address is None or collections(stop) != state.collections or state.writes > _MAX_WATCHED_WRITES:
            state.awaited = None  # The collector has moved it on another OS thread, or it is garbage.
        elif (header := stop.memory.word(address)) & 1:
            state.written, state.collections = header - 1, state.collections + 1
        else:
            self._await(stop, address, state)

    def _rest(self, stop: RecordedStop, record: ThrowRecord, state: ThreadState) -> None:
        self.journal.miss_some()
        stack, may_wake = record.throw.stack, self._budget.charge() > -_MAX_DEBT
        handlers = [handler_code(stop, stack, index) for index in (*record.catches[:8], *record.catches[-1:])]
        tops = handlers[-1:]
        if not stop.runtime.way.threaded and not record.throw.thread.in_call:
            for thread in stop.threads.bound()[:1]:  # The main thread shares this OS thread.
                main = stop.walker.walk(thread.stack_object)
                tops += [handler_code(stop, main, index) for index in catch_frames(stop, main)[-1:]]
        self._top_handlers.update(filter(None, tops))
        self._catch_info = stack.keys[record.catches[-1]] if record.catches else self._catch_info
        outer = [each for each in handlers if each not in (*handlers[:1], *tops)][:1]
        # The throws that come too fast may be asynchronous, or may all reach the top of short threads.
        asynchronous = None if record.throw.is_async else self._sites.asynchronous
        others = [*outer, self._sites.mask] if may_wake else []
        wanted = dict.fromkeys([*reversed(tops), asynchronous, *others])
        state.code = [each for each in wanted if each and each not in handlers[:1]][:4]
        state.is_resting, state.grace, state.written, state.awaited = True, 0, None, None

    def _at_handler(self, stop: RecordedStop, pc: int, state: ThreadState) -> ThrowRecord | None:
        thread = running_thread(stop, stop.stg_register("BaseReg"))
        if self.journal.was_interrupted(thread.id):
            self._wake(state, _GRACE // 2, forget=False)
            return None
        self._wake(state, _GRACE // 2)
        found = read_back(stop, self._sites, self._catch_info)
        exception = stop.memory.word(stop.stg_register("Sp") - stop.runtime.word_size)
        throw, is_whole = found or (
            Throw(thread, Stack(stop.walker.chunks), exception, is_async=False),
            False,
        )
        if not is_whole and pc not in self._top_handlers:
            return None
        record = self.journal.add(stop, throw, in_io=True, at_top=not is_whole)
        if not is_whole:
            lost = "Its outer frames" if found else "Its frames"
            record.doubts = [f"{UNSEEN} {lost} could not be read back."]
        return record
