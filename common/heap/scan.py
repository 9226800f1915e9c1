"""One pass over the heap that finds everything shaped like an object, and the pointers in each.

The heap cannot be walked from object to object: updates leave gaps, and blocks hold garbage. So every word
that is an info pointer is taken for a header. Garbage and look-alikes do no harm, since only what a root
reaches will count, and the work needs no order, so a long list costs no more than a tree.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .. import log
from ..binary.closure_shapes import Role, Tail
from ..binary.closure_types import ClosureType
from ..errors import DamageError
from .arrays import Column, distinct, ranges, slices
from .bitmaps import Bitmaps
from .roots import settled_sps
from .space import Use

if TYPE_CHECKING:
    from ..binary.closure_shapes import Shape, Slot
    from ..rts.blocks import MegablockGroup
    from ..stop import Stop
    from .arrays import Array
    from .kinds import Kinds
    from .space import Space
    from .words import Extents

_SPARE_CODES = 1 << 27


class _Chunk(NamedTuple):
    """One megablock, or one very large object."""

    address: int
    position: int
    words: Array
    indices: Array  # of its objects, among the words
    kinds: Array
    first_node: int
    others: list[tuple[Array, Array]]  # the owners and values of pointers outside each object's first run


class Scan:
    """Objects become nodes, in address order from 1.

    A pointer becomes a *code*. The words of the heap come first, then those of the program's `data`, and then
    one for each *stray* pointer, which leads to neither.
    """

    def __init__(self, stop: Stop, space: Space, kinds: Kinds, data: Extents) -> None:
        self._stop = stop
        self._space = space
        self._kinds = kinds
        self.data = data
        self._settled = stop.shared(settled_sps)
        self._bitmaps = Bitmaps(stop)
        self._tag_mask = space.word - 1
        self._first_stray = space.words + data.words
        code = np.int32 if self._first_stray + space.words // 2 + _SPARE_CODES < 1 << 31 else np.int64
        self._strays = Column(np.uint64)
        self.malformed: dict[int, str] = {}  # by node
        # By node:
        words = int(np.count_nonzero(space.use == Use.USED)) * space.block_words + data.words
        self.positions, self.kinds = Column(code, words // 2, [0]), Column(np.uint16, words // 2, [0])
        self.degrees = Column(np.int32, words // 2, [0, 0])  # One place on, so that sums can replace them.
        # By edge:
        self.codes, self.tags = Column(code, words), Column(np.uint8, words)
        # For the nodes that record their own size:
        self.sized_nodes, self.tail_bytes = Column(np.int64, 0, [0]), Column(np.int64, 0, [0])
        # A large object starts in its first block, unless it is pinned and padded for alignment.
        self._wanted = (space.use == Use.USED) & ~space.flagged("compact")
        self._wanted &= space.is_head | ~space.flagged("large") | space.flagged("pinned")

    def encode(self, pointers: Array) -> Array:
        codes = self._space.positions(pointers)
        elsewhere = np.flatnonzero(codes == self._space.words)
        if len(elsewhere):
            addresses = pointers.take(elsewhere)
            positions = self.data.positions(addresses)
            strays = np.flatnonzero(positions == self.data.words)
            positions[strays] += np.arange(len(strays)) + len(self._strays)
            self._strays.extend(addresses[strays] & ~np.uint64(self._tag_mask))
            codes[elsewhere] = positions + self._space.words
        return codes

    def decode(self, codes: Array) -> Array:
        """The untagged pointers. It can be asked once."""
        space, is_stray = self._space, codes >= self._first_stray
        addresses = np.where(
            codes < space.words, space.addresses(codes), self.data.addresses(codes - space.words)
        )
        addresses[is_stray] = self._strays.take()[codes[is_stray] - self._first_stray]
        return addresses

    def add_kinds(self, kinds: Array | list[int]) -> None:
        if len(self._kinds) > 1 << 16:
            self.kinds.widen(np.int32)
        self.kinds.extend(kinds)

    def add_edges(self, pointers: Array) -> None:
        self.codes.extend(self.encode(pointers))
        self.tags.extend(pointers.astype(np.uint8) & np.uint8(self._tag_mask))

    def add_megablocks(self, group: MegablockGroup) -> None:
        space, table = self._space, self._kinds
        position = space.position(group.start)
        wanted = self._wanted[position // space.block_words :][: space.megablock_blocks]
        blocks = np.flatnonzero(wanted)
        if not len(blocks):
            return
        first, last = int(blocks[0]), int(blocks[-1])
        position += first * space.block_words
        address = group.start + first * space.blocks.block_size
        wanted = wanted[first : last + 1]
        words = space.read(address, len(wanted) * space.block_words)
        mask = None if wanted.all() else np.repeat(wanted, space.block_words)
        blocks += position // space.block_words - first
        longest = int(np.max(space.end[blocks] - blocks * space.block_words))
        indices, kinds = table.headers(words, mask, longest)
        if not len(indices):
            return
        is_huge = group.end - group.start > space.blocks.megablock_size
        if is_huge and table.shape(kinds[0]).tail is not Tail.BYTES:
            indices, kinds = indices[:1], kinds[:1]
        chunk = _Chunk(address, position, words, indices, kinds, len(self.kinds), [])
        special = np.flatnonzero(table.special.take(kinds))
        if len(special):
            chunk = self._with_tails(chunk, special)
        for kind in distinct(kinds[special]).tolist():
            self._add_special(chunk, kind, special[kinds[special] == kind])
        chunk.others.extend(self._bitmaps.take(chunk.words))
        self._add_objects(chunk)

    def _with_tails(self, chunk: _Chunk, special: Array) -> _Chunk:
        """Read on to the end of the last group, unless that holds only bytes."""
        last = int(special[-1])
        end = int(self._space.end[(chunk.position + chunk.indices[last]) // self._space.block_words])
        unread = end - chunk.position > len(chunk.words)
        if unread and self._kinds.shape(chunk.kinds[last]).tail is not Tail.BYTES:
            return chunk._replace(words=self._space.read(chunk.address, end - chunk.position))
        return chunk

    def _add_objects(self, chunk: _Chunk) -> None:
        table, kinds = self._kinds, chunk.kinds
        degrees = table.fields.take(kinds)
        pointers = chunk.words.take(ranges(chunk.indices + table.first.take(kinds), degrees), mode="clip")
        with_srt = np.flatnonzero(table.srt.take(kinds) != 0)
        others = [part for part in (*chunk.others, (with_srt, table.srt[kinds[with_srt]])) if len(part[0])]
        if len(kinds) == 1:  # It may be an array of many millions.
            for values in (pointers, *(values for _, values in others)):
                for part in slices(len(values)):
                    self.add_edges(values[part])
            degrees += sum(len(values) for _, values in others)
        else:
            if others:
                owners, values = (np.concatenate([part[n] for part in others]) for n in (0, 1))
                order = np.argsort(owners, kind="stable")
                pointers = np.insert(pointers, np.cumsum(degrees)[owners[order]], values[order])
                degrees += np.bincount(owners, minlength=len(degrees))
            self.add_edges(pointers)
        self.positions.extend(chunk.indices + chunk.position)
        self.add_kinds(kinds)
        self.degrees.extend(degrees)

    def _field(self, chunk: _Chunk, owners: Array, slot: Slot) -> Array:
        words = chunk.words.take(chunk.indices[owners] + slot.offset // self._space.word, mode="clip")
        return self._space.part(words, slot.offset, slot.size)

    def _add_special(self, chunk: _Chunk, kind: int, owners: Array) -> None:
        shape = self._kinds.shape(kind)
        slots = {slot.name: slot for slot in shape.slots}
        is_thread = self._kinds.type[kind] == ClosureType.TSO
        pointers = [slot for slot in shape.slots if slot.role in (Role.POINTER, Role.BLOCKER)]
        for slot in pointers[self._kinds.fields[kind] :]:
            values = self._field(chunk, owners, slot)
            held = values != 0 if is_thread else np.ones(len(values), bool)
            if slot.role is Role.BLOCKER:
                reasons = list(self._stop.closures.blocked_on_closure)
                held &= np.isin(self._field(chunk, owners, slots["why_blocked"]), reasons)
            chunk.others.append((owners[held], values[held]))
        if not (shape.length or shape.extent):
            return
        owners, lengths = self._measure(chunk, shape, owners)
        starts = chunk.indices[owners] + shape.tail_offset // self._space.word
        if shape.tail is Tail.POINTERS and len(owners) == 1:
            elements = chunk.words[starts[0] : starts[0] + lengths[0]]
            chunk.others.append((np.broadcast_to(owners[0], len(elements)), elements))
        elif shape.tail is Tail.POINTERS:
            chunk.others.append(
                (np.repeat(owners, lengths), chunk.words.take(ranges(starts, lengths), mode="clip"))
            )
        elif shape.tail is Tail.ARGUMENTS:
            functions = self._field(chunk, owners, slots["fun"])
            for row in zip(*(column.tolist() for column in (owners, functions, starts, lengths))):
                try:
                    self._bitmaps.add_arguments(*row)
                except DamageError as error:
                    self.malformed[chunk.first_node + row[0]] = str(error)
        elif shape.tail is Tail.FRAMES:
            self._add_frames(chunk, owners, starts, starts + lengths)
        elif shape.tail is Tail.STACK:
            self._add_stacks(chunk, owners, self._field(chunk, owners, slots["sp"]), starts, starts + lengths)
        elif shape.tail is Tail.TRANSACTION:
            for owner, index in zip(owners.tolist(), chunk.indices[owners].tolist()):
                with log.skipping("a transaction's log", DamageError):
                    entries = self._stop.closures.at(chunk.address + index * self._space.word).items()
                    values = np.array([entry.value for entry in entries], np.uint64)
                    chunk.others.append((np.full(len(values), owner), values))

    def _measure(self, chunk: _Chunk, shape: Shape, owners: Array) -> tuple[Array, Array]:
        """Record sizes. The result is the objects that fit their blocks, and their tails' lengths."""
        space, word = self._space, self._space.word
        positions = chunk.indices[owners] + chunk.position
        room = (space.end[positions // space.block_words] - positions) * word
        extent, length = (
            np.minimum(self._field(chunk, owners, slot), np.uint64(1 << 48)).view(np.int64)
            if slot
            else np.zeros(len(owners), np.int64)
            for slot in (shape.extent, shape.length)
        )
        tail = extent * shape.extent_unit
        tail += -tail % word
        fits = shape.fixed_size + tail <= room
        fits &= (
            shape.tail_offset + length * (1 if shape.tail is Tail.BYTES else word) <= shape.fixed_size + tail
        )
        for owner in owners[~fits].tolist():
            self.malformed[chunk.first_node + owner] = "its length does not fit the blocks that hold it"
        self.sized_nodes.extend(owners[fits] + chunk.first_node)
        self.tail_bytes.extend(tail[fits])
        return owners[fits], length[fits]

    def _add_stacks(self, chunk: _Chunk, owners: Array, sps: Array, starts: Array, ends: Array) -> None:
        for address, sp in self._settled.items():
            sps[chunk.indices[owners] == self._space.position(address) - chunk.position] = sp
        tops = self._space.positions(sps) - chunk.position
        inside = (starts <= tops) & (tops <= ends) & (sps & np.uint64(self._tag_mask) == 0)
        for owner, sp in zip(owners[~inside].tolist(), sps[~inside].tolist()):
            self.malformed[chunk.first_node + owner] = f"its stack pointer, {sp:#x}, is outside it"
        self._add_frames(chunk, owners[inside], tops[inside], ends[inside])

    def _add_frames(self, chunk: _Chunk, owners: Array, starts: Array, ends: Array) -> None:
        words = np.require(chunk.words, requirements="A").data.cast("B").cast("Q")
        ends = np.minimum(ends, len(words))
        for owner, start, end in zip(owners.tolist(), starts.tolist(), ends.tolist()):
            try:
                self._bitmaps.add_frames(owner, words, chunk.address, start, end)
            except DamageError as error:
                self.malformed[chunk.first_node + owner] = str(error)
