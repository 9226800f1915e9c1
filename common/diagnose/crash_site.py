"""Who was executing at a crash, as a verdict says it and as a signature identifies it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import log
from ..errors import InspectError
from .haskell_site import (
    SIGNATURE_FRAMES,
    name_signature,
    shape_signature,
    site_words,
    stack_signature,
    with_location,
)

if TYPE_CHECKING:
    from ..cstack.c_stack import CStack
    from ..cstack.frames import CFrame
    from ..cstack.process import Process
    from ..rts.threads import Thread
    from ..stackwalk import Stack
    from ..stop import Stop
    from .scene import Callers


class CrashWords:
    def __init__(self, process: Process, stack: CStack, callers: Callers) -> None:
        self._process, self._frames = process, stack.frames
        threads = callers.threads
        self.site = site_words(callers.names)  # "Main.g (Main.hs:3:1)"
        self._haskell = self.site + ", in a callback from C" * (len(threads) > 1)
        self._under = f", under {self.site}" if threads else ""
        safety = "a" if not threads else "a safe" if threads[0].in_foreign_call else "an unsafe"
        self.call = f"{safety} foreign call from {self._haskell}"
        code = f"the C function {self.title(stack.culprit)}" if stack.culprit else "C code"
        if stack.in_haskell:
            self.context = self._haskell
        else:  # "the C function f, in a safe foreign call from Main.g"
            self.context = f"{code}, in {self.call}" if threads or stack.haskell_caller else code

    def title(self, frame: CFrame) -> str:
        return with_location(frame.title(self._process), frame.location)

    def context_of(self, caller: CFrame | None) -> str:
        """As `context`, but for one of the frames, such as the caller of barf."""
        if caller is None:
            return self.context
        if caller not in self._frames:
            return self._haskell
        return f"the C function {self.title(caller)}{self._under}"


class Signatures:
    def __init__(self, process: Process, stack: CStack, callers: Callers) -> None:
        self._process = process
        named = name_signature(callers.names)
        self.haskell = named or _shapes(process.stop, stack.haskell_caller, callers.stack)
        # For a crash that is identified by where it happened.
        self.place = [self.of_frame(stack.culprit), *self.haskell]

    def of_frame(self, frame: CFrame | None) -> str:
        """The function's name or, without one, its size, which edits elsewhere leave alone."""
        if frame is None:
            return ""
        extent = self._process.function_at(frame.instruction)
        return frame.function(self._process) or (f"C function of {len(extent)} bytes" if extent else "C")

    def of_thread(self, thread: Thread) -> list[str]:
        """For one that the crash is in a callback of."""
        stop = self._process.stop
        with log.skipping("the thread's frames", InspectError):
            return stack_signature(stop, stop.backtrace(thread).stack) if stop else []
        return []


def _shapes(stop: Stop | None, caller: CFrame | None, stack: Stack | None) -> list[str]:
    """For Haskell code with no names."""
    shapes = []
    with log.skipping("the layouts of the thread's frames", InspectError):
        if stop and caller and (table := stop.names.table_before(caller.instruction)):
            shapes.append(f"{table.type.name}+{caller.pc - table.address}")
        shapes += shape_signature(stack) if stack else []
    return shapes[:SIGNATURE_FRAMES]
