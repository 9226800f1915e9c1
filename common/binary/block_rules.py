"""The arithmetic of blocks and their descriptors (`rts/storage/Block.h`), for numbers and arrays alike."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from ..layouts import Layout

N = TypeVar("N", bound=Any)  # an int, or a numpy array of them


class BlockRules:
    def __init__(self, layout: Layout) -> None:
        constants = layout.constants
        self.block_size = constants["BLOCK_SIZE"]
        self.megablock_size = constants["MBLOCK_SIZE"]
        self.descriptor_size = constants["BDESCR_SIZE"]
        self.first_block = constants["FIRST_BLOCK_OFF"]  # A megablock's descriptors come before it.
        self.free_mark = (1 << 8 * layout.fields["bdescr.free"][1]) - 1  # the `free` field of a free group
        self.flags = {  # "large", "pinned", "compact", "nonmoving", ...
            name[3:].lower(): bit
            for name, bit in constants.items()
            if name.startswith("BF_") and name != "BF_FLAG_MAX"
        }

    def descriptor_of(self, address: N) -> N:
        """The runtime's Bdescr(). Only the first block of a group has a descriptor that means anything."""
        offset = address % self.megablock_size
        descriptor: N = address - offset + offset // self.block_size * self.descriptor_size
        return descriptor

    def block_of(self, descriptor: N) -> N:
        """Where the block that a descriptor describes starts. An intact one's `start` says the same."""
        offset = descriptor % self.megablock_size
        start: N = descriptor - offset + offset // self.descriptor_size * self.block_size
        return start

    def marks_segment(self, flags: Any) -> Any:
        """Whether flags are those of a nonmoving segment. Large and compact objects keep their own blocks."""
        nonmoving = self.flags["nonmoving"]
        return flags & (nonmoving | self.flags["large"] | self.flags["compact"]) == nonmoving
