"""The runtime's own hash table (`rts/Hash.c`)."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..errors import DamageError

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .runtime import Runtime


def hash_table_items(runtime: Runtime, table: int) -> Iterator[tuple[int, int]]:
    """Keys and values. Releases hash differently, so every bucket is read."""
    field, constants, word = runtime.field, runtime.layout.constants, runtime.word_size
    per_segment = constants["HSEGSIZE"]
    buckets = field(table, "HashTable.max") + field(table, "HashTable.split")
    if buckets > per_segment * constants["HDIRSIZE"]:
        raise DamageError(table, f"the hash table at {table:#x} claims {buckets:,} buckets")
    seen = set()
    for first in range(0, buckets, per_segment):
        segment = runtime.memory.word(
            table + runtime.layout.offset("HashTable.dir") + first // per_segment * word
        )
        for cell in runtime.memory.words(segment, min(per_segment, buckets - first)):
            while cell and cell not in seen:
                seen.add(cell)
                yield field(cell, "HashList.key"), field(cell, "HashList.data")
                cell = field(cell, "HashList.next")
