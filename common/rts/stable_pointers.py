"""The table of stable pointers (`rts/StablePtr.c`), through which C code and the runtime hold closures."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..errors import DamageError

if TYPE_CHECKING:
    from ..discovery.runtime import Runtime

_MAX_ENTRIES = 1 << 28


def stable_table(runtime: Runtime) -> range | None:
    """The addresses of its entries. A free entry points to the next free one, or is null."""
    table, size = runtime.variable("stable_ptr_table"), runtime.variable("SPT_size")
    if table is None or size is None:
        return None
    memory, word = runtime.memory, runtime.word_size
    start, count = memory.word(table), memory.integer(size, 4)
    if count > _MAX_ENTRIES or (count and not memory.is_readable(start + count * word - 1)):
        raise DamageError(start, f"the table of stable pointers at {start:#x} claims {count:,} entries")
    return range(start, start + count * word, word)


def first_stable_number(runtime: Runtime) -> int:
    """What the program holds for the first entry. From 9.6, 0 is kept for a null pointer."""
    return int(runtime.version >= (9, 6, 0))


def stable_entry_at(runtime: Runtime, address: int) -> int | None:
    """The number of the entry that an address lies in."""
    table = stable_table(runtime)
    if not table or not table.start <= address < table.stop:
        return None
    return (address - table.start) // table.step + first_stable_number(runtime)


def stable_closures(runtime: Runtime) -> dict[int, int] | None:
    """The untagged closure of each entry in use, by its number."""
    table = stable_table(runtime)
    if table is None:
        return None
    entries = enumerate(runtime.memory.words(table.start, len(table)), first_stable_number(runtime))
    return {number: entry & -table.step for number, entry in entries if entry and entry not in table}
