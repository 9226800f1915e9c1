"""Words for threads and for what they wait for, shared by `ghc threads` and the verdicts on hangs."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..rts.waits import LISTED, Mask, WaitKind, masking
from ..stacks.frame_names import describe_frame

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..binary.names import Name
    from ..privacy import Privacy
    from ..rts.threads import Thread
    from ..rts.waits import Wait
    from ..stop import Stop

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


class ThreadWords:
    def __init__(self, stop: Stop, privacy: Privacy) -> None:
        self._stop = stop
        self._privacy = privacy

    def title(self, thread: Thread) -> str:
        if thread.label:
            return f'thread {thread.id} "{self._privacy.label(thread.label)}"'
        return f"thread {thread.id}{' (main)' * (thread.id == self._stop.threads.main_id)}"

    def titles(self, threads: Sequence[Thread]) -> str:
        return listing([*map(self.title, threads[:LISTED])], len(threads))

    def place(self, thread: Thread) -> Name | None:
        """The innermost code with a source line or else with a name from outside GHC's libraries."""
        stop = self._stop
        _, activation, stack = stop.backtrace(thread)
        names = [stop.names.of_code(activation.pc - (activation.c_pc is not None))] if activation else []
        for index in range(min(len(stack), _MAX_FRAMES_SEARCHED)):
            if names and names[-1].location:
                break
            names.append(describe_frame(stop, stack[index]).name)
        if names and names[-1].location:
            return names[-1]
        return next((name for name in names if name.name and name.module and name.module[:4] != "GHC."), None)

    def where(self, thread: Thread) -> str:
        return at_place(self.place(thread))

    def wait(self, thread: Thread, wait: Wait) -> str:
        """What follows "waits"."""
        match wait.kind:
            case WaitKind.DELAY:
                return "in threadDelay"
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
                mask = _MASKS.get(masking(self._stop.runtime, wait.thread))
                why = "in a foreign call" if wait.thread.in_foreign_call else mask and f"inside {mask}"
                return f"in throwTo for {self.title(wait.thread)}" + f", which is {why}" * bool(why)
            case WaitKind.FOREIGN_CALL if wait.call:
                return f"in a safe foreign call{wait.call.text}"
            case WaitKind.UNKNOWN if wait.problem:
                return f"for something that cannot be read: {wait.problem}"
            case WaitKind.TAKE_MVAR | WaitKind.READ_MVAR | WaitKind.PUT_MVAR:
                return f"in {_MVAR_OPERATIONS[wait.kind]} MVar {wait.objects[0]:#x}"
        return "for a reason that is not known"
