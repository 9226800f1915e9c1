"""What each thread can reach, as the collector would see it, but never through another thread."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING, NamedTuple

from ...binary.closure_shapes import Role, Tail
from ...binary.closure_types import MVARS, ClosureType
from ...errors import DamageError
from ...rts.running import running_threads

if TYPE_CHECKING:
    from collections.abc import Iterable, Iterator

    from ...closure_decode import Closure
    from ...rts.threads import Thread
    from ...stacks.frames import FrameLayout
    from ...stop import Stop

T = ClosureType
_BUDGET = 60_000  # Beyond this it is quicker to read the whole heap with numpy.
_MAX_ELEMENTS = 50_000
_STATIC_CODE = (T.FUN_STATIC, T.THUNK_STATIC, T.IND_STATIC)
# The other fields of these lead to the threads that wait for them.
_CONTENTS = {**dict.fromkeys(MVARS, "value"), T.TVAR: "current_value", T.WEAK: "value"}
_OPAQUE = (T.TSO, T.BLOCKING_QUEUE, T.STACK, T.COMPACT_NFDATA)


class StackRoots(NamedTuple):
    """The pointers in a stack."""

    values: list[int]
    handlers: list[int]  # of its catch frames
    below: list[int]  # for each handler, where the frames under its own begin in `values`
    statics: set[int]  # the top-level closures that its code mentions


class _ClosurePlan(NamedTuple):
    """How to read every closure that has some info pointer."""

    pointers: tuple[int, ...]  # in words from its start
    srt: int


class References:
    def __init__(self, stop: Stop) -> None:
        self._stop = stop
        self._memory = stop.memory
        self._word = stop.runtime.word_size
        self._budget = _BUDGET  # closures that `spread` may still read
        self._closure_plans: dict[int, _ClosurePlan] = {}
        self._layouts: dict[int, FrameLayout] = {}
        self._running = {each.thread.id: each for each in running_threads(stop)}
        self._roots: dict[int, StackRoots] = {}
        self.edges: dict[int, list[int]] = {}  # of the closures read so far, untagged
        self.intact = True  # false once damage has hidden a reference
        self.exhausted = False  # true once the budget has

    def renew(self) -> None:
        """Allow another search."""
        self._budget = _BUDGET

    def roots(self, thread: Thread) -> StackRoots:
        if thread.id not in self._roots:
            self._roots[thread.id] = roots = StackRoots([], [], [], set())
            try:
                self._read_stack(thread, roots)
            except DamageError:
                self.intact = False
        return self._roots[thread.id]

    def _read_stack(self, thread: Thread, roots: StackRoots) -> None:
        stop, start = self._stop, None
        if running := self._running.get(thread.id):
            _, activation, stack = stop.backtrace(thread)
            self.intact &= stack.complete and len(stack) > 0
            start = stack[0].address if activation and len(stack) else None
            roots.values.extend(filter(stop.closures.find, (word for _, word in running.guesses)))
        chunk, seen = thread.stack_object, set()
        while chunk and chunk not in seen:
            seen.add(chunk)
            saved, end = stop.frames.extent(stop.closures.expect(chunk, T.STACK))
            chunk, start = self._read_frames(start or saved, end, roots), None

    def _read_frames(self, start: int, end: int, roots: StackRoots) -> int:
        """The result is the next chunk of the stack, or 0."""
        words = self._memory.words(start, (end - start) // self._word)
        index, frames = 0, self._stop.frames
        while index < len(words):
            layout = self._layouts.get(words[index])
            if layout is None:
                address = start + index * self._word
                layout = frames.layout(address)
                if layout.table.type == T.UNDERFLOW_FRAME:
                    return self._stop.runtime.field(address, "StgUnderflowFrame.next_chunk")
                if layout.is_fixed:
                    self._layouts[words[index]] = layout
            table, size, pointers, srt, _ = layout
            is_catch = table.type == T.CATCH_FRAME
            if index + size > len(words):
                raise DamageError(end, f"a frame runs past the end of its stack at {end:#x}")
            for offset in pointers:
                if is_catch:
                    roots.below.append(len(roots.values))
                (roots.handlers if is_catch else roots.values).append(words[index + offset])
            roots.statics.add(srt)
            index += size
        return 0

    def starts(self, thread: Thread, statics: bool = True) -> list[int]:
        roots = self.roots(thread)
        pointers = (*roots.values, *roots.handlers, *(roots.statics if statics else ()))
        return [pointer & -self._word for pointer in pointers if pointer]

    def spread(self, starts: Iterable[int], seen: set[int], statics: bool = True) -> Iterator[int]:
        """The closures that `starts` lead to and `seen` lacks, nearest first. They are added to `seen`."""
        queue = deque(starts)
        while queue:
            address = queue.popleft()
            if address in seen:
                continue
            seen.add(address)
            yield address
            if self._budget <= 0 and address not in self.edges:
                self.exhausted = True
            elif statics or not self._is_static_code(address):
                queue.extend(self.children(address))

    def children(self, address: int) -> list[int]:
        return self.edges[address] if address in self.edges else self._expand(address)

    def _is_static_code(self, address: int) -> bool:
        if not self._stop.runtime.images.segment_at(address):
            return False
        if (closure := self._stop.closures.find(address)) is None:
            return True
        return closure.type in _STATIC_CODE or not (closure.constructor and closure.constructor.module)

    def _expand(self, address: int) -> list[int]:
        word, size = self._memory.word, self._word
        try:
            if plan := self._closure_plans.get(word(address)):
                pointers = [word(address + offset * size) & -size for offset in plan.pointers]
                if plan.srt:
                    pointers.append(plan.srt)
            else:
                pointers = [p & -size for p in self._pointers(self._stop.closures.at(address), address) if p]
        except DamageError:
            self.intact, pointers = False, []
        self._budget -= 1 + len(pointers) // 8
        self.edges[address] = pointers
        return pointers

    def _pointers(self, closure: Closure, address: int) -> list[int]:
        stop = self._stop
        if closure.address != address:
            return [closure.address]  # The collector has moved it.
        if closure.type in _OPAQUE:
            return []
        if closure.type == T.BLACKHOLE:
            value = stop.closures.value_at(address)
            return [] if value.type == T.BLACKHOLE else [value.address]
        if closure.type in _CONTENTS:
            return [closure[_CONTENTS[closure.type]]]
        shape, srt = closure.shape, stop.tables.srt(closure.table)
        if shape.tail in (Tail.NONE, Tail.BYTES):
            offsets = tuple(slot.offset // self._word for slot in shape.slots if slot.role is Role.POINTER)
            self._closure_plans[closure.table.address] = _ClosurePlan(offsets, srt)
            return [*closure.pointers, srt]
        if shape.tail is Tail.POINTERS:
            self.exhausted |= closure.length > _MAX_ELEMENTS
            return list(self._memory.words(closure.tail_address, min(closure.length, _MAX_ELEMENTS)))
        if shape.tail is Tail.FRAMES:
            roots = StackRoots([], [], [], set())
            self._read_frames(*stop.frames.extent(closure), roots)
            return [*closure.pointers, *roots.values, *roots.handlers, *roots.statics]
        return [*closure.pointers, *(item.value for item in closure.items() if item.is_pointer)]
