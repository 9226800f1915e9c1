"""The block allocator's view of the heap (`rts/storage/Block.h`): megablocks, groups and descriptors."""

from __future__ import annotations

from contextlib import suppress
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

from .. import log
from ..binary.block_rules import BlockRules
from ..errors import DamageError
from ..target.memory import holding

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..stop import Stop

_MAX_UNLISTED_GAP = 1 << 30
_DESCRIPTOR_FIELDS = ("start", "free", "link", "gen_no", "flags", "blocks")
_GENERATION_LISTS = ("blocks", "old_blocks", "large_objects", "scavenged_large_objects", "compact_objects")
_CAPABILITY_LISTS = ("pinned_object_block", "pinned_object_blocks", "r.rCurrentAlloc")


class Block(NamedTuple):
    """A group of adjacent blocks, which has one descriptor."""

    descriptor: int
    start: int
    end: int
    blocks: int
    free: int | None  # the first unused byte; None in a free group or a nonmoving segment
    link: int  # the next descriptor of whichever list the group is on
    generation: int | None  # None in a free group
    flags: frozenset[str]  # the BF_ names in lower case: "large", "pinned", "compact", "nonmoving", ...
    is_segment: bool  # of the nonmoving heap

    @property
    def is_free(self) -> bool:
        return self.generation is None


class MegablockGroup(NamedTuple):
    """One megablock with descriptors, and any that continue a very large object and have none."""

    start: int
    end: int


class Blocks(BlockRules):
    """Use `stop.shared(Blocks)`."""

    def __init__(self, stop: Stop) -> None:
        super().__init__(stop.runtime.layout)
        self._runtime = stop.runtime
        self._memory = stop.memory
        self.reserved = stop.runtime.build.heap or None  # 32-bit runtimes reserve no address space.
        self._groups: dict[int, list[Block]] = {}
        fields = (stop.runtime.layout.fields[f"bdescr.{name}"] for name in _DESCRIPTOR_FIELDS)
        self._descriptor = stop.memory.machine.picker(fields)
        self._flag_names = cache(lambda bits: frozenset(n for n, bit in self.flags.items() if bits & bit))

    @cached_property
    def megablock_groups(self) -> list[MegablockGroup]:
        """In address order, without megablocks that went back to the system and lost their contents."""
        groups: list[MegablockGroup] = []
        position = 0
        for start, end in self._candidate_ranges:
            position = max(position, start + -start % self.megablock_size)
            while position < end and self._memory.is_readable(position):
                # A remote stub lists no mappings, and reads the whole reservation as zeros.
                unseen = position - max(start, groups[-1].end if groups else 0)
                if unseen > _MAX_UNLISTED_GAP and not self._memory.mappings:
                    break
                following = position + self.megablock_size
                with suppress(DamageError):
                    first = self.described_by(self.descriptor_of(position + self.first_block))
                    # A free group's count may be stale, and reach over megablocks that are in use again.
                    if not first.is_free and first.end > following and self._is_heap(first.end - 1):
                        following = first.end
                    groups.append(MegablockGroup(position, following))
                position = following
        return groups

    def _is_heap(self, address: int) -> bool:
        if not self._memory.mappings:
            return self._memory.is_readable(address) and address in (self.reserved or [address])
        return any(start <= address < end for start, end in self._candidate_ranges)

    @cached_property
    def _candidate_ranges(self) -> list[tuple[int, int]]:
        reserved, mappings = self.reserved, self._memory.mappings
        if not mappings:
            return [(reserved.start, reserved.stop)] if reserved else self._listed_megablocks()
        low, high = (reserved.start, reserved.stop) if reserved else (0, 1 << 64)
        # Some dumps do not record what was writable.
        writable = [mapping for mapping in mappings if "w" in mapping.permissions] or mappings
        return [(max(m.start, low), min(m.end, high)) for m in writable if not m.path.startswith("/")]

    def _listed_megablocks(self) -> list[tuple[int, int]]:
        """Those that the runtime's lists of blocks lead to, for when nothing else says where the heap is."""
        runtime, size = self._runtime, self.megablock_size
        heads = [(each, f"generation.{name}") for each in runtime.generations for name in _GENERATION_LISTS]
        for capability in runtime.capabilities:
            heads += [(capability, f"Capability.{name}") for name in _CAPABILITY_LISTS]
            heads.append((runtime.field(capability, "Capability.r.rNursery"), "nursery.blocks"))
        starts = set()
        for owner, name in heads:
            with log.skipping(f"the rest of {name}", DamageError):
                for block in self.chain(runtime.field(owner, name)):
                    starts.add(block.descriptor & -size)
        return [(start, start + size) for start in sorted(starts)]

    def megablock_group_at(self, address: int) -> MegablockGroup | None:
        return holding(self.megablock_groups, address)

    def described_by(self, descriptor: int) -> Block:
        """The group that a descriptor heads."""
        start, free, link, generation, bits, count = self._memory.unpack(self._descriptor, descriptor)
        if descriptor % self.descriptor_size or start != self.block_of(descriptor):
            raise DamageError(descriptor, f"{descriptor:#x} is not a block descriptor")
        if not count:
            raise DamageError(
                descriptor, f"the descriptor at {descriptor:#x} does not head a group of blocks"
            )
        end = start + count * self.block_size
        is_free = free == self.free_mark
        bits = 0 if is_free else bits
        is_segment = self.marks_segment(bits)
        return Block(
            descriptor,
            start,
            end,
            count,
            free if start <= free <= end and not is_segment else None,
            link,
            None if is_free else generation,
            self._flag_names(bits),
            is_segment,
        )

    def groups_in(self, megablocks: MegablockGroup) -> list[Block]:
        """In address order, as far as the descriptors are intact."""
        if megablocks.start not in self._groups:
            groups = self._groups[megablocks.start] = []
            position = megablocks.start + self.first_block
            with log.skipping("the rest of a megablock", DamageError):
                while position < megablocks.start + self.megablock_size:
                    groups.append(self.described_by(self.descriptor_of(position)))
                    position = groups[-1].end
        return self._groups[megablocks.start]

    def at(self, address: int) -> Block | None:
        """The group that holds an address, or None outside the heap's blocks."""
        megablocks = self.megablock_group_at(address)
        groups = self.groups_in(megablocks) if megablocks else []
        return next((group for group in groups if group.start <= address < group.end), None)

    def is_descriptor(self, address: int) -> bool:
        """Whether an address lies in a megablock's table of descriptors."""
        megablocks = self.megablock_group_at(address)
        return megablocks is not None and address - megablocks.start < self.first_block

    def chain(self, descriptor: int) -> Iterator[Block]:
        """The groups of a list, from a descriptor on. Raises DamageError at a bad link or a cycle."""
        seen = set()
        while descriptor:
            if descriptor in seen:
                raise DamageError(descriptor, f"the list of blocks runs in a circle at {descriptor:#x}")
            seen.add(descriptor)
            block = self.described_by(descriptor)
            yield block
            descriptor = block.link

    def slot_size(self, segment: Block) -> int | None:
        """The size of every object in a segment of the nonmoving heap."""
        runtime, layout = self._runtime, self._runtime.layout
        if layout.has("bdescr.nonmoving_segment.log_block_size"):
            return 1 << runtime.field(segment.descriptor, "bdescr.nonmoving_segment.log_block_size")
        heap = runtime.variable("nonmovingHeap")
        if heap is None or not layout.has("bdescr.nonmoving_segment.allocator_idx"):
            return None
        index = runtime.field(segment.descriptor, "bdescr.nonmoving_segment.allocator_idx")
        allocator = (
            runtime.field(heap, "NonmovingHeap.allocators") + index * layout.sizes["NonmovingAllocator"]
        )
        return runtime.field(allocator, "NonmovingAllocator.block_size")
