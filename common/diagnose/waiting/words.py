"""Words for threads and for what they wait for, shared by `ghc threads` and the verdicts on hangs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...binary.code_name import nearest_users
from ...rts.waits import LISTED, VARIABLE_WAITS, Mask, WaitKind, Waits, masking
from ...stacks.frame_names import describe_frame, describe_running
from .resource import WaitRole

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from ...binary.names import Name
    from ...privacy import Privacy
    from ...rts.threads import Thread
    from ...rts.waits import Wait
    from ...stop import Stop
    from .resource import Resource

_MAX_FRAMES_SEARCHED = 64
_MVAR_OPERATIONS = {
    WaitKind.TAKE_MVAR: "takeMVar on the empty",
    WaitKind.READ_MVAR: "readMVar on the empty",
    WaitKind.PUT_MVAR: "putMVar on the full",
}
_MASKS = {Mask.INTERRUPTIBLE: "mask", Mask.UNINTERRUPTIBLE: "uninterruptibleMask"}


def listing(items: list[str], total: int | None = None) -> str:
    """As in "a, b and c", with only the first few of many."""
    shown = items[:LISTED]
    if more := (len(items) if total is None else total) - len(shown):
        shown.append(f"{more:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def at_place(name: Name | None) -> str:
    if name is None:
        return ""
    return f" in {name.qualified}" * bool(name.name) + f" at {name.location}" * bool(name.location)


def _is_telling(name: Name) -> bool:
    return name.is_users or not (name.inferred or (name.module or "").endswith(".Internal"))


def _duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:,.0f} {unit}"
    return f"{seconds:.1f} s" if seconds >= 1 else f"{seconds * 1000:.0f} ms"


class ThreadWords:
    def __init__(self, stop: Stop, privacy: Privacy) -> None:
        self._stop = stop
        self._privacy = privacy
        self._places: dict[int, Name | None] = {}

    def label(self, thread: Thread) -> str:
        if thread.label:
            return f' "{self._privacy.label(thread.label)}"'
        return " (main)" * (thread.id == self._stop.threads.main_id)

    def title(self, thread: Thread) -> str:
        return f"thread {thread.id}{self.label(thread)}"

    def titles(self, threads: Sequence[Thread]) -> str:
        return listing([*map(self.title, threads[:LISTED])], len(threads))

    def names(self, thread: Thread, start: int = 0) -> Iterator[Name]:
        """Of its code, from a frame outwards."""
        _, activation, stack = self._stop.backtrace(thread)
        if activation and not start:
            yield describe_running(self._stop, activation).name
        for frame in stack.frames(start, start + _MAX_FRAMES_SEARCHED):
            if _is_telling(name := describe_frame(self._stop, frame).name):
                yield name

    def place(self, thread: Thread) -> Name | None:
        """The innermost of the user's code."""
        if thread.id not in self._places:
            self._places[thread.id] = nearest_users(self.names(thread))
        return self._places[thread.id]

    def where(self, thread: Thread) -> str:
        return at_place(self.place(thread))

    def resource(self, thread: Thread, wait: Wait) -> Resource | None:
        if wait.kind is WaitKind.DELAY or wait.thread:
            return None
        from .resources import Resources

        return self._stop.shared(Resources).of(thread, wait)

    def time_left(self, thread: Thread) -> str:
        left = self._stop.shared(Waits).seconds_left(thread)
        return "" if left is None else f", with {_duration(left)} left"

    def why_undelivered(self, thread: Thread) -> str:
        """Why an exception does not reach it."""
        mask = _MASKS.get(masking(self._stop.runtime, thread))
        why = "in a foreign call" if thread.in_foreign_call else mask and f"inside {mask}"
        return f", which is {why}" * bool(why)

    def wait(self, thread: Thread, wait: Wait, brief: bool = False) -> str:
        """What follows "waits": in a library's terms if known and, unless brief, the runtime's."""
        plain = self._plain_wait(thread, wait)
        if (resource := self.resource(thread, wait)) is None:
            return plain
        what = f"for {resource.words}"
        if resource.role is WaitRole.LOCK and resource.is_certain and resource.actors:
            holder = resource.actors[0]
            what += f" that {'it' if holder.id == thread.id else self.title(holder)} holds"
        return what if brief or not (wait.kind in VARIABLE_WAITS or wait.call) else f"{what}, {plain}"

    def _plain_wait(self, thread: Thread, wait: Wait) -> str:
        match wait.kind:
            case WaitKind.DELAY:
                return f"in threadDelay{self.time_left(thread)}"
            case WaitKind.IO if wait.descriptor is None:
                return "for I/O"
            case WaitKind.IO:
                verb = {None: "for I/O on", True: "to write to", False: "to read from"}[wait.writes]
                return f"{verb} file descriptor {wait.descriptor}"
            case WaitKind.STM if wait.objects:
                tvars = listing([*map(hex, wait.objects[:LISTED])], len(wait.objects))
                return f"in STM for a change to the TVar{'s' * (len(wait.objects) > 1)} {tvars}"
            case WaitKind.STM:
                return "in an STM retry that read no TVar"
            case WaitKind.BLACK_HOLE if wait.thread:
                who = "it is itself" if wait.thread.id == thread.id else f"{self.title(wait.thread)} is"
                return f"for the thunk {wait.objects[0]:#x}{at_place(wait.thunk)}, which {who} evaluating"
            case WaitKind.THROW_TO if wait.thread:
                return f"in throwTo for {self.title(wait.thread)}{self.why_undelivered(wait.thread)}"
            case WaitKind.FOREIGN_CALL if wait.call:
                return f"in a safe foreign call{wait.call.text}"
            case WaitKind.UNKNOWN if wait.problem:
                return f"for something that cannot be read: {wait.problem}"
            case WaitKind.TAKE_MVAR | WaitKind.READ_MVAR | WaitKind.PUT_MVAR:
                return f"in {_MVAR_OPERATIONS[wait.kind]} MVar {wait.objects[0]:#x}"
        return "for a reason that is not known"
