"""C frames and Haskell frames in the order of their calls, through callbacks."""

from __future__ import annotations

from array import array
from itertools import zip_longest
from typing import TYPE_CHECKING

from ...cstack.frames import c_runs
from ...errors import InspectError
from ...stacks.folding import fold_both_ends
from .report import MAX_RELATED, RELATED_FRAMES, haskell_json

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from ...cstack.frames import CFrame
    from ...cstack.process import Process
    from ...diagnose.scene import Scene
    from ...render.text import Report
    from ...rts.threads import Thread

_INNER_CALLBACKS = 3
# The runtime's way into Haskell, and a program's way into the runtime, are the same in every report.
_PLUMBING = "schedule scheduleWaitThread scheduleWorker rts_inCall hs_main _start workerStart".split()
_PLUMBING_PREFIXES = ("rts_eval", "__libc_start", "forkOS_")
_SEARCHED = (
    "no debugger unwound the C frames, so some may be missing or stale; gdb or lldb would do it exactly"
)


def _is_plumbing(function: str) -> bool:
    return function in _PLUMBING or function.startswith(_PLUMBING_PREFIXES)


class JoinedStacks:
    def __init__(self, process: Process, scene: Scene | None, related: Sequence[Thread]) -> None:
        self._process = process
        self._runs, self._threads = (scene.stack.runs, scene.callers.threads) if scene else ([], ())
        if scene and scene.callers.bystander:
            related = [*related, scene.callers.bystander]
        shown = {thread.id for thread in self._threads}
        related = [thread for thread in related if thread.id not in shown][:MAX_RELATED]
        self._related = [(thread, [] if scene else self._foreign_frames(thread)) for thread in related]
        self.caveats = []
        if scene and scene.stack.frames and not process.backend.has_expressions:
            self.caveats.append(_SEARCHED)

    def _foreign_frames(self, thread: Thread) -> list[CFrame]:
        """The C code that a thread of a process that has not crashed is in."""
        stop, backend = self._process.stop, self._process.backend
        if stop is None or not (thread.in_foreign_call or stop.threads.is_executing(thread)):
            return []
        owner = stop.threads.os_thread_of(thread)
        for os_thread in backend.os_threads()[:MAX_RELATED] if owner is None else [owner]:
            if stop.threads.on_os_thread(os_thread) == thread:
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
        for thread, frames in self._related:
            fewer = min(allowance, RELATED_FRAMES)
            stacks += [*self._c(frames, fewer, "related"), *self._haskell(thread, fewer, "related")]
        return stacks

    def _crash(self, allowance: int) -> list[Report]:
        stacks: list[Report] = []
        hidden = range(_INNER_CALLBACKS, max(len(self._threads), len(self._runs) - 1) - 1)
        for depth, (run, thread) in enumerate(zip_longest(self._runs, self._threads)):
            if depth in hidden:
                stacks[-1]["callbacks_omitted_after"] = len(hidden)
                continue
            if run:
                is_outermost = run.haskell_caller is None
                frames = self._without_plumbing(run.frames, is_outermost) if depth else run.frames
                stacks += self._c(frames, allowance, "crash")
            stacks += self._haskell(thread, allowance, "crash") if thread else []
        return stacks

    def _without_plumbing(self, frames: list[CFrame], is_outermost: bool) -> list[CFrame]:
        names = [frame.function(self._process) for frame in frames]
        own = [(frame, name) for frame, name in zip(frames, names) if not _is_plumbing(name)]
        # Only a C program that calls a foreign export has frames of its own outside all Haskell code.
        is_named = any(name and not self._process.in_system_library(frame.pc) for frame, name in own)
        if is_outermost and ("hs_main" in names or not is_named):
            return []
        return [frame for frame, _ in own]

    def _c(self, frames: list[CFrame], allowance: int, role: str) -> list[Report]:
        shown: list[Report] = []
        runs = fold_both_ends(array("Q", [frame.pc for frame in frames]), allowance)
        for run, after in zip(runs, [*(run.start for run in runs[1:]), len(frames)]):
            shown += [self._c_frame(frames[n], n) for n in range(run.start, run.start + run.period)]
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
            "pc": None if self._process.privacy.hides(frame.pc) else hex(frame.pc),
            "name": name or None,
            "file": file,
            "location": frame.location or (file if in_library else None),
            "type": None,
            "named_by": "c",
            "searched": frame.searched,
        }

    def _haskell(self, thread: Thread, allowance: int, role: str) -> Iterator[Report]:
        stop, privacy = self._process.stop, self._process.privacy
        try:
            if stop:
                yield {"role": role, **haskell_json(stop, stop.backtrace(thread), allowance, privacy)}
        except InspectError as error:
            self.caveats.append(f"the stack of thread {thread.id} cannot be read: {error}")
