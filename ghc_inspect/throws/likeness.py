"""Whether an object seen at one stop is among those seen at a later one, though the collector moves them."""

from collections import deque
from typing import NamedTuple

from ghc_common import log
from ghc_common.binary.block_rules import BlockRules
from ghc_common.binary.closure_types import CONSTRUCTORS, THUNKS
from ghc_common.errors import DamageError
from ghc_common.loaded import Binary
from ghc_common.stop import Stop

type Path = tuple[int, ...]  # of fields


class Sighting(NamedTuple):
    addresses: frozenset[int]  # its own, and that of the indirection that led to it
    contents: tuple[int, ...]  # its info pointer and unboxed fields
    is_value: bool
    is_static: bool
    is_young: bool  # it was made since the last collection


class Glimpse(NamedTuple):
    """An object, and the nearest of those that it points to."""

    collections: int
    objects: dict[Path, Sighting]


def collections(stop: Stop) -> int:
    return sum(stop.runtime.field(each, "generation.collections") for each in stop.runtime.generations)


def _block_rules(binary: Binary) -> BlockRules:
    return BlockRules(binary.reader.layout)


def glimpse(stop: Stop, pointer: int, limit: int) -> Glimpse:
    found: dict[Path, Sighting] = {}
    rules, queue = stop.binary.shared(_block_rules), deque[tuple[Path, int]]([((), pointer)])
    with log.skipping("part of an exception", DamageError):
        while queue and len(found) < limit:
            path, pointer = queue.popleft()
            closure, first = stop.closures.value_at(pointer), pointer & ~stop.closures.tag_mask
            is_static = stop.runtime.images.segment_at(first) is not None
            flags = is_static or stop.runtime.field(rules.descriptor_of(closure.address), "bdescr.flags")
            is_value = closure.type in CONSTRUCTORS
            found[path] = Sighting(
                frozenset((first, closure.address)),
                (closure.table.address, *closure.words),
                is_value,
                is_static,
                not is_static and not flags & (rules.flags["evacuated"] | rules.flags["nonmoving"]),
            )
            # A static one holds nothing of the moment, unless it is the exception itself.
            if (is_value or closure.type in THUNKS) and not (is_static and path):
                queue += (((*path, index), field) for index, field in enumerate(closure.pointers))
    return Glimpse(collections(stop), found)


def holds(later: Glimpse, earlier: Glimpse) -> bool:
    """After a collection: whether it holds an equal value that is old enough to be the same."""
    wanted = earlier.objects.get(())
    if wanted is None:
        return False
    if wanted.is_static or later.collections == earlier.collections:
        return any(wanted.addresses & each.addresses for each in later.objects.values())
    candidates = (
        path
        for path, each in later.objects.items()
        if each.contents == wanted.contents and not (each.is_young or each.is_static)
    )
    return any(_agrees(earlier, later, path) for path in candidates)


def _agrees(earlier: Glimpse, later: Glimpse, path: Path) -> bool:
    """Whatever was a thunk may since have been evaluated."""
    changed: set[Path] = set()
    for inner, part in earlier.objects.items():
        other = later.objects.get(path + inner)
        if inner[:-1] in changed or other is None or (part.contents != other.contents and not part.is_value):
            changed.add(inner)
        elif part.contents != other.contents:
            return False
    return True
