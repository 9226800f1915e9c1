"""Where all of the process's memory is: the live heap is often the least of it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .. import log
from ..errors import UnreadableError
from ..rts.blocks import Blocks
from .arrays import even_sample, totals
from .fragmentation import Category, Fragmentation

if TYPE_CHECKING:
    from ..stop import Stop
    from ..target.backend import Mapping

_PAGE = 4096
_PAGES_OF_ONE, _PAGES_OF_ALL, _FEWEST_PAGES = 1024, 16384, 8  # that are sampled, of the mappings
_RESERVATION = 1 << 38  # A mapping this large is address space, such as a sanitizer's, and not memory.


class Account(NamedTuple):
    """In bytes. All but the last add up to the runtime's megablocks."""

    live: int
    garbage: int  # that awaits a collection
    nursery: int  # with the collector's own tables
    fragmentation: int  # the unused parts of pinned blocks, and of megablocks that are mostly free
    free: int
    outside: int  # malloc, mmap and C stacks


def account_for_memory(stop: Stop) -> Account:
    use = stop.shared(Fragmentation)
    unused = totals(use.category, use.block_size - use.live_bytes, len(Category)).tolist()
    stranded = int(use.free_blocks[use.is_sparse].sum()) * use.block_size
    free = unused[Category.FREE] - stranded
    pinned = use.live_bytes[(use.category == Category.PINNED) & (use.live_bytes > 0)]
    fragmentation = int((use.block_size - pinned).sum()) + stranded
    descriptors = use.heap_bytes - int(np.count_nonzero(use.category)) * use.block_size
    nursery, live = unused[Category.NURSERY] + descriptors, int(use.live_bytes.sum())
    garbage = use.heap_bytes - live - nursery - fragmentation - free
    return Account(live, garbage, nursery, fragmentation, free, stop.shared(bytes_outside))


def bytes_outside(stop: Stop) -> int:
    """The anonymous memory that the process has written, without the Haskell heap."""
    blocks = stop.shared(Blocks)
    mappings = [
        each
        for each in stop.memory.mappings
        if "w" in each.permissions
        and not each.path.startswith("/")
        and each.end - each.start < _RESERVATION
        and each.start not in (blocks.reserved or ())
    ]
    samples = min(_PAGES_OF_ONE, max(_FEWEST_PAGES, _PAGES_OF_ALL // max(len(mappings), 1)))
    total = 0
    for mapping in mappings:
        written = stop.backend.written_bytes(mapping) if blocks.reserved else None
        total += _estimate_written(stop, mapping, samples) if written is None else written
    return total


def _estimate_written(stop: Stop, mapping: Mapping, samples: int) -> int:
    """A core does not say which pages were touched, but those that were not hold only zeros."""
    blocks, pages = stop.shared(Blocks), (mapping.end - mapping.start) // _PAGE
    chosen = (even_sample(samples) * pages).astype(int).tolist() if pages > samples else range(pages)
    written, zeros = 0, bytes(_PAGE)
    with log.skipping("a mapping that the core leaves out", UnreadableError):
        for address in (mapping.start + page * _PAGE for page in chosen):
            written += (
                not blocks.megablock_group_at(address) and bytes(stop.memory.view(address, _PAGE)) != zeros
            )
    return written * pages // max(len(chosen), 1) * _PAGE
