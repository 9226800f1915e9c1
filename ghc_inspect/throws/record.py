"""One throw, kept with as little work as possible: nothing is named until it is reported."""

from functools import cached_property
from itertools import chain

from ghc_common import log
from ghc_common.binary.closure_types import THUNKS, ClosureType
from ghc_common.errors import DamageError
from ghc_common.exceptions.throw import Throw, catch_frames, handler_of
from ghc_common.exceptions.value import Thrown, makers, thrown_value, unwrap
from ghc_common.render.text import Report
from ghc_common.stacks.frame_names import describe_frame

from .likeness import Glimpse, collections, glimpse
from .recording import RecordedStop

_NEAR, _WHOLE_VALUE = 12, 700  # objects: to know an exception again, and to show it
_KEPT_FRAMES = 48  # at each end, whose thunks and handlers can be named later
_COMPARED_FRAMES = 100_000
_ENDINGS = ("ExitCode", "ThreadKilled", "UserInterrupt", "AsyncCancelled")
_SILENT_IN_THREADS = ("BlockedIndefinitelyOnMVar", "BlockedIndefinitelyOnSTM")


class ThrowRecord:
    def __init__(self, stop: RecordedStop, throw: Throw, *, in_io: bool, is_uncaught: bool) -> None:
        self.stop = self.value_stop = stop
        self.throw = throw
        self.is_pure = not (in_io or throw.is_async)
        self.is_uncaught = is_uncaught
        self.catches = catch_frames(stop, throw.stack)
        flags = stop.runtime.field(throw.thread.address, "StgTSO.flags")
        self.is_masked = bool(flags & stop.runtime.layout.constants["TSO_BLOCKEX"])
        self.makers = makers(stop, throw.exception)
        self.collections = collections(stop)
        self.pointer = throw.exception  # as of `value_stop`
        self.dictionaries: tuple[int, ...] = ()
        self.wrapper: Glimpse | None = None  # the SomeException, once it is evaluated
        self.payload: Glimpse | None = None
        self.as_thrown = glimpse(stop, throw.exception, 3 * _NEAR if throw.is_async else _NEAR)
        self.report: Report | None = None  # where the throw's stop was too large to keep
        self.doubts: list[str] = []
        self.message: str | None = None
        self.look_again(stop, throw.exception)

    def keep_frames(self) -> None:
        """Read what the names of frames depend on."""
        stop, stack = self.stop, self.throw.stack
        ends = chain(range(len(stack))[:_KEPT_FRAMES], range(_KEPT_FRAMES, len(stack))[-_KEPT_FRAMES:])
        updates = stop.binary.known_frames.update_frames
        with log.skipping("what a frame holds", DamageError):
            for index in ends:
                if stack.keys[index] in updates:
                    stop.closures.at(stop.runtime.field(stack[index].address, "StgUpdateFrame.updatee"))
            for index in self.catches[:_KEPT_FRAMES]:
                stop.closures.value_at(handler_of(stop, stack, index))

    def look_again(self, stop: RecordedStop, pointer: int) -> int | None:
        """At the exception, which a handler may have evaluated since. The result is its thunk, if not."""
        with log.skipping("the exception", DamageError):
            closure = stop.closures.value_at(pointer)
            if closure.type in THUNKS or closure.type == ClosureType.BLACKHOLE:
                return closure.address
            dictionaries, payload = unwrap(stop, pointer)
            if payload:
                self.wrapper = glimpse(stop, pointer, 1)
                self.value_stop, self.pointer = stop, pointer
                self.dictionaries = tuple(each.address for each in dictionaries)
                self.payload = glimpse(stop, payload, _WHOLE_VALUE if self.is_uncaught else _NEAR)
                self.__dict__.pop("thrown", None)
        return None

    @cached_property
    def thrown(self) -> Thrown:
        return thrown_value(self.value_stop, self.pointer)

    @property
    def is_constant(self) -> bool:
        """Unrelated throws may then throw this very object."""
        roots = (each.objects.get(()) for each in (self.as_thrown, self.payload) if each)
        return any(root and root.is_static for root in roots)

    @property
    def ends_program(self) -> bool:
        """A call from C ends the program if it dies, except the one that `forkOS` makes."""
        stop, (thread, stack, *_) = self.stop, self.throw
        if not (self.is_uncaught and thread.in_call and len(self.catches) <= 1):
            return False
        if not (stop.runtime.way.threaded and self.catches) or thread.id == stop.threads.main_id:
            return True
        return (describe_frame(stop, stack[self.catches[0]]).name.module or "").endswith("TopHandler")

    @property
    def constructor(self) -> str | None:
        """It is much quicker to find than the type."""
        payload, tables = self.payload and self.payload.objects.get(()), self.stop.tables
        return (
            tables.constructor(tables.at(payload.contents[0])).name if payload and payload.is_value else None
        )

    @property
    def is_failure(self) -> bool:
        """Not so an exception that only asks a thread or the program to end."""
        if self.constructor in ("ExitSuccess", "ExitFailure"):
            return False
        return not any(map(self.thrown.matches, _ENDINGS + _SILENT_IN_THREADS * (not self.ends_program)))

    @cached_property
    def calls(self) -> tuple[int, ...]:
        """Its frames without the update frames, which the runtime rewrites and merges."""
        known = self.stop.binary.known_frames
        return tuple(
            key
            for key in self.throw.stack.keys[-_COMPARED_FRAMES:]
            if key not in known.update_frames and key not in known.thunks
        )

    @cached_property
    def after_handler(self) -> tuple[int, ...] | None:
        """Those of `calls` that remain when the first handler starts."""
        key = self.throw.stack.keys[self.catches[0]] if self.catches else None
        return self.calls[self.calls.index(key) + 1 :] if key and key in self.calls else None
