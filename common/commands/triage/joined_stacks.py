"""C frames and Haskell frames in the order of their calls, through callbacks."""

from __future__ import annotations

import re
from array import array
from itertools import zip_longest
from typing import TYPE_CHECKING

from ...cstack.frames import c_runs
from ...errors import InspectError
from ...stacks.folding import fold_both_ends
from .report import haskell_json

if TYPE_CHECKING:
    from ...cstack.frames import CFrame
    from ...cstack.process import Process
    from ...diagnose.explain import Explanation
    from ...render.text import Report
    from ...rts.threads import Thread

_INNER_CALLBACKS = 3
_MAX_RELATED = 5
_RELATED_FRAMES = 12
# The runtime's way into Haskell, and a program's way into the runtime, are the same in every report.
_PLUMBING = re.compile(
    r"schedule(?:WaitThread|Worker)?|rts_(?:inCall|eval\w*)|hs_main|_start|__libc_start\w+|workerStart|forkOS_\w+"
)
_SEARCHED = (
    "no debugger unwound the C frames, so some may be missing or stale; gdb or lldb would do it exactly"
)


class JoinedStacks:
    def __init__(self, process: Process, explanation: Explanation) -> None:
        self._process = process
        self._privacy = process.privacy
        self._scene = scene = explanation.scene
        shown = {thread.id for thread in scene.threads} if scene else set()
        related = [*explanation.verdict.threads, *(scene.bystanders if scene else ())]
        self._related = [thread for thread in related if thread.id not in shown][:_MAX_RELATED]
        self._related_c = [[] if scene else self._foreign_frames(thread) for thread in self._related]
        self.caveats = []
        if scene and scene.c_frames and not process.backend.has_expressions:
            self.caveats.append(_SEARCHED)

    def _foreign_frames(self, thread: Thread) -> list[CFrame]:
        """The C code that a thread of a process that has not crashed is in."""
        program, backend = self._process.stop, self._process.backend
        if program is None or not (thread.in_foreign_call or program.threads.is_executing(thread)):
            return []
        owner = program.threads.os_thread_of(thread)
        for os_thread in backend.os_threads()[:_MAX_RELATED] if owner is None else [owner]:
            if program.threads.on_os_thread(os_thread) == thread:
                run = c_runs(self._process, os_thread, backend.registers(os_thread))[0]
                if run.haskell_caller:
                    return run.frames
        return []

    def json(self, allowance: int) -> list[Report]:
        """With at most so many frames in each run."""
        stacks = self._crash(allowance)
        first = 0
        for stack in stacks:
            for frame in stack["frames"]:
                frame["index"] += first
            first += stack["frame_count"]
        for thread, frames in zip(self._related, self._related_c):
            fewer = min(allowance, _RELATED_FRAMES)
            stacks += [*self._c(frames, fewer, "related"), *self._haskell(thread, fewer, "related")]
        return stacks

    def _crash(self, allowance: int) -> list[Report]:
        if self._scene is None:
            return []
        stacks: list[Report] = []
        levels = list(zip_longest(self._scene.runs, self._scene.threads))
        hidden = range(_INNER_CALLBACKS, max(len(self._scene.threads), len(self._scene.runs) - 1) - 1)
        for depth, (run, thread) in enumerate(levels):
            if depth in hidden:
                stacks[-1]["callbacks_omitted_after"] = len(hidden)
                continue
            if run:
                frames = (
                    self._without_plumbing(run.frames, run.haskell_caller is None) if depth else run.frames
                )
                stacks += self._c(frames, allowance, "crash")
            stacks += self._haskell(thread, allowance, "crash") if thread else []
        return stacks

    def _without_plumbing(self, frames: list[CFrame], is_outermost: bool) -> list[CFrame]:
        names = [frame.function(self._process) for frame in frames]
        own = [(frame, name) for frame, name in zip(frames, names) if not _PLUMBING.fullmatch(name)]
        # Only a C program that calls a foreign export has frames of its own outside all Haskell code.
        is_named = any(name and not self._process.in_system_library(frame.pc) for frame, name in own)
        if is_outermost and ("hs_main" in names or not is_named):
            return []
        return [frame for frame, _ in own]

    def _c(self, frames: list[CFrame], allowance: int, role: str) -> list[Report]:
        shown: list[Report] = []
        runs = fold_both_ends(array("Q", [frame.pc for frame in frames]), allowance)
        for run, after in zip(runs, [*(run.start for run in runs[1:]), len(frames)]):
            shown += [
                self._c_frame(frames[index], index) for index in range(run.start, run.start + run.period)
            ]
            if run.times > 1:
                shown[-1]["repeat"] = {"frames": run.period, "times": run.times}
            if after > run.end:
                shown[-1]["omitted_after"] = after - run.end
        found_by = "search" if any(frame.searched for frame in frames[:2]) else "unwinding"
        stack = {"frames": shown, "frame_count": len(frames), "found_by": found_by, "problem": None}
        return [{"language": "c", "role": role, **stack}] if frames else []

    def _c_frame(self, frame: CFrame, index: int) -> Report:
        process = self._process
        file, name = process.file_name(frame.instruction), frame.function(process)
        in_library = name and process.images.at(frame.instruction) not in process.images.all[:1]
        return {
            "index": index,
            "kind": "c",
            "description": frame.title(process),
            "pc": None if self._privacy.hides(frame.pc) else hex(frame.pc),
            "name": name or None,
            "file": file,
            "location": frame.location or (file if in_library else None),
            "type": None,
            "named_by": "c",
            "searched": frame.searched,
        }

    def _haskell(self, thread: Thread, allowance: int, role: str) -> list[Report]:
        stop = self._process.stop
        try:
            return (
                [{"role": role, **haskell_json(stop, stop.backtrace(thread), allowance, self._privacy)}]
                if stop
                else []
            )
        except InspectError as error:
            self.caveats += {f"the stack of thread {thread.id} cannot be read: {error}"} - {*self.caveats}
            return []
