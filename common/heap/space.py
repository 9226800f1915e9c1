"""The heap's words and blocks, numbered densely so that arrays can be indexed by them."""

from __future__ import annotations

from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..errors import InspectError
from ..rts.blocks import Blocks
from ..rts.leftovers import nursery_descriptors
from .arrays import marked, ranges
from .words import Extents, read_words, words_at

if TYPE_CHECKING:
    from ..stop import Stop
    from .arrays import Array

_MAX_GAP = 64 << 20  # megablocks further apart than this are numbered as if adjacent
_DESCRIPTOR_FIELDS = ("start", "free", "gen_no", "flags", "blocks")


class Use(IntEnum):
    NONE = 0  # descriptors, or memory that is not the heap's
    FREE = 1
    IDLE = 2  # nursery that nothing has been allocated in since the last collection
    USED = 3


class Space(Extents):
    """Use `stop.shared(Space)`."""

    def __init__(self, stop: Stop) -> None:
        self._runtime = runtime = stop.runtime
        self.blocks = blocks = stop.shared(Blocks)
        self.word = runtime.word_size
        self.block_words = blocks.block_size // self.word
        self.megablock_words = blocks.megablock_size // self.word
        self.generations = runtime.generations
        if not blocks.megablock_groups:
            raise InspectError("found no Haskell heap: the core leaves it out, or is cut short before it")
        stretches = ((start, end + -end % blocks.megablock_size) for start, end in blocks.megablock_groups)
        super().__init__(stretches, self.word, _MAX_GAP)
        count = self.words // self.block_words
        # By block. Every block of a group has the values of its first.
        self.use = np.zeros(count, np.uint8)
        self.flags = np.zeros(count, np.uint16)
        self.generation = np.zeros(count, np.uint8)
        self.head = np.zeros(count, np.int64)  # the group's first block
        self.end = np.zeros(count, np.int64)  # the position after the group
        self.filled = np.zeros(count, np.int64)  # the position after its last object, where that is recorded
        for group in blocks.megablock_groups:
            self._read_descriptors(group.start)
        self.allocating = self._read_nurseries()  # blocks that compiled code is filling

    def position(self, pointer: int) -> int:
        return int(self.positions(np.array([pointer], np.uint64))[0])

    def address(self, position: int) -> int:
        return int(self.addresses(np.array([position]))[0])

    def flagged(self, name: str, blocks: Array | slice = slice(None)) -> Array:
        """By block: whether it has a flag, such as "pinned"."""
        result: Array = self.flags[blocks] & self.blocks.flags[name] != 0
        return result

    @property
    def segments(self) -> Array:
        """By block: whether it belongs to a segment of the nonmoving heap."""
        result: Array = self.blocks.marks_segment(self.flags)
        return result

    @cached_property
    def limits(self) -> Array:
        """By block: the position from which it holds only leftovers, except during a collection."""
        lagging = np.isin(self.head, self.allocating) | self.segments | self.flagged("compact")
        return np.where(lagging, self.end, self.filled)

    def read(self, address: int, count: int) -> Array:
        return read_words(self._runtime.memory, address, count)

    def part(self, words: Array, offset: int, size: int) -> Array:
        """A field of `size` bytes, out of the words that hold its `offset`."""
        if size >= self.word:
            return words
        inside = offset % self.word
        if self._runtime.machine.byte_order == "big":
            inside = self.word - size - inside
        result: Array = words >> np.uint64(8 * inside) & np.uint64((1 << 8 * size) - 1)
        return result

    def gather(self, positions: Array, offset: int = 0, size: int = 8) -> Array:
        """A field of the object at each position. Ascending positions are the quickest."""
        wanted = np.minimum(positions.astype(np.int64) + offset // self.word, self.words - 1)
        return self.part(words_at(self._runtime.memory, self.addresses(wanted)), offset, size)

    def field(self, positions: Array, name: str) -> Array:
        return self.gather(positions, *self._runtime.layout.fields[name])

    def _read_descriptors(self, megablock: int) -> None:
        blocks, fields = self.blocks, self._runtime.layout.fields
        count = blocks.megablock_size // blocks.block_size
        table = self.read(megablock, count * blocks.descriptor_size // self.word).reshape(count, -1)
        start, free, generation, flags, length = (
            self.part(table[:, offset // self.word], offset, size)
            for offset, size in (fields[f"bdescr.{name}"] for name in _DESCRIPTOR_FIELDS)
        )
        base = self.position(megablock) // self.block_words
        intact = start == np.uint64(megablock) + np.arange(count, dtype=np.uint64) * np.uint64(
            blocks.block_size
        )
        is_free = free == np.uint64(blocks.free_mark)
        # Only the first group may be longer than its megablock, and a free one's length may be stale.
        index = blocks.first_block // blocks.block_size
        room = count - np.arange(count)
        room[index] = room[index] if is_free[index] else len(self.use) - base - index
        lengths = np.where(intact, np.minimum(length.astype(np.int64), room), 0)
        steps, found = lengths.tolist(), []
        while index < count:
            found.append(index)
            index += steps[index] or 1
        heads = np.array(found)
        lengths = np.maximum(lengths[heads], 1)
        members, head = ranges(base + heads, lengths), np.repeat(heads, lengths)
        # A block whose descriptor is damaged may hold anything, so it counts as in use and full.
        self.use[members] = np.where(is_free & intact, Use.FREE, Use.USED)[head]
        self.flags[members] = np.where(intact & ~is_free, flags, 0)[head]
        self.generation[members] = np.where(intact & ~is_free, generation, 0)[head]
        self.head[members] = base + head
        self.end[members] = end = np.repeat(base + heads + lengths, lengths) * self.block_words
        filled = self.positions(free)[head]
        self.filled[members] = np.where(
            (filled >= (base + head) * self.block_words) & (filled < end), filled, end
        )

    def _read_nurseries(self) -> Array:
        current, idle = (
            self.positions(self.blocks.block_of(np.array([*descriptors], np.uint64))) // self.block_words
            for descriptors in nursery_descriptors(self._runtime)
        )
        self.use[marked(idle, len(self.use) + 1)[self.head] & (self.use == Use.USED) & (self.flags == 0)] = (
            Use.IDLE
        )
        allocating: Array = current[current < len(self.use)]
        return allocating
