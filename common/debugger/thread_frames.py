"""The Haskell frames that belong between two C frames of an OS thread."""

from __future__ import annotations

import os
from functools import cached_property, lru_cache
from itertools import count, takewhile
from typing import TYPE_CHECKING, NamedTuple

from .. import log
from ..binary.closure_types import ClosureType
from ..binary.provenance import source_span
from ..errors import DamageError, InspectError
from ..render.text import plural, printable
from ..stacks.annotations import annotation_at
from ..stacks.arguments import arguments_at_entry, is_at_entry
from ..stacks.frame_names import FrameKind, describe_frame, describe_running, holds_running_frame
from ..stop import Stop

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..closure_decode import Field
    from ..cstack.live_sp import Activation
    from ..rts.threads import Thread
    from ..stacks.frames import Frame
    from ..stackwalk import Stack


class Caption(NamedTuple):
    title: str
    file: str | None = None
    line: int | None = None


def caption_at(title: str, location: str | None) -> Caption:
    span = source_span(location)
    return Caption(printable(title), printable(span.file), span.line) if span else Caption(printable(title))


def running_caption(program: Stop, activation: Activation) -> Caption:
    running, table = describe_running(program, activation), program.names.table_before(activation.pc)
    # A debugger shows one line, which would pass for the very place.
    span = (
        None if table and is_at_entry(program, table, activation.pc) else source_span(running.name.location)
    )
    lines = f" [in lines {span.line}-{span.last_line}]" if span and span.last_line > span.line else ""
    return caption_at(running.words(with_address=False) + lines, running.name.location)


def find_source(file: str, folders: list[str], executable: str | None) -> str | None:
    """GHC's path is relative to where it ran: one of the debugger's folders, or one above the executable."""
    return next(filter(os.path.isfile, _candidates(file, (*folders,), executable or "", os.getcwd())), None)


@lru_cache(maxsize=256)
def _candidates(file: str, folders: tuple[str, ...], above: str, here: str) -> list[str]:
    while above != (above := os.path.dirname(above)):
        folders += (above,)
    return [os.path.normpath(os.path.join(here, folder, file)) for folder in folders]


class ThreadFrames:
    """One Haskell thread's frames, numbered from 0 for the code that the debugger itself has unwound to.

    Past `limit` frames, the middle of the stack is replaced by one frame that says how many it stands for.
    """

    def __init__(self, program: Stop, thread: Thread, activation: Activation, limit: int | None) -> None:
        self.program = program
        self.thread = thread
        self.activation = activation
        self._limit = limit and max(limit, 3)
        self._newest = program.walker.walk(thread.stack_object, activation.sp, max_chunks=1)
        # Whether frame 0 is also the top of the stack, as it is throughout a safe call.
        self._merged = bool(len(self._newest)) and (
            thread.in_foreign_call or holds_running_frame(program, activation, self._newest)
        )

    @cached_property
    def _whole(self) -> Stack:
        return self.program.walker.walk(self.thread.stack_object, self.activation.sp)

    @property
    def _gap(self) -> int:
        return self._limit * 2 // 3 if self._limit else -1

    def _omitted(self, number: int) -> int:
        """How many frames are left out at or before this one."""
        if not self._limit or number < self._gap:
            return 0
        return max(0, len(self._whole) + (not self._merged) - self._limit)

    def frame(self, number: int) -> Frame | None:
        """None past the end, and for running code that has no frame on the stack."""
        index = number - (not self._merged) + (self._omitted(number) if number > self._gap else 0)
        # Most stops ask for one frame only, which must not cost a walk of a deep stack.
        stack = self._newest if index < len(self._newest) - 1 else self._whole
        return stack[index] if 0 <= index < len(stack) else None

    @cached_property
    def _depths(self) -> list[tuple[range, int]]:
        return chunk_depths(self.program, self.thread)

    def identity(self, address: int) -> int:
        """A frame's thread and depth. Unlike its address, these survive collections and changes of chunk."""
        with log.skipping("the depth of a frame", DamageError):
            return hash((self.thread.id, depth_in_bytes(self._depths, address)))
        return address

    def caption(self, number: int) -> Caption:
        frame = self.frame(number)
        if frame is None or (number == 0 and not self.thread.in_foreign_call):
            return running_caption(self.program, self.activation)
        if number == self._gap and (omitted := self._omitted(number)):
            return Caption(f"<{plural(omitted + 1, 'Haskell frame')} not shown; `ghc stack` has them>")
        described = describe_frame(self.program, frame)
        title = described.words(with_address=False)
        if described.kind is FrameKind.STOP:
            title = f"start of Haskell thread {self.thread.id}"
        elif described.kind is FrameKind.ANNOTATION:
            from ..values import Limits, show

            value = annotation_at(self.program.runtime, self.program.closures, frame.address)
            title += f": {show(self.program, value, Limits(depth=6, elements=10, characters=120))}"
        if self._newest.skipped_words and number == 1:
            title += " (uncertain)"
        if self.frame(number + 1) is None and self._whole.problem:
            title += f" (the stack breaks off here: {self._whole.problem})"
        return caption_at(title, described.name.location)

    def captions(self) -> Iterator[Caption]:
        return map(self.caption, takewhile(lambda number: number == 0 or self.frame(number), count()))

    def arguments(self, number: int) -> list[Field]:
        table = number == 0 and self.program.names.table_before(self.activation.pc)
        with log.skipping("a function's arguments", DamageError):
            fields = arguments_at_entry(self.program, self.activation, table) if table else {}
            return [field._replace(name=f"arg{place}") for place, field in fields.items()]
        return []

    def slots(self, number: int) -> list[Field]:
        """The live words of a frame. Code that is running may have overwritten its own."""
        frame = self.frame(number)
        in_use = number == 0 and not self.thread.in_foreign_call
        if frame is None or (in_use and self.activation.pc != frame.table.address):
            return []
        with log.skipping("a frame's words", DamageError):
            fields = self.program.frames.fields(frame)
            return [f._replace(name=f"slot{f.name}") if f.name.isdigit() else f for f in fields]
        return []


class EntriesIntoHaskell:
    """Pairs each stretch of Haskell code on an OS thread's C stack with its thread. Ask innermost first."""

    def __init__(self, program: Stop, os_thread: int, limit: int | None) -> None:
        self.program = program
        self._os_thread = os_thread
        self._limit = limit
        self._found: dict[int, ThreadFrames | None] = {}
        self._calls_used = 0

    def at(self, entry: int, activation: Activation) -> ThreadFrames | None:
        """`entry` is anything that tells one entry into Haskell from another."""
        if entry not in self._found:
            found = None
            with log.skipping("the Haskell frames of a C stack", InspectError):
                found = self._next(activation)
            self._found[entry] = found
        return self._found[entry]

    def _next(self, activation: Activation) -> ThreadFrames | None:
        program = self.program
        for thread in () if self._found else program.threads.running():
            bounds = program.walker.bounds(thread.stack_object)
            has_sp = activation.sp is not None and bounds.start <= activation.sp <= bounds.stop
            is_ours = (
                not program.runtime.way.threaded or program.threads.os_thread_of(thread) == self._os_thread
            )
            if has_sp or (is_ours and not thread.interpreted):
                activation = program.live_sp.settled(activation) if has_sp else activation._replace(sp=None)
                return ThreadFrames(program, thread, activation, self._limit)
        owner = self._os_thread if program.runtime.way.threaded else None
        calls = program.shared(_calls_by_os_thread).get(owner, [])[self._calls_used :]
        self._calls_used += 1
        return ThreadFrames(program, calls[0], activation._replace(sp=None), self._limit) if calls else None


def _calls_by_os_thread(program: Stop) -> dict[int | None, list[Thread]]:
    threads = program.threads
    calls: dict[int | None, list[Thread]] = {}
    for tso, _ in sorted(
        threads.tasks.foreign_calls.items(), key=lambda call: -threads.tasks.nesting(call[1])
    ):
        # The interpreter makes its calls from C, so they have no place among compiled code.
        if not (thread := threads.at(tso)).interpreted:
            calls.setdefault(threads.os_thread_of(thread), []).append(thread)
    return calls


def depth_in_bytes(depths: list[tuple[range, int]], address: int) -> int:
    for extent, older in depths:
        if address in extent:
            return older + extent.stop - address
    raise DamageError(address, f"{address:#x} is not in the thread's stack")


def chunk_depths(program: Stop, thread: Thread) -> list[tuple[range, int]]:
    """Each chunk of a thread's stack, with the bytes of frames in the older ones."""
    runtime = program.runtime
    link = runtime.layout.sizes["StgUnderflowFrame"]
    chunks: dict[int, range] = {}
    chunk = thread.stack_object
    while chunk and chunk not in chunks:
        extent = chunks[chunk] = program.walker.bounds(chunk)
        last = program.tables.find(runtime.memory.word(extent.stop - link))
        is_link = last and last.type == ClosureType.UNDERFLOW_FRAME
        chunk = runtime.field(extent.stop - link, "StgUnderflowFrame.next_chunk") if is_link else 0
    depths, older = [], 0
    for chunk, extent in reversed(chunks.items()):
        depths.append((extent, older))
        older += extent.stop - program.closures.at(chunk)["sp"] - link
    return depths[::-1]
