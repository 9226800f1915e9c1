"""What is copied while one OS thread is stopped for a sample: only what may change once it runs on."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from collections.abc import Callable

    from ..discovery.runtime import Runtime

    Read = Callable[[int, int], bytes]  # a size and an address, as for pread; short at a hole

TOP_CHUNKS = 4  # Of a deeper stack, a sample has these and the oldest.
PAGE_BYTES = 4096
_MAX_CHUNK_BYTES = 1 << 18
_MAX_CHUNKS = 1 << 16
_C_STACK_BYTES = 8 * PAGE_BYTES


class Copied(NamedTuple):
    pieces: list[tuple[int, bytes]]  # whole pages, after their address
    capability: int  # the task's
    tso: int  # of the thread that it is running or has left for a foreign call, or 0
    older: int  # the stack chunk after the last that was copied, or 0


class Capture:
    """Every microsecond here is the program's, so it reads words directly and checks nothing."""

    def __init__(self, runtime: Runtime, read: Read) -> None:
        self._read = read
        self._word = runtime.word_size
        self._order = runtime.machine.byte_order
        self._at = {name: offset for name, (offset, _) in runtime.layout.fields.items()}
        self._id_size = runtime.layout.fields["StgTSO.id"][1]
        self._capability_size = runtime.layout.sizes["Capability"]
        generations = runtime.generations
        self._generations = generations[0], len(generations) * runtime.layout.sizes["generation"]
        self.capabilities = runtime.capabilities
        self._in_image = runtime.images.segment_at
        self.oldest_chunks: dict[int, int] = {}  # by thread id; a stack keeps its oldest chunk for good
        self._pieces: list[tuple[int, bytes]] = []

    def _copy(self, address: int, size: int) -> tuple[bytes, int]:
        """The pages around some bytes, and where in them the bytes start."""
        start = address & -PAGE_BYTES
        data = self._read((address + size - start + PAGE_BYTES - 1) & -PAGE_BYTES, start)
        self._pieces.append((start, data))
        return data, address - start

    def _field(self, copy: tuple[bytes, int], name: str, size: int = 0) -> int:
        at = copy[1] + self._at[name]
        return int.from_bytes(copy[0][at : at + (size or self._word)], self._order)

    def _peek(self, address: int) -> int:
        return int.from_bytes(self._read(self._word, address), self._order)

    def take(self, task: int, c_sp: int, stg_sp: int) -> Copied:
        self._pieces = []
        if c_sp:
            self._copy(c_sp, _C_STACK_BYTES)
        if not task:
            return Copied(self._pieces, 0, 0, 0)
        at = self._at
        capability = self._peek(task + at["Task.cap"])
        state = self._copy(capability, self._capability_size) if capability else (b"", 0)
        tso = 0
        holds_it = self._field(state, "Capability.running_task") == task
        if holds_it and self._field(state, "Capability.in_haskell", 1):
            tso = self._field(state, "Capability.r.rCurrentTSO")
        else:
            self._copy(*self._generations)
            for other in self.capabilities:
                self._copy(other, self._capability_size)
            if in_call := self._peek(task + at["Task.incall"]):
                tso = self._peek(in_call + at["InCall.suspended_tso"])
        if not tso:
            return Copied(self._pieces, capability, 0, 0)
        thread = self._copy(tso, at["StgTSO.id"] + 8)
        chunk = self._field(thread, "StgTSO.stackobj")
        for _ in range(TOP_CHUNKS):
            if chunk:
                chunk = self._copy_chunk(chunk, stg_sp)
        oldest = chunk and self.oldest_chunks.get(self._field(thread, "StgTSO.id", self._id_size), 0)
        if oldest:
            self._copy_chunk(oldest, 0)
        return Copied(self._pieces, capability, tso, chunk)

    def _copy_chunk(self, chunk: int, stg_sp: int) -> int:
        """The result is the next older chunk, or 0."""
        frames = chunk + self._at["StgStack.stack"]
        head = self._copy(chunk, frames - chunk)
        end = frames + self._field(head, "StgStack.stack_size", 4) * self._word
        # C code may have hidden the stack pointer, and the saved one is stale in a running thread.
        start = min(stg_sp, self._field(head, "StgStack.sp")) if frames <= stg_sp <= end else frames
        if not 0 < end - start <= _MAX_CHUNK_BYTES:
            return 0
        data, offset = self._copy(start, end - start)
        last = offset + end - start - self._word
        return self._as_link(int.from_bytes(data[last : last + self._word], self._order))

    def _as_link(self, last_word: int) -> int:
        """A chunk ends with an underflow frame's pointer, or with a stop frame, which is code."""
        return 0 if self._in_image(last_word) else last_word

    def find_oldest(self, chunk: int) -> int:
        """Follow a stack to its oldest chunk. Its thread need not be stopped, if the result is checked."""
        for _ in range(_MAX_CHUNKS):
            size = self._field((self._read(self._at["StgStack.stack"], chunk), 0), "StgStack.stack_size", 4)
            older = self._as_link(self._peek(chunk + self._at["StgStack.stack"] + (size - 1) * self._word))
            if not older:
                return chunk
            chunk = older
        return 0
