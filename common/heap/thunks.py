"""Unevaluated work that has built up."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..binary.closure_types import CONSTRUCTORS, INDIRECTIONS, UNEVALUATED
from .arrays import largest, lookup, totals
from .build import graph_of
from .forest import climb, places
from .labels import Label, Labels

if TYPE_CHECKING:
    from ..stop import Stop


class ThunkSite(NamedTuple):
    label: Label
    objects: int
    bytes: int
    chain: int  # the most thunks, each held by the last, that lead down to one of these
    example: int  # the address of that chain's outermost thunk


def thunk_sites(stop: Stop, limit: int) -> tuple[int, int, list[ThunkSite]]:
    """The number and the bytes of all live thunks, and the places that made the most."""
    graph, labels = graph_of(stop), stop.shared(Labels)
    thunks = graph.live_among(UNEVALUATED)
    # A chain may pass through constructors, as that of a lazy field does.
    passes = lookup(graph.kinds.among(CONSTRUCTORS | INDIRECTIONS), graph.kind)
    passes[graph.heap_end :] = False
    above = np.where(passes, graph.parents, np.arange(len(passes), dtype=np.int32))
    climb(above)
    holders = lookup(places(thunks, len(above)), lookup(above, lookup(graph.parents, thunks)))
    tops, depths = np.where(holders < 0, np.arange(len(thunks)), holders), (holders >= 0).astype(np.int32)
    climb(tops, depths)
    kinds = lookup(graph.kind, thunks)
    counts, sizes = (totals(kinds, weights, len(graph.kinds)) for weights in (None, graph.sizes_of(thunks)))
    deepest = np.zeros(len(graph.kinds), np.int64)
    np.maximum.at(deepest, kinds, depths.astype(np.int64) << 32 | tops)
    sites = [
        ThunkSite(
            labels.of_kind(kind),
            int(counts[kind]),
            int(sizes[kind]),
            int(deepest[kind] >> 32) + 1,
            graph.address(int(thunks[deepest[kind] & 0xFFFFFFFF])),
        )
        for kind in largest(sizes, limit).tolist()
        if counts[kind]
    ]
    return len(thunks), int(sizes.sum()), sites
