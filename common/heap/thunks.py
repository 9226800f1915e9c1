"""Unevaluated work that has built up."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..binary.closure_types import UNEVALUATED
from .arrays import chain_tops, largest, lookup, totals
from .graph import Graph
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
    graph, labels = stop.shared(Graph), stop.shared(Labels)
    order, parents = graph.whole
    thunks = order[
        lookup(lookup(graph.kinds.among(UNEVALUATED), graph.kind), order) & (order < graph.heap_end)
    ]
    own = np.arange(len(thunks), dtype=np.int32)
    number = np.full(len(parents), -1, np.int32)
    number[thunks] = own
    holders = lookup(number, lookup(parents, thunks))
    tops, depths = chain_tops(np.where(holders < 0, own, holders))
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
