"""Walking an STG stack from its top, through every chunk, to its stop frame."""

from __future__ import annotations

from array import array
from bisect import bisect_right
from typing import TYPE_CHECKING, NamedTuple

from .closure_decode import Closure
from .closure_types import ClosureType
from .errors import DamageError
from .frames import Frame

if TYPE_CHECKING:
    from .closure_decode import Closures
    from .frames import Frames
    from .runtime.discovery import Runtime

# Mid-function, the words at Sp may be arguments or a frame under construction.
_MAX_SKIPPED_WORDS = 512
# So many frames in a row are no accident: a break after them is damage, not something to skip.
_CONVINCING_FRAMES = 3
_CONVINCING_SIGHTINGS = 64
_SIZED_BY_CONTENTS = (ClosureType.RET_FUN, ClosureType.RET_BCO)
_LAST_FRAMES = (ClosureType.STOP_FRAME, ClosureType.UNDERFLOW_FRAME)


class Chunk(NamedTuple):
    """The frames in one STACK object."""

    start: int
    keys: list[int]
    offsets: list[int]  # of each frame, in words from `start`
    leading_thunk: int  # from an orig-thunk frame that starts the chunk, or 0
    older: int  # the next STACK object, or 0
    problem: str | None


class Stack:
    """The frames of one stack, innermost first.

    An update frame and its orig-thunk frame count as one. Underflow frames only join chunks, and are omitted.
    """

    def __init__(self, walker: StackWalker) -> None:
        self._walker = walker
        # Frames with equal keys return to the same code, or evaluate the same kind of thunk.
        self.keys = array("Q")
        self.problem: str | None = None  # why the walk ended early
        self.skipped_words = 0  # between Sp and the first frame
        self.chunk_starts: list[int] = []  # the index of each chunk's first frame
        self.objects: list[int] = []  # each chunk's STACK closure
        self._offsets: list[tuple[int, array[int]]] = []

    @property
    def complete(self) -> bool:
        return self.problem is None

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, index: int) -> Frame:
        index = range(len(self.keys))[index]
        chunk = bisect_right(self.chunk_starts, index) - 1
        start, offsets = self._offsets[chunk]
        return self._walker.frame(start, offsets[index - self.chunk_starts[chunk]], self.keys[index])

    def add(self, chunk: Chunk) -> None:
        first = 0
        if chunk.leading_thunk and self.keys and self.keys[-1] in self._walker.update_frames:
            self.keys[-1], first = chunk.leading_thunk, 1
        self.chunk_starts.append(len(self.keys))
        self.keys.fromlist(chunk.keys[first:])
        self._offsets.append((chunk.start, array("I", chunk.offsets[first:])))
        self.problem = chunk.problem


class StackWalker:
    def __init__(self, runtime: Runtime, closures: Closures, frames: Frames) -> None:
        self._runtime = runtime
        self._memory = runtime.memory
        self._word = runtime.word_size
        self._closures = closures
        self._frames = frames
        # Sizes in words by info pointer, for the frames that need no closer look.
        self._plain_sizes: dict[int, int] = {}
        self._orig_thunk_sizes: dict[int, int] = {}
        self._thunks: set[int] = set()
        self._sightings: dict[int, int] = {}
        self.update_frames: set[int] = set()

    @property
    def met_orig_thunk_frame(self) -> bool:
        return bool(self._orig_thunk_sizes)

    def frame(self, start: int, offset: int, key: int) -> Frame:
        address = start + offset * self._word
        table = self._frames.table_at(address)
        return Frame(address, table, self._closures.tables.at(key) if key != table.address else None)

    def walk(self, stack_object: int, live_sp: int | None = None) -> Stack:
        """Walk from a STACK's saved stack pointer or, for a thread that is running, from `live_sp`."""
        stack = Stack(self)
        seen = set()
        try:
            while stack_object:
                if stack_object in seen:
                    raise DamageError(stack_object, f"the stack's chunks form a cycle at {stack_object:#x}")
                seen.add(stack_object)
                if live_sp is None:
                    chunk = self._saved_chunk(stack_object)
                else:
                    chunk = self._live_chunk(live_sp, self.bounds(stack_object)[1])
                    stack.skipped_words, live_sp = (chunk.start - live_sp) // self._word, None
                stack.objects.append(stack_object)
                stack.add(chunk)
                stack_object = chunk.older
        except DamageError as error:
            stack.problem = str(error)
        return stack

    def bounds(self, stack_object: int) -> tuple[int, int]:
        closure = self._closures.expect(stack_object, ClosureType.STACK)
        return closure.tail_address, closure.tail_address + closure.length * self._word

    def _saved_chunk(self, stack_object: int) -> Chunk:
        closure = self._closures.expect(stack_object, ClosureType.STACK)
        try:
            chunk = self._chunk(*self._frames.extent(closure))
        except DamageError as error:
            chunk = Chunk(0, [], [], 0, 0, str(error))
        if chunk.problem and (original := self._before_copying(closure)):
            return self._chunk(*self._frames.extent(original))
        return chunk

    def _before_copying(self, stack: Closure) -> Closure | None:
        """The collector forwards a stack before it copies the frames, and leaves the original intact."""
        heap = self._memory.mapping_at(stack.address)
        for address in self._memory.find_word(stack.address + 1, heap.start, heap.end) if heap else ():
            original = Closure(self._closures, address, stack.table, stack.shape)
            if address < original["sp"] <= address + original.size:
                return original
        return None

    def _live_chunk(self, sp: int, end: int) -> Chunk:
        """The first chain of frames at or after Sp that ends exactly where the chunk does."""
        for start in range(sp, min(end, sp + _MAX_SKIPPED_WORDS * self._word), self._word):
            if self._closures.tables.find(self._memory.word(start)):
                chunk = self._chunk(start, end)
                if chunk.problem is None or len(chunk.keys) >= _CONVINCING_FRAMES:
                    return chunk
        if end - sp <= self._runtime.layout.sizes["StgStopFrame"] + self._word:
            return Chunk(sp, [], [], 0, 0, None)  # The thread is replacing its stop frame with its result.
        return self._chunk(sp, end)

    def _chunk(self, start: int, end: int) -> Chunk:
        words = self._memory.as_words(self._memory.view(start, end - start))
        keys: list[int] = []
        offsets: list[int] = []
        plain_sizes = self._plain_sizes.get
        leading_thunk = index = 0
        try:
            while True:
                # Nearly all the time goes here, so the end of the chunk is left to IndexError.
                while size := plain_sizes(info := words[index]):
                    keys.append(info)
                    offsets.append(index)
                    index += size
                size = self._orig_thunk_sizes.get(info)
                if size and (thunk := words[index + size - 1]) in self._thunks:
                    if keys and keys[-1] in self.update_frames:
                        keys[-1] = thunk
                        index += size
                        continue
                    leading_thunk = leading_thunk if keys else thunk
                    info = thunk
                else:
                    address = start + index * self._word
                    table = self._frames.table_at(address)
                    size = self._frames.size(address, table)
                    if table.type in _LAST_FRAMES:
                        break
                    if self._learn(Frame(address, table, self._frames.original_thunk(address, table)), size):
                        continue
                keys.append(info)
                offsets.append(index)
                index += size
        except IndexError:
            return Chunk(
                start, keys, offsets, leading_thunk, 0, f"the stack ends at {end:#x} with no stop frame"
            )
        except DamageError as error:
            return Chunk(start, keys, offsets, leading_thunk, 0, str(error))
        if index + size != len(words):
            return Chunk(
                start, keys, offsets, leading_thunk, 0, f"the last frame, at {address:#x}, is misplaced"
            )
        if table.type == ClosureType.UNDERFLOW_FRAME:
            older = self._runtime.field(address, "StgUnderflowFrame.next_chunk")
            return Chunk(
                start, keys, offsets, leading_thunk, older, None if older else "a stack chunk is missing"
            )
        return Chunk(start, [*keys, info], [*offsets, index], leading_thunk, 0, None)

    def _learn(self, frame: Frame, size: int) -> bool:
        """Remember a kind of frame, if its info pointer is enough to step over it."""
        info = frame.table.address
        if frame.thunk:
            self._orig_thunk_sizes[info] = size
            self._thunks.add(frame.thunk.address)
            return True
        if frame.table.type in _SIZED_BY_CONTENTS or info in self._orig_thunk_sizes:
            return False
        if self._frames.could_name_thunk(frame.table):
            # One odd sighting may be a stale or half-written orig-thunk frame; several are not.
            self._sightings[info] = self._sightings.get(info, 0) + 1
            if self._sightings[info] < _CONVINCING_SIGHTINGS:
                return False
        if frame.table.type == ClosureType.UPDATE_FRAME:
            self.update_frames.add(info)
        self._plain_sizes[info] = size
        return True
