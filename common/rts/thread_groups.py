"""Threads that are in the same state and have the same stack, found without walking each stack."""

from __future__ import annotations

import struct
from itertools import islice
from typing import TYPE_CHECKING

from .. import log
from ..binary.closure_types import FUNCTIONS, THUNKS, ClosureType
from ..errors import DamageError
from .cafs import cafs_by_black_hole
from .thread_records import ADDRESS, STACK, WHAT_NEXT, WHY_BLOCKED, WINDOW_BITS, WINDOW_MASK

if TYPE_CHECKING:
    from collections.abc import Hashable, Iterable

    from ..binary.info_tables import InfoTable
    from ..stacks.frames import Frame
    from ..stackwalk import Stack
    from ..stop import Stop
    from ..target.machine import Machine
    from .thread_records import Record

T = ClosureType
# These are named after the closures that they hold, and not after their own info pointers.
_NAMED_BY_CLOSURE = {T.CATCH_FRAME, T.CATCH_STM_FRAME, T.CATCH_RETRY_FRAME, T.ATOMICALLY_FRAME, T.RET_FUN}
MANY_FINISHED = 100  # A few finished threads always await the next collection.
_MAX_PATTERN_FRAMES = 256
_PATTERNS_PER_DEPTH = 8


class _Pattern:
    """Where a stack's frames start. Another stack that has the same words there has the same frames."""

    def __init__(self, machine: Machine, offsets: list[list[int]]) -> None:
        self.offsets = offsets
        fixed, closures, thunks = (machine.picker((at, machine.word_size) for at in each) for each in offsets)
        self.fixed = fixed  # info pointers, and pointers to static closures
        self.closures = closures if closures.size else None  # pointers to handlers and the like in the heap
        self.thunks = thunks if thunks.size else None  # of update frames that have no orig-thunk frame
        # By the fixed words of stacks that have been walked, then by the rest of what tells threads apart.
        self.groups: dict[tuple[int, ...], dict[Hashable, list[Record]]] = {}


def group_threads(stop: Stop) -> list[list[Record]]:
    """In order of id, both the groups and their members; but finished threads come last."""
    return _Grouping(stop).run()


class _Grouping:
    def __init__(self, stop: Stop) -> None:
        self._stop = stop
        self._runtime = stop.runtime
        self._groups: dict[Hashable, list[Record]] = {}
        self._patterns: dict[int, list[_Pattern]] = {}  # by where Sp stands in the STACK
        self._code_tables: set[int] = set()

    def run(self) -> list[list[Record]]:
        runtime, threads, word = self._runtime, self._stop.threads, self._runtime.word_size
        fields, picker = runtime.layout.fields, runtime.machine.picker
        header = picker(fields[f"StgStack.{name}"] for name in ("header.info", "stack_size", "sp"))
        unpack_header, unpack_word = header.unpack_from, picker([(0, word)]).unpack_from
        windows, executing, untagged = threads.reader.windows, threads.executing, WINDOW_MASK & -word
        patterns, code_tables = self._patterns.get, self._code_tables
        # What a finished thread leaves on its stack is not frames.
        finished: dict[int, list[Record]] = {what_next: [] for what_next in threads.endings}
        # This loop is the cost of `ghc threads`, so it calls no Python function for a familiar stack.
        for record in threads.records:
            if record[WHAT_NEXT] in finished:
                finished[record[WHAT_NEXT]].append(record)
                continue
            stack, group = record[STACK], None
            try:
                info, size, sp = unpack_header(windows[stack >> WINDOW_BITS], stack & WINDOW_MASK)
                window, offset = windows[sp >> WINDOW_BITS], sp & WINDOW_MASK
                for pattern in patterns(sp - stack, ()):
                    groups = pattern.groups.get(pattern.fixed.unpack_from(window, offset))
                    if groups is None:
                        continue
                    key: tuple[Hashable, ...] = (info, size, record[WHY_BLOCKED], record[WHAT_NEXT])
                    for pointer in pattern.closures.unpack_from(window, offset) if pattern.closures else ():
                        code = unpack_word(windows[pointer >> WINDOW_BITS], pointer & untagged)
                        key += code if code[0] in code_tables else (self._code(pointer),)
                    if pattern.thunks:
                        key += self._cafs(pattern.thunks.unpack_from(window, offset))
                    if record[ADDRESS] not in executing:
                        group = groups.get(key)
                        if group is None:
                            group = groups[key] = self._group_by_walking(record, learn=False)
                    break
            except struct.error:
                pass  # The stack runs past its window.
            if group is None:
                group = self._group_by_walking(record, learn=True)
            group.append(record)
        return [*self._groups.values(), *filter(None, finished.values())]

    def _group_by_walking(self, record: Record, learn: bool) -> list[Record]:
        key: Hashable = record
        if record[ADDRESS] not in self._stop.threads.executing:
            stack = self._stop.walker.walk(record[STACK])
            frames = [stack[index] for index in range(min(len(stack), _MAX_PATTERN_FRAMES))]
            with log.skipping("grouping a thread with others", DamageError):
                closures = [address for frame in frames for address in self._closure_slots(frame)]
                codes = tuple(self._code(self._runtime.memory.word(address)) for address in closures)
                offset = self._runtime.layout.offset("StgUpdateFrame.updatee")
                thunks = [
                    f.address + offset for f in frames if f.table.type == T.UPDATE_FRAME and not f.thunk
                ]
                names = codes, self._cafs(map(self._runtime.memory.word, thunks)) if thunks else ()
                key = (record[WHY_BLOCKED], record[WHAT_NEXT], stack.problem, stack.keys.tobytes(), names)
                if learn and stack.complete and len(stack.objects) == 1 and len(frames) == len(stack):
                    self._learn(stack, closures, thunks)
        return self._groups.setdefault(key, [])

    def _cafs(self, black_holes: Iterable[int]) -> tuple[InfoTable | None, ...]:
        """Of the thunks that a paused thread is evaluating, only CAFs still have names."""
        return tuple(map(self._stop.shared(cafs_by_black_hole).get, black_holes))

    def _closure_slots(self, frame: Frame) -> list[int]:
        if frame.table.type not in _NAMED_BY_CLOSURE:
            return []
        pointers = (field.address for field in self._stop.frames.fields(frame) if field.is_pointer)
        return list(islice(pointers, 1 if frame.table.type == T.RET_FUN else None))

    def _code(self, pointer: int) -> int:
        """The info pointer of the code that a closure stands for."""
        try:
            closure = self._stop.closures.unapplied(pointer)
        except DamageError:
            return 0
        if closure.type in FUNCTIONS or closure.type in THUNKS:
            self._code_tables.add(closure.table.address)
        return closure.table.address

    def _learn(self, stack: Stack, closures: list[int], thunks: list[int]) -> None:
        runtime = self._runtime
        start, end = stack[0].address, self._stop.walker.bounds(stack.objects[0]).stop
        in_heap = [at for at in closures if not runtime.images.segment_at(runtime.memory.word(at))]
        fixed = set(closures).difference(in_heap)
        for frame in self._stop.frames.between(start, end):
            if (addresses := self._stop.frames.identifying_words(frame)) is None:
                return
            fixed.update(addresses)
        offsets = [[at - start for at in each] for each in (sorted(fixed), in_heap, thunks)]
        patterns = self._patterns.setdefault(start - stack.objects[0], [])
        pattern = next((old for old in patterns if old.offsets == offsets), None)
        if pattern is None:
            pattern = _Pattern(runtime.machine, offsets)
            patterns[:] = [pattern, *patterns[: _PATTERNS_PER_DEPTH - 1]]
        pattern.groups.setdefault(runtime.memory.unpack(pattern.fixed, start), {})
