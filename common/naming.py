"""Names for code and info tables: from IPE, else from symbols, and never from a mere neighbour."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING, NamedTuple

from .closure_types import CONSTRUCTORS, FRAMES, FUNCTIONS, THUNKS, ClosureType
from .errors import DamageError
from .zencoding import parse_symbol

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .info_tables import InfoTable, InfoTables
    from .ipe import IpeIndex
    from .runtime.discovery import Runtime
    from .target.image import Symbol

_MAX_CODE_BYTES = 1 << 18  # how far back to look for the table of the code at an address
_STG_SYMBOL = re.compile(r"(?:_*stg_.*|.*_(?:info|entry|ret|slow|fast))(?:\$def)?|StgReturn")
# Made up by the compiler: `sat_s1x_info`, `r2vq_info`, `lvl3_r9Z_info`, `_blk_c4d_info`.
_UNIQUE = re.compile(r"(?:^|_)[a-z][0-9A-Za-z]{1,6}$")
_WITH_CODE = FRAMES | FUNCTIONS | THUNKS | CONSTRUCTORS


class Name(NamedTuple):
    """What is known about a piece of code. Any part may be missing."""

    name: str | None = None
    module: str | None = None
    location: str | None = None
    type: str | None = None
    symbol: str | None = None
    source: str | None = None  # "ipe", "symbol", "runtime", "profiling", "neighbours" or "c"

    @property
    def qualified(self) -> str | None:
        return f"{self.module}.{self.name}" if self.module and self.name else self.name

    def title(self, address: int) -> str:
        return self.qualified or (f"{address:#x} in {self.module}" if self.module else f"{address:#x}")


class Names:
    def __init__(self, runtime: Runtime, tables: InfoTables, ipe: IpeIndex) -> None:
        self._runtime = runtime
        self._images = runtime.images
        self._tables = tables
        self._ipe = ipe
        self._names: dict[int, Name] = {}

    def of_table(self, table: InfoTable) -> Name:
        if table.address not in self._names:
            self._names[table.address] = self._name_table(table)
        return self._names[table.address]

    def _name_table(self, table: InfoTable) -> Name:
        entry = self._ipe.lookup(table.address)
        if entry and entry.label and entry.location:
            return Name(
                entry.label, entry.module, entry.location, entry.type or None, entry.table_name, "ipe"
            )
        code = self._tables.entry_code(table.address)
        name = self._by_symbol(table.address) or self._by_symbol(code)
        if name is None and table.type in FRAMES and (owner := self._owner(table)):
            name = self.of_table(owner)._replace(type=None)
        if entry:
            local = (
                _UNIQUE.sub("", entry.table_name.removesuffix("_info")) if table.type not in FRAMES else ""
            )
            name = name or Name(
                entry.label or local or None, entry.module, symbol=entry.table_name, source="ipe"
            )
            name = name._replace(location=entry.location or name.location, type=entry.type or None)
        name = name or self._by_profiling(table) or self._by_neighbours(code)
        return name._replace(location=name.location or self._line(code))

    def of_code(self, pc: int) -> Name:
        """The function that an instruction belongs to, be it Haskell or C."""
        if self.is_haskell_code(pc) and (table := self.table_before(pc)):
            name = self.of_table(table)
            return name._replace(location=self._line(pc) or name.location)
        name = self._by_symbol(pc)
        if name is None:
            image = self._images.at(pc)
            place = f"{os.path.basename(image.path)}+{pc - image.start:#x}" if image else None
            name = Name(place, source="c" if image and not self.is_haskell_code(pc) else None)
        return name._replace(location=self._line(pc))

    def is_haskell_code(self, pc: int) -> bool:
        """Whether an instruction runs on the STG stack: compiled Haskell, or the runtime's Cmm."""
        image = self._images.at(pc)
        if image is None or not self._runtime.is_code(pc):
            return False
        if symbol := self._images.symbol_at(pc):
            return _STG_SYMBOL.fullmatch(symbol.name) is not None and not image.has_c_unwind_data(pc)
        if image.has_c_unwind_data(pc):
            return False
        return not self._runtime.tables_next_to_code or self.table_before(pc) is not None

    def table_before(self, pc: int) -> InfoTable | None:
        """The table of the function, thunk or return point whose code holds an instruction."""
        return next(self._tables_before(pc), None)

    def _tables_before(self, pc: int) -> Iterator[InfoTable]:
        """Backwards, without leaving the symbol, or the gap between symbols, that holds `pc`."""
        image, segment = self._images.at(pc), self._images.segment_at(pc)
        if image is None or segment is None or not self._runtime.tables_next_to_code:
            return
        word, memory = self._runtime.word_size, self._runtime.memory
        low = max(segment.start + 2 * word, pc - _MAX_CODE_BYTES)
        if before := image.symbols_around(pc)[0]:
            low = max(low, before.address + (before.size if pc >= before.address + before.size else 0))
        half = word // 2
        for address in range(pc - pc % word, low - 1, -word):
            try:
                if not 0 < memory.integer(address - word, half) <= ClosureType.ANN_FRAME:
                    continue
            except DamageError:
                return
            if (table := self._tables.find(address)) and table.type in _WITH_CODE:
                yield table

    def _owner(self, frame: InfoTable) -> InfoTable | None:
        """The function or thunk that a return point is part of: its code comes first."""
        for table in self._tables_before(frame.address - 1):
            if table.type not in FRAMES:
                return table if table.type not in CONSTRUCTORS else None
        return None

    def _by_symbol(self, address: int) -> Name | None:
        symbol = self._images.symbol_at(address)
        return name_of_symbol(symbol) if symbol else None

    def _by_profiling(self, table: InfoTable) -> Name | None:
        try:
            kind, description = self._tables.profiling_strings(table) or ("", "")
        except DamageError:
            return None
        match = re.fullmatch(r"<(?:(.+)\.)?([^.]+)>", description)
        if match is None:
            return None
        return Name(_UNIQUE.sub("", match[2]) or None, match[1], type=kind or None, source="profiling")

    def _by_neighbours(self, address: int) -> Name:
        """Code between two symbols of one module is that module's."""
        image = self._images.at(address)
        around = (
            [parse_symbol(symbol.name) if symbol else None for symbol in image.symbols_around(address)]
            if image
            else []
        )
        modules = {symbol.module if symbol else None for symbol in around}
        return (
            Name(module=modules.pop(), source="neighbours")
            if len(modules) == 1 and None not in modules
            else Name()
        )

    def _line(self, address: int) -> str | None:
        line = self._runtime.backend.source_line(address)
        return f"{line.file}:{line.line}" if line else None


def name_of_symbol(symbol: Symbol) -> Name:
    text = symbol.name.removesuffix("$def")
    if haskell := parse_symbol(text):
        # A worker is the function itself, after the optimiser has unboxed its arguments.
        return Name(
            re.sub(r"^(?:\$[ws])+(?=.)", "", haskell.name), haskell.module, symbol=text, source="symbol"
        )
    if _STG_SYMBOL.fullmatch(text):
        source = "runtime" if "stg_" in text or text == "StgReturn" else "symbol"
        return Name(re.sub(r"_(?:info|entry|ret)$", "", text), symbol=text, source=source)
    return Name(text, symbol=text, source="c")
