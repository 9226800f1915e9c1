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
        self.megablock_blocks = blocks.megablock_size // blocks.block_size
        if not blocks.megablock_groups:
            raise InspectError("found no Haskell heap: the core leaves it out, or is cut short before it")
        stretches = ((start, end + -end % blocks.megablock_size) for start, end in blocks.megablock_groups)
        super().__init__(stretches, self.word, _MAX_GAP)
        self._read_descriptors()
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
    def is_head(self) -> Array:
        """By block: whether it is the first of its group."""
        result: Array = self.head == np.arange(len(self.head))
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

    def _descriptor_fields(self) -> list[Array]:
        """By block: each of `_DESCRIPTOR_FIELDS`."""
        width, fields = self.blocks.descriptor_size // self.word, self._runtime.layout.fields
        table = np.zeros((self.words // self.megablock_words, self.megablock_blocks * width), np.uint64)
        for start, _ in self.blocks.megablock_groups:
            table[self.position(start) // self.megablock_words] = self.read(start, table.shape[1])
        return [
            self.part(table.ravel()[offset // self.word :: width], offset, size)
            for offset, size in (fields[f"bdescr.{name}"] for name in _DESCRIPTOR_FIELDS)
        ]

    def _block_groups(self, lengths: Array) -> tuple[Array, Array]:
        """The first block of each group, and the block after it."""
        steps, heads, ends = lengths.data, list[int](), list[int]()
        for start, end in self.blocks.megablock_groups:
            base = self.position(start) // self.block_words
            index, first = base + self.blocks.first_block // self.blocks.block_size, len(heads)
            while index < base + self.megablock_blocks:
                heads.append(index)
                index += steps[index]
            # A free group's length may be stale, so none is believed beyond its megablocks.
            size = end - start + -end % self.blocks.megablock_size
            ends += [*heads[first + 1 :], min(index, base + size // self.blocks.block_size)]
        return np.array(heads), np.array(ends)

    def _read_descriptors(self) -> None:
        start, free, generation, flags, length = self._descriptor_fields()
        count = len(start)
        # A block whose descriptor is damaged may hold anything, so it counts as in use and full.
        intact = start == self.addresses(np.arange(count) * self.block_words)
        is_free = intact & (free == np.uint64(self.blocks.free_mark))
        heads, ends = self._block_groups(np.where(intact, length.clip(1, count), 1))
        members = ranges(heads, ends - heads)
        # By block. Every block of a group has the values of its first.
        self.head, self.end = np.zeros((2, count), np.int64)  # its first block, and the position after it
        self.head[members] = np.repeat(heads, ends - heads)
        self.end[members] = np.repeat(ends, ends - heads) * self.block_words
        use = np.where(is_free, np.uint8(Use.FREE), np.uint8(Use.USED))
        self.use = np.where(self.end > 0, use[self.head], np.uint8(Use.NONE))
        is_known = (self.use == Use.USED) & intact[self.head]
        self.flags = flags.astype(np.uint16)[self.head] * is_known
        self.generation = generation.astype(np.uint8)[self.head] * is_known
        filled = self.positions(free)[self.head]  # the position after its last object, where that is recorded
        self.filled = np.where(
            (self.head * self.block_words <= filled) & (filled < self.end), filled, self.end
        )

    def _read_nurseries(self) -> Array:
        current, idle = (
            self.positions(self.blocks.block_of(np.array([*descriptors], np.uint64))) // self.block_words
            for descriptors in nursery_descriptors(self._runtime)
        )
        is_idle = marked(idle, len(self.use) + 1)[self.head]
        self.use[is_idle & (self.use == Use.USED) & (self.flags == 0)] = Use.IDLE
        allocating: Array = current[current < len(self.use)]
        return allocating
