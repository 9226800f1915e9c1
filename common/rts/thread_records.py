"""Reading a hundred thousand TSOs: one `struct` call for each, on memory fetched in large pieces."""

from __future__ import annotations

import struct
from typing import TYPE_CHECKING

from ..binary.closure_types import ClosureType
from ..errors import DamageError, UnreadableError

if TYPE_CHECKING:
    from collections.abc import Container

    from ..closure_decode import Closures
    from ..discovery.runtime import Runtime
    from ..target.backend import Bytes
    from ..target.memory import Memory

# A record is a plain tuple, since a named one would double the cost: these fields, then the TSO's address.
_FIELDS = "header.info global_link stackobj what_next why_blocked block_info id bound cap"
INFO, LINK, STACK, WHAT_NEXT, WHY_BLOCKED, BLOCK_INFO, ID, BOUND, CAPABILITY, ADDRESS = range(10)
Record = tuple[int, ...]

WINDOW_BITS = 16
WINDOW_MASK = (1 << WINDOW_BITS) - 1
_MAX_WINDOWS = 1024


class Windows(dict[int, "Bytes"]):
    """Memory by `address >> WINDOW_BITS`. A window that cannot be read whole is empty."""

    def __init__(self, memory: Memory) -> None:
        self._memory = memory

    def __missing__(self, number: int) -> Bytes:
        if len(self) >= _MAX_WINDOWS:
            self.clear()
        try:
            window = self._memory.view(number << WINDOW_BITS, 1 << WINDOW_BITS)
        except UnreadableError:
            window = b""
        self[number] = window
        return window


class Records:
    def __init__(self, runtime: Runtime, closures: Closures) -> None:
        self._memory = runtime.memory
        self._closures = closures
        fields = (runtime.layout.fields[f"StgTSO.{name}"] for name in _FIELDS.split())
        self._struct = runtime.machine.picker(fields)
        self.windows = Windows(runtime.memory)

    def at(self, tso: int) -> Record:
        return (*self._memory.unpack(self._struct, tso), tso)

    def follow(self, pointer: int, found: dict[int, Record], until: Container[int] = ()) -> None:
        """Add a list of threads to `found`, by id, as far as one that is there already or in `until`."""
        unpack, windows, tso_info = self._struct.unpack_from, self.windows, None
        while pointer:
            try:
                record = unpack(windows[pointer >> WINDOW_BITS], pointer & WINDOW_MASK) + (pointer,)  # noqa: RUF005
            except struct.error:
                record = (-1,)
            if record[INFO] != tso_info:
                # The first thread, one that the collector has moved, or the end of the list.
                closure = self._closures.at(pointer)
                if closure.constructor:
                    return
                if closure.type != ClosureType.TSO:
                    raise DamageError(pointer, f"{pointer:#x} is a {closure.type.name}, not a thread")
                record, tso_info = self.at(closure.address), closure.table.address
            if record[ID] in until or found.setdefault(record[ID], record) is not record:
                return
            pointer = record[LINK]
