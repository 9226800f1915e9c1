"""How much of their buffers some ByteStrings and Texts use."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ...binary.closure_types import CONSTRUCTORS
from ..arrays import distinct, even_sample

if TYPE_CHECKING:
    from ...stop import Stop
    from ..arrays import Array
    from ..graph import Graph
    from ..labels import Labels

_SAMPLES = 64
_MAX_SLICES = 5000  # that are read; more stand for the rest
_FOREIGN_POINTERS = ("PlainPtr", "MallocPtr")


def share_in_use(stop: Stop, graph: Graph, labels: Labels, buffers: Array) -> float | None:
    """Estimated from a sample. None unless slices of a known sort hold most of it."""
    ends = np.cumsum(graph.sizes_of(buffers))
    sample = distinct(buffers[ends.searchsorted(even_sample(_SAMPLES) * ends[-1], "right")])
    edges = graph.edges_to(sample)
    pairs = list(zip(graph.holders(edges).tolist(), graph.targets[edges].tolist()))
    # A ByteString holds its buffer through a ForeignPtr's contents.
    is_contents = {
        kind: _is_contents(labels, kind) for kind in distinct(graph.kind[graph.holders(edges)]).tolist()
    }
    contents = {holder: buffer for holder, buffer in pairs if is_contents[graph.kind[holder]]}
    pairs = [pair for pair in pairs if pair[0] not in contents]
    if contents:
        edges = graph.edges_to(np.array(list(contents)))
        pairs += zip(graph.holders(edges).tolist(), map(contents.__getitem__, graph.targets[edges].tolist()))
    step = len(pairs) // _MAX_SLICES + 1
    used = dict.fromkeys(sample.tolist(), 0)
    for holder, buffer in pairs[::step]:
        length = _length(stop, graph, labels, holder, buffer)
        used[buffer] += graph.size(buffer) if length is None else length * step
    sizes = graph.sizes_of(sample)
    return float(np.minimum(list(used.values()), sizes).sum() / sizes.sum()) if pairs else None


def _is_contents(labels: Labels, kind: int) -> bool:
    own = labels.constructor_of(kind) if kind else None
    return own is not None and own.name in _FOREIGN_POINTERS and own.module.endswith(".ForeignPtr")


def _length(stop: Stop, graph: Graph, labels: Labels, holder: int, buffer: int) -> int | None:
    """In bytes. A ByteString, even one unpacked into a record, is an address in the buffer and a length."""
    if graph.type(holder) not in CONSTRUCTORS or holder >= graph.heap_end:
        return None
    words, start = stop.closures.at(graph.address(holder)).words, graph.address(buffer)
    end, own = start + graph.size(buffer), labels.constructor_of(int(graph.kind[holder]))
    if own and own.qualified == "Data.Text.Internal.Text":
        return words[-1] * (2 if own.unit.startswith("text-1") else 1)
    # Before bytestring 0.11 there is an offset between the two.
    skip = 2 if own and own.name == "PS" else 1
    lengths = [length for at, length in zip(words, words[skip:]) if start < at <= at + length <= end]
    return sum(lengths) if lengths else None
