"""How well the heap's blocks are used."""

from __future__ import annotations

from enum import IntEnum, auto
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .arrays import distinct, largest, lookup, totals
from .build import graph_of
from .labels import Label, Labels
from .space import Space, Use

if TYPE_CHECKING:
    from ..stop import Stop
    from .arrays import Array

SPARSE = 0.25  # a block or megablock with less than this live is mostly waste


class Category(IntEnum):
    """Of a block."""

    NONE = 0  # descriptors, or memory that is not the heap's
    FREE = auto()
    NURSERY = auto()  # with the runtime's own tables
    SMALL = auto()
    LARGE = auto()
    PINNED = auto()
    COMPACT = auto()
    NONMOVING = auto()


class PinnedGroup(NamedTuple):
    holder: Label
    size: int  # of each object
    objects: int
    blocks: int
    example: int


class Fragmentation:
    """Use `stop.shared(Fragmentation)`."""

    def __init__(self, stop: Stop) -> None:
        self._graph, self._labels = graph_of(stop), stop.shared(Labels)
        self._space = space = stop.shared(Space)
        self.block_size = space.blocks.block_size
        one_block = space.end - space.head * space.block_words == space.block_words
        cases = {
            Category.NONE: space.use == Use.NONE,
            Category.FREE: space.use == Use.FREE,
            Category.COMPACT: space.flagged("compact"),
            Category.PINNED: space.flagged("pinned") & one_block,
            Category.LARGE: space.flagged("large"),
            Category.NONMOVING: space.segments,
            Category.NURSERY: space.flags == 0,
        }
        # By block:
        self.category = np.select(list(cases.values()), list(cases), Category.SMALL)
        self.live_bytes = self._live_bytes()
        is_mostly_empty = (self.live_bytes > 0) & (self.live_bytes < SPARSE * self.block_size)
        self.sparse_pinned = (self.category == Category.PINNED) & is_mostly_empty
        # By megablock of the heap:
        rows = self.category.reshape(-1, space.megablock_blocks)
        rows = rows[rows.any(axis=1)]
        blocks, free = np.count_nonzero(rows, axis=1), np.count_nonzero(rows == Category.FREE, axis=1)
        self.free_blocks, self.is_free = free, free == blocks
        self.is_sparse = ~self.is_free & (blocks - free < SPARSE * blocks)
        self.heap_bytes = rows.size * self.block_size

    def _live_bytes(self) -> Array:
        graph, space, count = self._graph, self._space, len(self.category)
        blocks = graph.positions // space.block_words
        blocks *= graph.live[: graph.heap_end]  # Garbage goes to the first block, which holds descriptors.
        by_group = totals(space.head, graph.bytes_by(blocks, count), count)
        # A group's bytes fill its blocks from the first.
        before = (np.arange(count) - space.head) * self.block_size
        live: Array = np.clip(by_group[space.head] - before, 0, self.block_size)
        compact = np.flatnonzero(self.category == Category.COMPACT)
        regions = graph.nodes_at(space.addresses(compact * space.block_words))
        live[compact] = graph.live[regions] * self.block_size
        return np.where(self.category == Category.NONE, 0, live)

    def pinned_groups(self, limit: int) -> list[PinnedGroup]:
        """The objects that keep mostly empty pinned blocks alive, by their size and by what holds them."""
        graph = self._graph
        nodes = graph.live_in(np.flatnonzero(self.sparse_pinned))
        if not len(nodes):
            return []
        sizes, kinds = graph.sizes_of(nodes), graph.kind[lookup(graph.parents, nodes)]
        keys = kinds.astype(np.int64) * 2 * self.block_size + sizes
        _, examples, groups = np.unique(keys, return_index=True, return_inverse=True)
        pairs = distinct(groups * len(self.category) + graph.positions[nodes] // self._space.block_words)
        blocks, counts = np.bincount(pairs // len(self.category)), np.bincount(groups)
        return [
            PinnedGroup(
                self._labels.of_kind(int(kinds[one])) if kinds[one] else Label("a root"),
                int(sizes[one]),
                int(counts[group]),
                int(blocks[group]),
                graph.address(int(nodes[one])),
            )
            for group in largest(blocks, limit)
            for one in [examples[group]]
        ]
