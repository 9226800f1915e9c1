"""Which node of the graph a pointer leads to."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .space import Use

if TYPE_CHECKING:
    from .arrays import Array
    from .space import Space


class Locator(NamedTuple):
    space: Space
    scanned: Array  # by node, up to the compact regions: its position
    compact_of_block: Array  # by block, and one more: the node of its compact region, or 0
    statics: Array  # the addresses of the static closures, ascending
    first_static: int

    def nodes_at(self, pointers: Array) -> Array:
        """0 for a pointer that leads to no object. Forwarding pointers are followed."""
        space = self.space
        positions = space.positions(pointers)
        nodes: Array = self._scanned_at(positions) + self.compact_of_block[positions // space.block_words]
        outside = positions == space.words
        if len(self.statics):
            untagged = pointers[outside] & ~np.uint64(space.word - 1)
            index = self.statics.searchsorted(untagged, "right") - 1
            nodes[outside] = np.where(self.statics[index] == untagged, index + self.first_static, 0)
        missed = np.flatnonzero((nodes == 0) & ~outside)
        blocks = positions[missed] // space.block_words
        # Nothing is forwarded in to-space, or outside the current collection.
        missed = missed[(space.use[blocks] == Use.USED) & ~space.flagged("evacuated", blocks)]
        headers = space.gather(positions[missed])
        moved = headers & np.uint64(space.word - 1) == 1
        nodes[missed[moved]] = self._scanned_at(space.positions(headers[moved]))
        return nodes

    def last_before(self, positions: Array) -> Array:
        """The nodes that start at these positions, or nearest below."""
        nodes: Array = self.scanned.searchsorted(positions.astype(self.scanned.dtype), "right") - 1
        return nodes

    def _scanned_at(self, positions: Array) -> Array:
        nodes = self.last_before(positions)
        return np.where(self.scanned[nodes] == positions, nodes, 0)
