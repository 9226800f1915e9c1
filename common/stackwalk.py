"""Walking an STG stack from its top, through every chunk, to its stop frame."""

from __future__ import annotations

from array import array
from bisect import bisect_right
from typing import TYPE_CHECKING

from .binary.closure_types import ClosureType
from .closure_decode import Closure
from .errors import DamageError
from .stacks.chunks import Chunk, ChunkReader, KnownFrames

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .closure_decode import Closures
    from .discovery.runtime import Runtime
    from .stacks.frames import Frame, Frames

# Mid-function, the words at Sp may be arguments or a frame under construction.
_MAX_SKIPPED_WORDS = 512
# A break after so many frames is damage, unless a whole chain starts within a few words of them.
_STALE_WORDS = 12
_CONVINCING_FRAMES = 3


class Stack:
    """The frames of one stack, innermost first.

    An update frame and its orig-thunk frame count as one. Underflow frames only join chunks, and are omitted.
    """

    def __init__(self, reader: ChunkReader) -> None:
        self._reader = reader
        # Frames with equal keys return to the same code, or evaluate the same kind of thunk.
        self.keys = array("Q")
        self.problem: str | None = None  # why the walk ended early
        self.skipped_words = 0  # between Sp and the first frame
        self.chunk_starts: list[int] = []  # the index of each chunk's first frame
        self.objects: list[int] = []  # each chunk's STACK closure
        self._chunks: list[Chunk] = []
        self._first_frames: list[int] = []  # 1 where a chunk's first frame belongs to the chunk before

    @property
    def complete(self) -> bool:
        return self.problem is None

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, index: int) -> Frame:
        index = range(len(self.keys))[index]
        number = bisect_right(self.chunk_starts, index) - 1
        position = index - self.chunk_starts[number] + self._first_frames[number]
        return self._reader.frame(self._chunks[number], position, self.keys[index])

    def frames(self, start: int = 0, end: int | None = None) -> Iterator[Frame]:
        """Those of a slice, each read when it is reached."""
        return map(self.__getitem__, range(len(self.keys))[start:end])

    def add(self, stack_object: int, chunk: Chunk) -> None:
        joined = bool(chunk.leading_thunk and self.keys and self.keys[-1] in self._reader.update_frames)
        if joined:
            self.keys[-1] = chunk.leading_thunk
        self.objects.append(stack_object)
        self.chunk_starts.append(len(self.keys))
        self.keys += chunk.keys[joined:]
        self._chunks.append(chunk)
        self._first_frames.append(joined)
        self.problem = chunk.problem


class StackWalker:
    def __init__(self, runtime: Runtime, closures: Closures, frames: Frames, known: KnownFrames) -> None:
        self._runtime = runtime
        self._memory = runtime.memory
        self._word = runtime.word_size
        self._closures = closures
        self._frames = frames
        self.chunks = ChunkReader(runtime, closures.tables, frames, known)
        self._searches = 0

    @property
    def met_orig_thunk_frame(self) -> bool:
        return bool(self.chunks.orig_thunk_sizes)

    def walk(self, stack_object: int, live_sp: int | None = None, max_chunks: int | None = None) -> Stack:
        """Walk from a STACK's saved stack pointer or, for a thread that is running, from `live_sp`."""
        stack = Stack(self.chunks)
        seen: set[int] = set()
        try:
            while stack_object and len(seen) != max_chunks:
                if stack_object in seen:
                    raise DamageError(stack_object, f"the stack's chunks form a cycle at {stack_object:#x}")
                seen.add(stack_object)
                if live_sp is None:
                    chunk = self._saved_chunk(stack_object)
                else:
                    chunk = self._live_chunk(live_sp, self.bounds(stack_object).stop)
                    stack.skipped_words, live_sp = (chunk.start - live_sp) // self._word, None
                stack.add(stack_object, chunk)
                stack_object = chunk.older
        except DamageError as error:
            stack.problem = str(error)
        return stack

    def bounds(self, stack_object: int) -> range:
        """The addresses that a chunk has for frames."""
        closure = self._closures.expect(stack_object, ClosureType.STACK)
        return range(closure.tail_address, closure.tail_address + closure.length * self._word)

    def _saved_chunk(self, stack_object: int) -> Chunk:
        closure = self._closures.expect(stack_object, ClosureType.STACK)
        try:
            chunk = self.chunks.read(*self._frames.extent(closure))
        except DamageError as error:
            chunk = Chunk(0, 0, str(error))
        if chunk.problem and (original := self._before_copying(closure)):
            return self.chunks.read(*self._frames.extent(original))
        return chunk

    def _before_copying(self, stack: Closure) -> Closure | None:
        """The collector forwards a stack before it copies the frames, and leaves the original intact."""
        self._searches += 1
        heap = self._memory.mapping_at(stack.address)
        if heap and self._searches > len(self._runtime.capabilities):  # A GC thread copies one at a time.
            return None
        for address in self._memory.find_word(stack.address + 1, range(heap.start, heap.end)) if heap else ():
            original = Closure(self._closures, address, stack.table, stack.shape)
            if address < original["sp"] <= address + original.size:
                return original
        return None

    def _live_chunk(self, sp: int, end: int) -> Chunk:
        """The first chain of frames at or after Sp that ends exactly where the chunk does."""
        broken = None
        for start in range(sp, min(end, sp + _MAX_SKIPPED_WORDS * self._word), self._word):
            if broken and start > broken.start + _STALE_WORDS * self._word:
                break
            if self._closures.tables.find(self._memory.word(start)):
                chunk = self.chunks.read(start, end)
                if chunk.problem is None:
                    return chunk
                broken = broken or (chunk if len(chunk.keys) >= _CONVINCING_FRAMES else None)
        if broken:
            return broken
        if end - sp <= self._runtime.layout.sizes["StgStopFrame"] + self._word:
            return Chunk(sp, end)  # The thread is replacing its stop frame with its result.
        return self.chunks.read(sp, end)
