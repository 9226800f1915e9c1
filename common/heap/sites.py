"""Where the objects of a group were allocated."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from .arrays import lookup
from .build import graph_of
from .labels import Labels

if TYPE_CHECKING:
    from ..stop import Stop
    from .arrays import Array


def sites_of(stop: Stop, nodes: Array) -> list[tuple[str, float]]:
    """Each known location, with its share of the nodes; the commonest first."""
    counts, labels = np.bincount(lookup(graph_of(stop).kind, nodes)), stop.shared(Labels)
    found = Counter[str]()
    for kind in np.flatnonzero(counts).tolist():
        if location := labels.of_kind(kind).location:
            found[location] += int(counts[kind])
    return [(location, count / len(nodes)) for location, count in found.most_common()]
