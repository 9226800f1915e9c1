"""The runtime's tables of small Ints and Chars. From GHC 9.14 they are blank until it starts."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..target.memory import Memory

if TYPE_CHECKING:
    from ..discovery.reader import Reader
    from ..target.backend import Backend, Bytes

_CONSTRUCTORS = {"INT": "Izh", "CHAR": "Czh"}
_MODULES = ("ghczminternal_GHCziInternalziTypes", "ghczmprim_GHCziTypes")


def small_value_tables(reader: Reader) -> dict[int, bytes]:
    """What `initBuiltinClosures` will write, by address. Without symbols they cannot be placed."""
    tables, machine, constants = {}, reader.machine, reader.layout.constants
    profiling = bytes(reader.layout.sizes["StgHeader"] - reader.word_size)
    for kind, constructor in _CONSTRUCTORS.items():
        table = reader.images.symbol_named(f"stg_{kind}LIKE_closure")
        infos = (reader.images.symbol_named(f"{module}_{constructor}_con_info") for module in _MODULES)
        if table and (info := next(filter(None, infos), None)):
            values = range(constants[f"MIN_{kind}LIKE"], constants[f"MAX_{kind}LIKE"] + 1)
            header = machine.pack(info.address) + profiling
            words = (value.to_bytes(reader.word_size, machine.byte_order, signed=True) for value in values)
            tables[table.address] = b"".join(header + word for word in words)
    return tables


class PrefilledMemory(Memory):
    """Memory in which some tables already have their contents."""

    def __init__(self, backend: Backend, tables: dict[int, bytes]) -> None:
        super().__init__(backend)
        self._tables = tables

    def view(self, address: int, size: int) -> Bytes:
        for start, data in self._tables.items():
            if size > 0 and start < address + size and address < start + len(data):
                skipped = max(0, start - address)
                known = data[address + skipped - start : address + size - start]
                after = address + skipped + len(known)
                return b"".join(
                    [self.view(address, skipped), known, self.view(after, address + size - after)]
                )
        return super().view(address, size)
