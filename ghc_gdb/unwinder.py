"""The unwinder that gdb asks about each frame of a Haskell program. The work is done in `haskell_frames`."""

from __future__ import annotations

import os

import gdb

from ghc_common import log
from ghc_common.errors import InspectError

from .os_threads import is_resumed
from .session import SESSION
from .settings import FRAMES, NAME

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .haskell_frames import HaskellFrame, HaskellFrames


class HaskellUnwinder:
    def __init__(self) -> None:
        self.name = NAME
        self.enabled = True
        self._busy = False
        self._frames: dict[int, HaskellFrames] = {}  # by inferior
        self._guessed = False
        self._failed_at = -1  # With no runtime loaded yet, one try for each stop is enough.
        gdb.events.stop.connect(self._on_stop)

    def _on_stop(self, _event: object) -> None:
        if self._guessed:
            self._guessed = False
            gdb.invalidate_cached_frames()

    def _current(self) -> HaskellFrames:
        number, debuggee = gdb.selected_inferior().num, SESSION.debuggee
        if number not in self._frames or self._frames[number].debuggee is not debuggee:
            from .haskell_frames import HaskellFrames

            self._frames[number] = HaskellFrames(debuggee)
        return self._frames[number]

    def __call__(self, pending_frame: gdb.PendingFrame) -> gdb.UnwindInfo | None:
        if self._busy or not FRAMES.value or self._failed_at == SESSION.changes:
            return None
        self._busy = True
        try:
            resumed = is_resumed()
            self._failed_at = SESSION.changes
            frames = self._current()
            frames.debuggee.may_be_haskell(0)
            self._failed_at = -1
            unwound = frames.unwind(pending_frame, resumed=resumed)
            self._guessed |= resumed and unwound is not None
            return unwound
        except Exception as error:
            # gdb's own unwinding is the fallback, and `ghc stack` says what is wrong.
            log.skipped("a Haskell frame", error)
            if os.environ.get("GHC_INSPECT_TRACEBACK") and not isinstance(error, (InspectError, gdb.error)):
                raise
            return None
        finally:
            self._busy = False

    def place_of(self, frame: gdb.Frame) -> HaskellFrame | None:
        """Which Haskell frame this is, if it is one."""
        if not FRAMES.value or not self.enabled or frame.type() != gdb.NORMAL_FRAME:
            return None
        frames = self._frames.get(gdb.selected_inferior().num)
        return frames.place_of(frame) if frames else None


UNWINDER = HaskellUnwinder()
