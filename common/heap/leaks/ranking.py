"""Which suspects are worth naming: by their size or, given an earlier core, by their growth."""

from __future__ import annotations

from collections import Counter
from typing import TYPE_CHECKING

from ..account import Account, account_for_memory
from ..build import graph_of
from ..census import census
from ..fragmentation import Fragmentation
from ..labels import Labels
from .causes import heap_suspects
from .suspects import Content, Leak, Leaks, Suspect, one_for_each_line

if TYPE_CHECKING:
    from collections.abc import Hashable

    from ...stop import Stop

LEAST_BYTES = 1_000_000
LEAST_SHARE = 0.05  # of the live heap
LEAST_GROWTH = 250_000
_SHOWN_CONTENTS, _COMPARED_CONTENTS = 16, 200
_NEAREST_HOLDERS = 6
_LEAST_GROWTH_SHARE = 0.1
_LEAST_COMPARED = LEAST_GROWTH // 8
_LEAST_OUTSIDE_GROWTH = 4_000_000  # C stacks and malloc's arenas come and go.
_LEAST_OUTSIDE_SHARE = 0.2  # of the process
_HANDLES = (Leak.STABLE_POINTERS, Leak.FINALIZERS, Leak.TIMERS)  # Each may stand for more than its bytes.
_MANY_HANDLES = 10_000
# What a healthy program often has, in bytes and in entries.
_ORDINARY = {
    Leak.CONTAINER: (2_000_000, 0),
    Leak.HELD_BY_FRAMES: (8_000_000, 0),
    Leak.LARGE_OBJECTS: (16_000_000, 0),
    Leak.PINNED_FRAGMENTATION: (2_000_000, 0),
    Leak.THREADS: (LEAST_BYTES, 500),
    Leak.OUTSIDE_HEAP: (16_000_000, 0),
}


def find_leaks(stop: Stop, earlier: Stop | None = None) -> Leaks:
    account = account_for_memory(stop)
    least = max(LEAST_GROWTH, LEAST_SHARE * account.live)
    if earlier is None:
        large = [each for each in _suspects(stop, account, least) if _is_large(each, account, least)]
        return Leaks(account, None, sorted(large, key=lambda each: -each.bytes), [])
    then = account_for_memory(earlier)
    before = {
        each.identity: each.bytes for each in _suspects(earlier, then, _LEAST_COMPARED, _COMPARED_CONTENTS)
    }
    growth = _growth_by_site(stop, earlier)
    grown, steady = [], []
    for suspect in _suspects(stop, account, LEAST_GROWTH, _COMPARED_CONTENTS):
        suspect = suspect._replace(before=_bytes_before(suspect, before.get(suspect.identity, 0), growth))
        if _has_grown(suspect):
            grown.append(suspect)
        elif _is_large(suspect, account, least):
            steady.append(suspect)
    grown.sort(key=lambda each: (each.before or 0) - each.bytes)
    return Leaks(account, then, grown, sorted(steady, key=lambda each: -each.bytes))


def _suspects(stop: Stop, account: Account, least: float, contents: int = _SHOWN_CONTENTS) -> list[Suspect]:
    alike: dict[Hashable, Suspect] = {}
    for suspect in heap_suspects(stop, least, contents) if account.live >= least else ():
        alike[suspect.identity] = (
            _joined(alike[suspect.identity], suspect) if suspect.identity in alike else suspect
        )
    outside = Suspect(Leak.OUTSIDE_HEAP, account.outside, identity=Leak.OUTSIDE_HEAP)
    return [*alike.values(), *_pinned(stop), outside]


def _joined(first: Suspect, second: Suspect) -> Suspect:
    """Containers that are reached in the same way and hold the same, such as one for each customer."""
    return first._replace(
        bytes=first.bytes + second.bytes,
        entries=(max if first.kind is Leak.FINALIZERS else sum)([first.entries, second.entries]),
        containers=first.containers + second.containers,
        contents=first.contents + second.contents,
    )


def _pinned(stop: Stop) -> list[Suspect]:
    use, graph = stop.shared(Fragmentation), graph_of(stop)
    size, live = int(use.sparse_pinned.sum()) * use.block_size, int(use.live_bytes[use.sparse_pinned].sum())
    if size < _LEAST_COMPARED:
        return []
    groups = use.pinned_groups(0)
    node, labels = graph.node_at(groups[0].example), stop.shared(Labels)
    near = (labels.of_node(each) for each in graph.path_to(node)[:-_NEAREST_HOLDERS:-1].tolist())
    return [
        Suspect(
            Leak.PINNED_FRAGMENTATION,
            size - live,
            sum(group.objects for group in groups),
            node,
            contents=(Content(labels.of_node(node), sum(group.objects for group in groups), live),),
            sites=one_for_each_line(near),
            share_in_use=live / size,
            identity=Leak.PINNED_FRAGMENTATION,
        )
    ]


def _is_large(suspect: Suspect, account: Account, least: float) -> bool:
    size, entries = _ORDINARY.get(suspect.kind, (LEAST_BYTES, 0))
    if suspect.kind in _HANDLES and suspect.entries >= _MANY_HANDLES:
        return True
    if suspect.kind is Leak.OUTSIDE_HEAP:
        least = _LEAST_OUTSIDE_SHARE * sum(account)
    return suspect.bytes >= max(size, least) and suspect.entries >= entries


def _growth_by_site(stop: Stop, earlier: Stop) -> Counter[tuple[str, str | None]]:
    growth = Counter({row[:2]: row.bytes for row in census(stop, "site")})
    growth.subtract({row[:2]: row.bytes for row in census(earlier, "site")})
    return growth


def _bytes_before(suspect: Suspect, matched: int, growth: Counter[tuple[str, str | None]]) -> int:
    """A pile that is now reached another way looks new, but has grown no more than its sorts of object."""
    if suspect.kind in (Leak.OUTSIDE_HEAP, Leak.PINNED_FRAGMENTATION):
        return matched
    sizes: Counter[tuple[str, str | None]] = Counter()
    for label, _, size in suspect.contents:
        sizes[label[:2]] += size
    return max(matched, sum(size - min(size, max(growth[site], 0)) for site, size in sizes.items()))


def _has_grown(suspect: Suspect) -> bool:
    before = suspect.before or 0
    least = _LEAST_OUTSIDE_GROWTH if suspect.kind is Leak.OUTSIDE_HEAP else LEAST_GROWTH
    return suspect.bytes - before >= max(least, min(_LEAST_GROWTH_SHARE * before, 8 * least))
