"""The heap's words and blocks, numbered densely so that arrays can be indexed by them."""

from __future__ import annotations

from contextlib import suppress
from enum import IntEnum
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ..errors import DamageError, InspectError, UnreadableError
from ..rts.blocks import Blocks
from .arrays import ranges, runs

if TYPE_CHECKING:
    from ..stop import Stop
    from .arrays import Array

_MAX_GAP = 64 << 20  # megablocks further apart than this are numbered as if adjacent
_READ_BITS = 18
_DESCRIPTOR_FIELDS = ("start", "free", "link", "gen_no", "flags", "blocks")


class Use(IntEnum):
    NONE = 0  # descriptors, or memory that is not the heap's
    FREE = 1
    IDLE = 2  # nursery that nothing has been allocated in since the last collection
    USED = 3


class Space:
    """A *position* is the number of a word. Use `program.shared(Space)`."""

    def __init__(self, stop: Stop) -> None:
        self._stop = stop
        runtime = stop.runtime
        self.blocks = blocks = stop.shared(Blocks)
        self.word = runtime.word_size
        self.shift = self.word.bit_length() - 1
        self.block_words = blocks.block_size // self.word
        self.megablock_words = blocks.megablock_size // self.word
        self._constants = runtime.layout.constants
        self._word_type = np.dtype(f"{runtime.machine.struct_prefix}u{self.word}")
        self.generations = runtime.generations
        self._extents: dict[str, Array] = {}
        if not blocks.megablock_groups:
            raise InspectError("found no Haskell heap: the core leaves it out, or is cut short before it")
        self._number_words()
        count = self.words // self.block_words
        # By block. Every block of a group has the values of its first.
        self.use = np.zeros(count, np.uint8)
        self.flags = np.zeros(count, np.uint16)
        self.generation = np.zeros(count, np.uint8)
        self.head = np.zeros(count, np.int64)  # the group's first block
        self.end = np.zeros(count, np.int64)  # the position after the group
        self.filled = np.zeros(count, np.int64)  # the position after its last object, where that is recorded
        self._link = np.zeros(count, np.uint64)
        for group in blocks.megablock_groups:
            self._read_descriptors(group.start)
        self.allocating = self._read_nurseries()  # blocks that compiled code is filling

    def _number_words(self) -> None:
        extents: list[list[int]] = []
        for start, end in self.blocks.megablock_groups:
            end += -end % self.blocks.megablock_size
            if extents and start - extents[-1][1] <= _MAX_GAP:
                extents[-1][1] = end
            else:
                extents.append([start, end])
        self._starts = np.array([start for start, _ in extents], np.uint64)
        self._lengths = np.array([(end - start) // self.word for start, end in extents], np.uint64)
        self._firsts = np.cumsum(self._lengths) - self._lengths
        self.words = int(self._lengths.sum())

    def positions(self, pointers: Array) -> Array:
        """Where possibly tagged pointers lead; `words` for those that lead outside the heap."""
        shift, outside = np.uint64(self.shift), np.uint64(self.words)
        if len(self._starts) == 1:
            result: Array = np.subtract(pointers, self._starts[0], dtype=np.uint64)
            result >>= shift
            np.minimum(result, outside, out=result)
        else:
            extent = np.searchsorted(self._starts, pointers, "right") - 1
            inside = (pointers - self._starts[extent]) >> shift
            result = np.where(inside < self._lengths[extent], inside + self._firsts[extent], outside)
        return result.view(np.int64)

    def position(self, pointer: int) -> int:
        return int(self.positions(np.array([pointer], np.uint64))[0])

    def addresses(self, positions: Array) -> Array:
        positions = positions.astype(np.uint64)
        extent = np.searchsorted(self._firsts, positions, "right") - 1 if len(self._starts) > 1 else 0
        result: Array = ((positions - self._firsts[extent]) << np.uint64(self.shift)) + self._starts[extent]
        return result

    def address(self, position: int) -> int:
        return int(self.addresses(np.array([position]))[0])

    def flagged(self, name: str) -> Array:
        """By block: whether it has a flag, such as "BF_PINNED"."""
        result: Array = self.flags & self._constants[name] != 0
        return result

    @property
    def segments(self) -> Array:
        """By block: whether it belongs to a segment of the nonmoving heap."""
        result: Array = self.flagged("BF_NONMOVING") & ~self.flagged("BF_LARGE") & ~self.flagged("BF_COMPACT")
        return result

    @cached_property
    def limits(self) -> Array:
        """By block: the position from which it holds only leftovers, except during a collection."""
        lagging = np.isin(self.head, self.allocating) | self.segments | self.flagged("BF_COMPACT")
        return np.where(lagging, self.end, self.filled)

    def read(self, address: int, count: int) -> Array:
        """Words, not copied if they are in a core and in this machine's format. Missing ones read as 0."""
        memory = self._stop.memory
        try:
            data = memory.view(address, count * self.word)
        except UnreadableError:
            whole = bytearray(count * self.word)
            for start, piece in memory.pieces(address, address + len(whole)):
                whole[start - address : start - address + len(piece)] = piece
            data = memoryview(whole)
        return np.frombuffer(data, self._word_type).astype(np.uint64, copy=False)

    def words_at(self, addresses: Array) -> Array:
        """The word at each aligned address, anywhere in the process. Missing ones read as 0."""
        order = np.argsort(addresses, kind="stable")
        ordered, result = addresses[order].astype(np.uint64), np.empty(len(addresses), np.uint64)
        for _, run in runs(ordered >> np.uint64(_READ_BITS)):
            indices = (ordered[run] - ordered[run.start] >> np.uint64(self.shift)).view(np.int64)
            result[order[run]] = self.read(int(ordered[run.start]), int(indices[-1]) + 1)[indices]
        return result

    def in_images(self, addresses: Array, permission: str) -> Array:
        """Whether each address is in a segment of a loaded file that has this permission."""
        if permission not in self._extents:
            segments = (each for image in self._stop.runtime.images.all for each in image.segments)
            extents = [(s.start, s.end) for s in segments if permission in s.permissions and s.end < 1 << 64]
            self._extents[permission] = np.array([(0, 0), *sorted(extents)], np.uint64).T.copy()
        starts, ends = self._extents[permission]
        result: Array = addresses < ends[np.searchsorted(starts, addresses, "right") - 1]
        return result

    def part(self, words: Array, offset: int, size: int) -> Array:
        """A field of `size` bytes, out of the words that hold its `offset`."""
        if size >= self.word:
            return words
        inside = offset % self.word
        if self._stop.runtime.machine.byte_order == "big":
            inside = self.word - size - inside
        result: Array = words >> np.uint64(8 * inside) & np.uint64((1 << 8 * size) - 1)
        return result

    def gather(self, positions: Array, offset: int = 0, size: int = 8) -> Array:
        """A field of the object at each position. Ascending positions are the quickest."""
        wanted = np.minimum(positions.astype(np.int64) + offset // self.word, self.words - 1)
        order = None if np.all(wanted[1:] >= wanted[:-1]) else np.argsort(wanted)
        wanted = wanted if order is None else wanted[order]
        result = np.empty(len(wanted), np.uint64)
        for _, run in runs(wanted // self.megablock_words):
            first, last = int(wanted[run.start]), int(wanted[run.stop - 1])
            words = self.read(self.address(first), last + 1 - first)
            result[run if order is None else order[run]] = words[wanted[run] - first]
        return self.part(result, offset, size)

    def field(self, positions: Array, name: str) -> Array:
        return self.gather(positions, *self._stop.runtime.layout.fields[name])

    def _read_descriptors(self, megablock: int) -> None:
        blocks, fields = self.blocks, self._stop.runtime.layout.fields
        count = blocks.megablock_size // blocks.block_size
        table = self.read(megablock, count * blocks.descriptor_size // self.word).reshape(count, -1)
        start, free, link, generation, flags, length = (
            self.part(table[:, offset // self.word], offset, size)
            for offset, size in (fields[f"bdescr.{name}"] for name in _DESCRIPTOR_FIELDS)
        )
        base = self.position(megablock) // self.block_words
        intact = start == np.uint64(megablock) + np.arange(count, dtype=np.uint64) * np.uint64(
            blocks.block_size
        )
        is_free = free == np.uint64((1 << 8 * self.word) - 1)
        # Only the first group may be longer than its megablock, and a free one's length may be stale.
        index = self._constants["FIRST_BLOCK_OFF"] // blocks.block_size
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
        self._link[base + heads] = link[heads]

    def _described(self, descriptors: Array) -> Array:
        """The block of each descriptor, or one past the last."""
        positions = self.positions(descriptors)
        inside = positions % self.megablock_words
        number = inside * self.word // self.blocks.descriptor_size
        blocks: Array = np.minimum((positions - inside) // self.block_words + number, len(self.use))
        return blocks

    def _read_nurseries(self) -> list[int]:
        """The blocks after a capability's current one hold only what an earlier cycle left."""
        runtime, current = self._stop.runtime, []
        with suppress(DamageError):
            current = [runtime.field(each, "Capability.r.rCurrentNursery") for each in runtime.capabilities]
        allocating = [b for b in self._described(np.array(current, np.uint64)).tolist() if b < len(self.use)]
        following, idle = self._described(self._link).data, bytearray(len(self.use))
        for block in allocating:
            while (block := following[block]) < len(idle) and not idle[block] and block not in allocating:
                idle[block] = True
        unused = np.frombuffer(idle, bool)[self.head] & (self.use == Use.USED) & (self.flags == 0)
        self.use[unused] = Use.IDLE
        return allocating
