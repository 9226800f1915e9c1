"""The top-level thunks (CAFs) that have been entered."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from ..binary.closure_types import ClosureType
from ..errors import DamageError

if TYPE_CHECKING:
    from ..binary.info_tables import InfoTable
    from ..stop import Stop


def cafs_by_black_hole(stop: Stop) -> dict[int, InfoTable]:
    """On entry a CAF becomes an indirection to a black hole in the heap, and saves its own info pointer."""
    runtime, found = stop.runtime, {}
    indirection = runtime.images.symbol_named("stg_IND_STATIC_info")
    if indirection is None or runtime.way.debug:  # That runtime reuses the saved pointer as a list link.
        return {}
    segments = (segment for image in runtime.images.all for segment in image.segments)
    for start, end, permissions in segments:
        for caf in stop.memory.find_word(indirection.address, start, end) if "w" in permissions else ():
            with suppress(DamageError):
                # A finished one points to its value, with a tag.
                black_hole = runtime.field(caf, "StgIndStatic.indirectee")
                if not black_hole % runtime.word_size:
                    table = stop.tables.at(runtime.field(caf, "StgIndStatic.saved_info"))
                    if table.type == ClosureType.THUNK_STATIC:
                        found[black_hole] = table
    return found
