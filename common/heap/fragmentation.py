"""How well the heap's blocks are used."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .arrays import distinct, largest, lookup, run_starts, slices, totals
from .build import graph_of
from .labels import Label, Labels
from .space import Use

if TYPE_CHECKING:
    from ..stop import Stop
    from .arrays import Array

CATEGORIES = (
    "",
    "free",
    "nursery and runtime",
    "small objects",
    "large objects",
    "pinned",
    "compact",
    "nonmoving",
)
SPARSE = 0.25  # a block or megablock with less than this live is mostly waste


class PinnedGroup(NamedTuple):
    holder: Label
    size: int  # of each object
    objects: int
    blocks: int
    example: int


class Fragmentation:
    """Use `program.shared(Fragmentation)`. Arrays are by block."""

    def __init__(self, stop: Stop) -> None:
        self._stop = stop
        self._graph = graph = graph_of(stop)
        space = graph.space
        self.block_size = space.blocks.block_size
        self.per_megablock = space.megablock_words // space.block_words
        one_block = space.end - space.head * space.block_words == space.block_words
        cases = {
            "": space.use == Use.NONE,
            "free": space.use == Use.FREE,
            "compact": space.flagged("compact"),
            "pinned": space.flagged("pinned") & one_block,
            "large objects": space.flagged("large"),
            "nonmoving": space.segments,
            "nursery and runtime": space.flags == 0,
        }
        self.category = np.select(
            list(cases.values()),
            [CATEGORIES.index(name) for name in cases],
            CATEGORIES.index("small objects"),
        )
        self.live_bytes = self._live_bytes()

    def _live_bytes(self) -> Array:
        graph, space, count = self._graph, self._graph.space, len(self.category)
        by_block = np.zeros(count, np.int64)
        for part in slices(graph.heap_end):
            blocks = graph.positions[part] // space.block_words
            firsts, sizes = (
                np.flatnonzero(run_starts(blocks)),
                graph.kinds.size.take(graph.kind[part]) * graph.live[part],
            )
            np.add.at(by_block, blocks[firsts], np.add.reduceat(sizes, firsts, dtype=np.int64))
        sized = graph.sized_nodes
        np.add.at(by_block, graph.positions[sized] // space.block_words, graph.tail_bytes * graph.live[sized])
        by_group = totals(space.head, by_block, count)
        # A group's bytes fill its blocks from the first.
        before = (np.arange(count) - space.head) * self.block_size
        live: Array = np.clip(by_group[space.head] - before, 0, self.block_size)
        compact = self.category == CATEGORIES.index("compact")
        live[compact] = graph.live[graph.locator.compact_of_block[:-1][compact]] * self.block_size
        return np.where(self.category > 0, live, 0)

    def blocks_of(self, category: str) -> Array:
        result: Array = self.category == CATEGORIES.index(category)
        return result

    def megablocks(self) -> tuple[Array, Array]:
        """For each megablock of the heap: how many blocks it has, and how many of those are not free."""
        blocks = (self.category > 0).reshape(-1, self.per_megablock).sum(axis=1)
        free = self.blocks_of("free").reshape(-1, self.per_megablock).sum(axis=1)
        return blocks[blocks > 0], (blocks - free)[blocks > 0]

    @property
    def sparse_pinned(self) -> Array:
        mostly_empty = (self.live_bytes > 0) & (self.live_bytes < SPARSE * self.block_size)
        result: Array = self.blocks_of("pinned") & mostly_empty
        return result

    def pinned_groups(self, limit: int) -> list[PinnedGroup]:
        """The objects that keep mostly empty pinned blocks alive, by their size and by what holds them."""
        graph, labels = self._graph, self._stop.shared(Labels)
        nodes = graph.locator.nodes_in(np.flatnonzero(self.sparse_pinned))
        nodes = nodes[graph.live[nodes]]
        if not len(nodes):
            return []
        sizes, holders = graph.sizes_of(nodes), lookup(graph.parents, nodes)
        keys, examples, groups = np.unique(
            graph.kind[holders].astype(np.int64) * 2 * self.block_size + sizes,
            return_index=True,
            return_inverse=True,
        )
        pairs = distinct(groups * len(self.category) + graph.positions[nodes] // graph.space.block_words)
        blocks, counts = totals(pairs // len(self.category), None, len(keys)), totals(groups, None, len(keys))
        return [
            PinnedGroup(
                labels.of_kind(int(graph.kind[holders[one]]))
                if holders[one] != graph.root
                else Label("a root"),
                int(sizes[one]),
                int(counts[group]),
                int(blocks[group]),
                graph.address(int(nodes[one])),
            )
            for group in largest(blocks, limit)
            for one in [examples[group]]
        ]
