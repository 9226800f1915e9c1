"""Splitting one chunk of a stack into frames, quickly enough for millions of them."""

from __future__ import annotations

from array import array
from typing import TYPE_CHECKING

from ..binary.closure_types import SIZED_BY_CONTENTS, ClosureType
from ..errors import DamageError
from .frames import Frame

if TYPE_CHECKING:
    from ..binary.info_tables import InfoTables
    from ..discovery.runtime import Runtime
    from .frames import Frames

_CONVINCING_SIGHTINGS = 64
_BURST = range(64)
_MAX_PERIOD = 16


class Chunk:
    """The frames in one STACK object, without its underflow frame."""

    __slots__ = ("end", "keys", "leading_thunk", "offsets", "older", "problem", "start")

    def __init__(self, start: int, end: int, problem: str | None = None) -> None:
        self.start = start
        self.end = end
        self.problem = problem
        self.keys = array("Q")  # info pointers; for an update frame, that of its thunk where known
        self.offsets = array("I")  # in words from `start`; empty if recursion was stepped over
        self.leading_thunk = 0  # from an orig-thunk frame that starts the chunk
        self.older = 0  # the next STACK object


class KnownFrames:
    """What walks have learnt about a binary's frames, by info pointer."""

    def __init__(self) -> None:
        self.plain_sizes: dict[int, int] = {}  # in words, of the frames that need no closer look
        self.orig_thunk_sizes: dict[int, int] = {}
        self.update_frames: set[int] = set()
        self.thunks: set[int] = set()  # that orig-thunk frames have named
        self.sightings: dict[int, int] = {}


class ChunkReader:
    def __init__(self, runtime: Runtime, tables: InfoTables, frames: Frames, known: KnownFrames) -> None:
        self._runtime = runtime
        self._memory = runtime.memory
        self._word = runtime.word_size
        self._tables = tables
        self._frames = frames
        self.plain_sizes, self.orig_thunk_sizes = known.plain_sizes, known.orig_thunk_sizes
        self.update_frames, self._thunks, self._sightings = known.update_frames, known.thunks, known.sightings

    def frame(self, chunk: Chunk, position: int, key: int) -> Frame:
        if not chunk.offsets:
            chunk.offsets = self.read(chunk.start, chunk.end, each_frame=True).offsets
        address = chunk.start + chunk.offsets[position] * self._word
        table = self._frames.table_at(address)
        return Frame(address, table, self._tables.at(key) if key != table.address else None)

    def read(self, start: int, end: int, *, each_frame: bool = False) -> Chunk:
        chunk = Chunk(start, end)
        words = self._memory.machine.words(self._memory.view(start, end - start))
        keys: list[int] = []
        offsets: list[int] = []
        plain_sizes = self.plain_sizes.get
        index = 0
        patience = len(words) if each_frame else len(_BURST)
        try:
            while True:
                if len(keys) >= patience:
                    resumed = self._skip_recursion(chunk, words, keys, offsets)
                    index, patience = resumed or index, len(_BURST) if resumed else 8 * patience
                # Nearly all the time goes here, so the end of the chunk is left to IndexError.
                for _ in _BURST:
                    size = plain_sizes(info := words[index])
                    if not size:
                        index = self._take_frame(chunk, words, index, keys, offsets)
                        break
                    keys.append(info)
                    offsets.append(index)
                    index += size
                if index < 0:
                    break
        except IndexError:
            chunk.problem = f"the stack ends at {end:#x} with no stop frame"
        except DamageError as error:
            chunk.problem = str(error)
        if not chunk.keys:
            chunk.offsets.fromlist(offsets)
        chunk.keys.fromlist(keys)
        return chunk

    def _take_frame(
        self, chunk: Chunk, words: array[int], index: int, keys: list[int], offsets: list[int]
    ) -> int:
        """Deal with a frame that is not plain. The result is where to go on, or -1 at the chunk's end."""
        key = words[index]
        size = self.orig_thunk_sizes.get(key, 0)
        following = index + size
        if size and words[following - 1] in self._thunks:
            key = words[following - 1]
            if keys and keys[-1] in self.update_frames:
                keys[-1] = key
                return following
            if index == 0:
                chunk.leading_thunk = key
        else:
            address = chunk.start + index * self._word
            table = self._frames.table_at(address)
            size = self._frames.size(address, table)
            following = index + size
            if table.type in (ClosureType.STOP_FRAME, ClosureType.UNDERFLOW_FRAME):
                if following != len(words):
                    raise DamageError(address, f"the last frame, at {address:#x}, is not at the stack's end")
                if table.type == ClosureType.UNDERFLOW_FRAME:
                    chunk.older = self._runtime.field(address, "StgUnderflowFrame.next_chunk")
                    chunk.problem = (
                        None if chunk.older else f"the link at {address:#x} to an older chunk is null"
                    )
                    return -1
                following = -1
            elif self._learn(Frame(address, table, self._frames.original_thunk(address, table)), size):
                # In a running process, what was learnt may be of a later moment than `words`.
                if table.address != key or not (
                    key in self.plain_sizes or words[following - 1] in self._thunks
                ):
                    raise DamageError(address, f"the frame at {address:#x} changed while it was read")
                return index
        keys.append(key)
        offsets.append(index)
        return following

    def _learn(self, frame: Frame, size: int) -> bool:
        """Remember a kind of frame, if its info pointer is enough to step over it."""
        info = frame.table.address
        if frame.thunk:
            self.orig_thunk_sizes[info] = size
            self._thunks.add(frame.thunk.address)
            return True
        if frame.table.type in SIZED_BY_CONTENTS or info in self.orig_thunk_sizes:
            return False
        if self._frames.could_name_thunk(frame.table):
            # One odd sighting may be a stale or half-written orig-thunk frame; several are not.
            self._sightings[info] = self._sightings.get(info, 0) + 1
            if self._sightings[info] < _CONVINCING_SIGHTINGS:
                return False
        if frame.table.type == ClosureType.UPDATE_FRAME:
            self.update_frames.add(info)
        self.plain_sizes[info] = size
        return True

    def _skip_recursion(self, chunk: Chunk, words: array[int], keys: list[int], offsets: list[int]) -> int:
        """If the latest frames repeat, check the rest of the run a column of words at a time.

        The run moves to `chunk.keys`, and the result is where it ends; 0 if there is none.
        """
        settled = keys[-2 * _MAX_PERIOD - 1 : -1]  # The last may yet be joined by its orig-thunk frame.
        periods = (p for p in range(1, _MAX_PERIOD + 1) if settled[p:] == settled[:-p])
        period = next(periods, 0)
        if not period or not all(key in self.plain_sizes or key in self._thunks for key in settled):
            return 0
        first, stride = offsets[-1 - period], offsets[-1] - offsets[-1 - period]
        known = (self.plain_sizes, self.orig_thunk_sizes, self._thunks)
        columns = [at for at in range(first, first + stride) if any(words[at] in kind for kind in known)]
        times = (len(words) - first) // stride
        while times > 2 and any(
            words[at : at + times * stride : stride] != words[at : at + 1] * times for at in columns
        ):
            times //= 2
        if times <= 2:
            return 0
        # The last repetition is left to the ordinary walk, which looks at what follows it.
        chunk.keys.fromlist(keys[:-1])
        chunk.keys += array("Q", settled[-period:]) * (times - 2)
        del keys[:], offsets[:]
        return first + (times - 1) * stride
