"""Questions about the C frames of one OS thread."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .frames import CFrame, CRun
    from .process import Process

_MAX_DECODED_FRAMES = 64


class CStack:
    def __init__(self, process: Process, runs: list[CRun]) -> None:
        self._process = process
        self.runs = runs
        self.frames, self.haskell_caller = runs[0]  # from the innermost to the nearest Haskell code
        self.in_haskell = not self.frames and self.haskell_caller is not None
        first: dict[int, CFrame] = {}
        for frame in self.frames:
            first.setdefault(frame.pc, frame)
        self._functions = {frame: frame.function(process) for frame in first.values()}
        self.culprit = self._culprit()

    def _culprit(self) -> CFrame | None:
        """The innermost frame that is not the system's own, or else the system function that was called."""
        frames = [frame for frame in self._functions if self._process.is_code(frame.instruction)]
        glue = self.frame_in("ffi_call") and self.frame_in_library("libffi")
        if glue and glue in frames[1:]:
            frames = frames[: frames.index(glue)]  # The interpreter calls C through it.
        own = (frame for frame in frames if not self._process.in_system_library(frame.pc))
        return next(own, frames[-1] if frames else None)

    def own_frames(self, depth: int) -> list[CFrame]:
        """Among so many of the innermost, those outside the system's libraries."""
        return [frame for frame in self.frames[:depth] if not self._process.in_system_library(frame.pc)]

    @property
    def was_just_called(self) -> bool:
        """Whether the innermost frame's return address still tops the stack."""
        caller = self.frames[1] if len(self.frames) > 1 else self.haskell_caller
        return caller is not None and caller.sp - self.frames[0].sp <= 3 * self._process.machine.word_size

    def frame_in(self, *names: str) -> CFrame | None:
        """The innermost frame of any of these functions. A name may end in `*`."""
        prefixes = tuple(name[:-1] for name in names if name.endswith("*"))
        frames = (
            frame for frame, name in self._functions.items() if name in names or name.startswith(prefixes)
        )
        return next(frames, None)

    def frame_in_library(self, prefix: str) -> CFrame | None:
        files = ((frame, self._process.file_name(frame.instruction) or "") for frame in self._functions)
        return next((frame for frame, file in files if file.startswith(prefix)), None)

    def frame_using(self, pattern: str) -> CFrame | None:
        """The innermost unnamed function that uses a matching string: what is left after `strip`."""
        process = self._process
        for frame, name in list(self._functions.items())[:_MAX_DECODED_FRAMES]:
            is_unnamed = not name and not process.in_system_library(frame.pc)
            extent = process.function_at(frame.instruction) if is_unnamed else None
            if extent and any(re.match(pattern, text) for text in process.strings_used_in(extent)):
                return frame
        return None
