"""Sampling by bytes allocated.

A watchpoint on the start of a nursery block, a random distance ahead, stops the code that fills the nursery
up to there. Large objects bypass the nursery, so another watches the runtime's count of them.
"""

import random
from collections.abc import Iterator
from dataclasses import dataclass, field

from ghc_common.rts.blocks import Blocks
from ghc_common.stop import Stop

from ..live import ptrace
from ..live.breakpoints import Breakpoints, Hit, Trigger
from .modes import Sample, Sampler
from .subject import Subject

_SMALL, _LARGE = "nursery", "large objects"
_MAX_NURSERY_BLOCKS = 1 << 18
_MOST_SKIPPED = 16  # large objects, before the one that is sampled
_RELISTING = 200  # ticks
_USERS_OF_BLOCKS = ("r.rCurrentNursery", "r.rCurrentAlloc", "pinned_object_block")


@dataclass
class _Nursery:
    counted: int  # the capability's total_allocated, in words
    blocks: list[int] = field(default_factory=list)  # descriptors, in the order of use
    places: dict[int, int] = field(default_factory=dict)
    pending: float = 0  # bytes that no sample stands for yet
    target: int = 0  # the descriptor of the watched block
    patience: float = 0  # the value of `pending` at which the target counts as missed


class AllocationSampler(Sampler):
    def __init__(self, subject: Subject, period: float, breakpoints: Breakpoints) -> None:
        super().__init__(subject, period)
        self._breakpoints = breakpoints
        reader = subject.binary.reader
        self._word, self._youngest = reader.word_size, reader.generations[0]
        self._block_size = reader.layout.constants["BLOCK_SIZE"]
        self._nurseries = {
            c: _Nursery(self.subject.field(c, "Capability.total_allocated")) for c in reader.capabilities
        }
        self._watched: dict[int, int] = {}  # the block that each OS thread watches
        self._large_pending = self._usual_size = 0.0
        self._ticks = 0

    def tick(self) -> Iterator[Sample]:
        stop, allocated = self.subject.now(), self._account()
        for capability, nursery in self._nurseries.items():
            is_missed = nursery.target and nursery.pending > nursery.patience
            if not nursery.blocks or (is_missed and self._ticks >= _RELISTING):
                self._list_blocks(stop, capability, nursery)
            if is_missed or (not nursery.target and nursery.pending):
                self._aim(capability, nursery, allocated[capability], near=bool(is_missed))
            if thread := self.subject.os_thread_on(capability):
                self._watch(stop, thread, nursery)
        self._ticks += 1
        return self._named()

    def _list_blocks(self, stop: Stop, capability: int, nursery: _Nursery) -> None:
        descriptor = self.subject.field(
            self.subject.field(capability, "Capability.r.rNursery"), "nursery.blocks"
        )
        nursery.places, self._ticks = {}, 0
        while descriptor and descriptor not in nursery.places and len(nursery.places) < _MAX_NURSERY_BLOCKS:
            nursery.places[descriptor] = len(nursery.places)
            descriptor = stop.runtime.field(descriptor, "bdescr.link")
        nursery.blocks = list(nursery.places)

    def _place(self, capability: int, nursery: _Nursery) -> int:
        return nursery.places.get(self.subject.field(capability, "Capability.r.rCurrentNursery"), 0)

    def _account(self) -> dict[int, float]:
        """Share out what has been allocated, as the present cycle of the collector has it. The small part."""
        large = self.subject.field(self._youngest, "generation.n_new_large_words") * self._word
        small = self._block_size * sum(self._place(c, nursery) for c, nursery in self._nurseries.items())
        share, shares = large / (large + small or 1), {}
        for capability, nursery in self._nurseries.items():
            before, nursery.counted = (
                nursery.counted,
                self.subject.field(capability, "Capability.total_allocated"),
            )
            allocated = max(nursery.counted - before, 0) * self._word
            shares[capability] = allocated * (1 - share)
            nursery.pending += shares[capability]
            self._large_pending += allocated * share
        return shares

    def _aim(self, capability: int, nursery: _Nursery, per_tick: float, *, near: bool) -> None:
        """A collection may come before the nursery is full, so after a miss the target is near its start."""
        count = len(nursery.blocks)
        reach = max(min(count, int(per_tick / self._block_size)), min(count, 8), 1)
        start = 0 if near else self._place(capability, nursery)
        nursery.target = nursery.blocks[(start + random.randint(1, reach)) % count] if count else 0
        nursery.patience = nursery.pending + 2 * count * self._block_size

    def _watch(self, stop: Stop, thread: int, nursery: _Nursery) -> None:
        pid, breakpoints = self.subject.pid, self._breakpoints
        if nursery.target and self._watched.get(thread) != nursery.target:
            self._watched[thread] = nursery.target
            block = stop.shared(Blocks).block_of(nursery.target)
            breakpoints.place(pid, thread, _SMALL, block, Trigger.WRITE)
        if self._large_pending and not breakpoints.has(thread, _LARGE):
            objects = int(self._large_pending / self._usual_size) if self._usual_size else 1
            every = random.randint(1, max(1, min(_MOST_SKIPPED, objects)))
            counter = self._youngest + stop.runtime.layout.offset("generation.n_new_large_words")
            breakpoints.place(pid, thread, _LARGE, counter, Trigger.WRITE, every)

    def at_hit(self, hit: Hit) -> None:
        try:
            shot = self.subject.capture(hit.thread, hit.registers)
            capability, size = shot.copied.capability, 0
            in_use = {self.subject.field(capability, f"Capability.{name}") for name in _USERS_OF_BLOCKS}
            if hit.name == _LARGE:
                self._breakpoints.remove(hit.thread, _LARGE)
                newest = self.subject.field(self._youngest, "generation.large_objects")
                size = self.subject.field(newest, "bdescr.blocks") % (1 << 32)
        finally:
            ptrace.resume(hit.thread)
        self._account()
        nursery = self._nurseries.get(capability)
        watched = 0
        if hit.name == _SMALL:
            self._breakpoints.remove(hit.thread, _SMALL)
            watched = self._watched.pop(hit.thread, 0)
        # The collector writes to both too, and so does the update of a thunk that starts a block.
        if not shot.copied.tso or nursery is None:
            return
        if hit.name == _LARGE and size:
            size *= self._block_size
            self._usual_size += (size - self._usual_size) / (8 if self._usual_size else 1)
            weight, self._large_pending = self._large_pending * size / self._usual_size, 0
        elif watched in in_use:
            weight, nursery.pending, nursery.target = nursery.pending, 0, 0
        else:
            return
        self._keep(shot, weight)
