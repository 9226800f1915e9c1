"""The top-level thunks (CAFs) that have been entered."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ..binary.info_tables import InfoTable
    from ..stop import Stop


def cafs_by_black_hole(stop: Stop) -> dict[int, InfoTable]:
    """On entry a CAF becomes an indirection to a black hole in the heap, and saves its own info pointer."""
    runtime, found = stop.runtime, {}
    indirection = runtime.images.symbol_named("stg_IND_STATIC_info")
    if indirection is None or runtime.way.debug:  # That runtime reuses the saved pointer as a list link.
        return {}
    for image in runtime.images.all:
        for caf in stop.memory.find_word(indirection.address, *image.writable):
            # A finished one points to its value, with a tag.
            black_hole = stop.memory.word_at(caf + runtime.layout.offset("StgIndStatic.indirectee"))
            if black_hole and not black_hole % runtime.word_size and (table := stop.closures.caf_code(caf)):
                found[black_hole] = table
    return found
