"""Byte arrays and Strings that are in the heap more than once."""

from __future__ import annotations

from hashlib import blake2b
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from .. import log
from ..binary.closure_types import ClosureType
from ..errors import DamageError
from .arrays import largest, lookup, marked, run_starts, runs, totals
from .build import graph_of
from .labels import Labels
from .progress import progress
from .words import words_at

if TYPE_CHECKING:
    from ..stop import Stop
    from .arrays import Array
    from .graph import Graph

_DIGEST_BYTES = 16
_READ_BYTES = 1 << 20
_LIST_MODULES = ("GHC.Types", "GHC.Internal.Types")


class Duplicate(NamedTuple):
    kind: str  # "bytes" or "string"
    length: int  # in bytes or characters
    copies: int
    wasted: int  # the bytes that sharing one copy would free
    example: int


class _Copies(NamedTuple):
    kind: str
    nodes: Array
    digests: tuple[Array, ...]
    lengths: Array
    sizes: Array


def duplicates(stop: Stop, limit: int) -> tuple[int, list[Duplicate]]:
    """The bytes wasted in all, and the contents that waste the most."""
    graph, total, found = graph_of(stop), 0, []
    for kind, nodes, digests, lengths, sizes in (_byte_arrays(stop, graph), _strings(stop, graph)):
        if not len(nodes):
            continue
        order = np.lexsort((*digests, lengths))
        firsts = np.flatnonzero(np.any([run_starts(key[order]) for key in (*digests, lengths)], axis=0))
        wasted = np.add.reduceat(sizes[order], firsts) - np.maximum.reduceat(sizes[order], firsts)
        copies, examples = np.diff(firsts, append=len(order)), order[firsts]
        total += int(wasted.sum())
        shown = np.flatnonzero(wasted)
        found += [
            Duplicate(
                kind,
                int(lengths[examples[n]]),
                int(copies[n]),
                int(wasted[n]),
                graph.address(nodes[examples[n]]),
            )
            for n in shown[largest(wasted[shown], limit)]
        ]
    return total, sorted(found, key=lambda each: -each.wasted)[: limit or None]


def _byte_arrays(stop: Stop, graph: Graph) -> _Copies:
    nodes = graph.live_among([ClosureType.ARR_WORDS])
    nodes = nodes[~np.isin(nodes, list(graph.malformed))]
    lengths = graph.field(nodes, "StgArrBytes.bytes").view(np.int64)
    _, same, counts = np.unique(lengths, return_inverse=True, return_counts=True)
    nodes, lengths = nodes[counts[same] > 1], lengths[counts[same] > 1]
    starts = graph.addresses(nodes).view(np.int64) + stop.runtime.layout.offset("StgArrBytes.payload")
    digests, readable = np.zeros((len(nodes), _DIGEST_BYTES // 8), np.uint64), np.zeros(len(nodes), bool)
    with progress(stop, "comparing byte arrays") as advance:
        for _, run in runs(starts // _READ_BYTES):
            advance(run.start / len(nodes))
            offsets = starts[run] - starts[run.start]
            ends = offsets + lengths[run]
            with log.skipping("some byte arrays", DamageError):
                data = memoryview(stop.memory.view(int(starts[run.start]), int(ends.max())))
                spans = zip(offsets.tolist(), ends.tolist())
                joined = b"".join([blake2b(data[a:b], digest_size=_DIGEST_BYTES).digest() for a, b in spans])
                digests[run], readable[run] = np.frombuffer(joined, np.uint64).reshape(len(ends), -1), True
    nodes = nodes[readable]
    return _Copies("bytes", nodes, tuple(digests[readable].T), lengths[readable], graph.sizes_of(nodes))


def _kinds_named(graph: Graph, labels: Labels, name: str) -> Array:
    """By kind: whether it is one of the constructors of lists and characters."""
    # Among static closures, only those with no pointers matter.
    found = labels.constructors(graph.live_kinds | (graph.live_static_kinds & (graph.kinds.fields == 0)))
    kinds = [kind for kind, own in found.items() if own.name == name and own.module in _LIST_MODULES]
    return marked(np.array(kinds, np.int32), len(graph.kinds))


def _code_points(stop: Stop, graph: Graph, characters: Array) -> Array:
    offset, static = np.uint64(stop.runtime.layout.sizes["StgHeader"]), characters >= graph.heap_end
    points = np.zeros(len(characters), np.uint64)
    points[~static] = words_at(stop.memory, graph.addresses(characters[~static]) + offset)
    shared = words_at(stop.memory, graph.addresses(np.arange(graph.heap_end, graph.root)) + offset)
    points[static] = shared[characters[static] - graph.heap_end]
    return points


def _mixed(values: Array) -> Array:
    """Multiply and fold, so that every bit of the result depends on every bit given."""
    for _ in range(2):
        values = (values ^ values >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
    return values


def _strings(stop: Stop, graph: Graph) -> _Copies:
    """Each round doubles how much of the rest of its list a cell's digest covers."""
    labels = stop.shared(Labels)
    is_cell, is_character, is_nil = (_kinds_named(graph, labels, name) for name in (":", "C#", "[]"))
    cells = graph.live_of(np.flatnonzero(is_cell))
    heads = graph.past_indirections(lookup(graph.targets, graph.starts[cells + 1] - 2))
    of_text = lookup(is_character, lookup(graph.kind, heads))
    cells, heads = cells[of_text], heads[of_text]
    count = len(cells)
    ended, unevaluated = count, count + 1
    number = np.where(lookup(is_nil, graph.kind), np.int32(ended), np.int32(unevaluated))
    number[cells] = np.arange(count, dtype=np.int32)
    rest = lookup(number, graph.past_indirections(lookup(graph.targets, graph.starts[cells + 1] - 1)))
    holders = totals(rest, None, count + 2)[:count]
    digests, lengths = _mixed(_code_points(stop, graph, heads) + np.uint64(1)), np.ones(count, np.int64)
    # A tail that several strings share is not one that any of them wastes.
    sizes, unshared = np.where(holders > 1, 0, graph.sizes_of(cells)), holders <= 1
    active = np.flatnonzero(rest < count)
    for _ in range(count.bit_length() + 1):
        stop.backend.poll_interrupt()
        ahead = rest[active]
        digests[active] = _mixed(_mixed(digests[active]) + digests[ahead])
        lengths[active] += lengths[ahead]
        sizes[active] += sizes[ahead] * unshared[active]
        unshared[active] &= unshared[ahead]
        rest[active] = rest[ahead]
        active = active[rest[active] < count]
    whole = (holders == 0) & (rest == ended)
    return _Copies("string", cells[whole], (digests[whole],), lengths[whole], sizes[whole])
