"""How GHC lays out code. A procedure is a function or thunk, followed by its return points. The procedures
of a top-level binding's local closures come first, and then its own.
"""

from __future__ import annotations

import re
from functools import lru_cache
from itertools import takewhile
from typing import TYPE_CHECKING

from ..target.cpu import code_in
from .closure_types import CONSTRUCTORS, FUNCTIONS, THUNKS, ClosureType
from .neighbours import LABEL
from .zencoding import parse_internal_symbol

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..discovery.runtime import Runtime
    from ..target.image import Symbol
    from .code_tables import CodeTables
    from .info_tables import InfoTable, InfoTables

STG_SYMBOL = re.compile(r"(?:_*stg_.*|.*_(?:info|entry|ret|slow|fast))(?:\$def)?|StgReturn")
RETURN_POINTS = (ClosureType.RET_SMALL, ClosureType.RET_BIG)
TOP_LEVEL = (ClosureType.FUN_STATIC, ClosureType.THUNK_STATIC)
PROCEDURES = FUNCTIONS | THUNKS

_LAST_TABLES_CODE = 1 << 13  # more than follows one table without another
_MAX_CODE_BYTES = 1 << 18  # how far to look for a table, or for code that refers to one
_MAX_CMM_BYTES = 1 << 13
_MAX_TABLE_WORDS = 10
_MAX_TAG = 7
_REMEMBERED = 1 << 16


class Procedures:
    def __init__(self, runtime: Runtime, tables: InfoTables, code: CodeTables) -> None:
        self._runtime = runtime
        self._images = runtime.images
        self._tables = tables
        self._code = code
        if not runtime.has_symbols:
            from .runtime_symbols import RuntimeSymbols

            self._images.recovered = RuntimeSymbols(runtime, tables, code)
        self._slow_entries: dict[int, InfoTable | None] = {}
        # A debugger asks about the same few instructions at every step.
        self.table_before = lru_cache(_REMEMBERED)(self._table_before)
        self.has_pushed = lru_cache(_REMEMBERED)(self._has_pushed)
        self.around = lru_cache(_REMEMBERED)(self._around)

    def is_haskell_code(self, pc: int) -> bool:
        """Whether an instruction runs on the STG stack: compiled Haskell, or the runtime's Cmm."""
        image = self._images.at(pc)
        if image is None or not self._runtime.is_code(pc) or image.has_c_unwind_data(pc):
            return False
        if symbol := self._images.symbol_at(pc):
            return bool(STG_SYMBOL.fullmatch(symbol.name) or LABEL.fullmatch(symbol.name))
        if not self._runtime.tables_next_to_code or next(self._tables_before(pc), None):
            return True
        # A Cmm file may start with procedures that have no table.
        following = next(self._code.between(pc, pc + _MAX_CMM_BYTES), None)
        if following is None or image.has_c_unwind_data(pc) is None:
            return False
        return image.function_before(following.address) == image.function_before(pc)

    def _table_before(self, pc: int) -> InfoTable | None:
        """The table of the function, thunk or return point whose code holds an instruction."""
        if self.entered_slowly(pc):
            return None
        table = next(self._tables_before(pc), None)
        procedure = table and self._images.recovered and self._images.recovered.before(pc)
        return None if table and procedure and procedure.address > table.address else table

    def entered_slowly(self, pc: int) -> InfoTable | None:
        """The function whose slow entry holds an instruction."""
        symbol, image = self._images.symbol_at(pc), self._images.at(pc)
        if image is None or (symbol and not symbol.name.endswith("_slow")):
            return None
        if pc not in self._slow_entries:
            # Without a symbol of its own, a slow entry belongs to a function that has none either.
            following = None if symbol else image.symbols_around(pc)[1]
            if following and parse_internal_symbol(following.name):
                following = None
            self._slow_entries[pc] = self._code.function_entered_at(pc, following and following.address)
        return self._slow_entries[pc]

    def _around(self, pc: int) -> InfoTable | None:
        """The function or thunk that an instruction or a return point is part of."""
        table = next((each for each in self._tables_before(pc) if each.type not in RETURN_POINTS), None)
        return table if table and table.type in PROCEDURES else None

    def _has_pushed(self, procedure: InfoTable, pc: int) -> bool:
        """Whether the code from a procedure's entry has made room on the stack by this instruction."""
        code = code_in(self._runtime.memory)
        return pc > code.past_checks(procedure.address) and (code.sp_moved(procedure.address, pc) or 0) < 0

    def return_points(self, procedure: InfoTable) -> Iterator[InfoTable]:
        return takewhile(lambda table: table.type in RETURN_POINTS, self._tables_after(procedure.address))

    def top_level(self, procedure: InfoTable) -> InfoTable | None:
        """The static function or CAF that a closure's code was compiled as part of."""
        if procedure.type in TOP_LEVEL:
            return procedure
        tables = self._tables_after(procedure.address)
        end = next((each for each in tables if each.type in TOP_LEVEL or each.type in CONSTRUCTORS), None)
        return end if end and end.type in TOP_LEVEL else None

    def local_closures(self, top_level: InfoTable) -> Iterator[InfoTable]:
        """Those that a static function or CAF makes, the nearest first."""
        start = top_level.address - 1
        tables = self._code.between(max(0, start - _MAX_CODE_BYTES), start, backwards=True)
        procedures = (table for table in tables if table.type not in RETURN_POINTS)
        return takewhile(lambda table: table.type in PROCEDURES and table.type not in TOP_LEVEL, procedures)

    def internal_symbol(self, table: InfoTable) -> Symbol | None:
        """What `-fexpose-internal-symbols` adds, which has no size and lies at the start of the table."""
        image = self._images.at(table.address)
        symbol = image.symbols_around(table.address)[0] if image else None
        if symbol is None or table.type not in PROCEDURES or not parse_internal_symbol(symbol.name):
            return None
        is_near = table.address - symbol.address <= _MAX_TABLE_WORDS * self._runtime.word_size
        return symbol if is_near else None

    def after_internal_symbol(self, symbol: Symbol) -> InfoTable | None:
        table = next(self._tables_after(symbol.address), None)
        return table if table and self.internal_symbol(table) == symbol else None

    def references(self, top_level: InfoTable, last_table: int | None) -> Iterator[int]:
        """The later instructions that call a static function or CAF, or load its closure. Only on x86.

        GHC emits a binding before those that use it. An operand holds the address, or the distance to it.
        The search ends with the code of `last_table`.
        """
        segment = self._images.segment_at(top_level.address)
        if segment is None or self._runtime.machine.cpu not in ("x86_64", "i386"):
            return
        start = top_level.address
        limit = min(segment.end, last_table + _LAST_TABLES_CODE) if last_table else segment.end
        code = self._runtime.memory.bytes_at(start, min(_MAX_CODE_BYTES, limit - start))
        tags = min(_MAX_TAG + 1, self._runtime.word_size)
        closures = static_closures(self._runtime, self._tables, top_level)
        for targets in (range(start, start + 1), *(range(each, each + tags) for each in closures)):
            for end in _operand_ends(code, start, targets):
                # An info table ends in the distance to its SRT, which unrelated code may share.
                if not self._tables.find(end):
                    yield end - 1

    def _tables_before(self, pc: int) -> Iterator[InfoTable]:
        """Backwards, without crossing C code or leaving the symbol, or the gap between symbols, of `pc`."""
        image, segment = self._images.at(pc), self._images.segment_at(pc)
        if image is None or segment is None:
            return iter(())
        low = max(segment.start, pc - _MAX_CODE_BYTES)
        if before := image.symbols_around(pc)[0]:
            low = max(low, before.address + (before.size if pc >= before.address + before.size else 0))
        if function := image.function_before(pc):
            low = max(low, function.stop)
        return self._code.between(low, pc, backwards=True)

    def _tables_after(self, address: int) -> Iterator[InfoTable]:
        """Forwards, without crossing C code."""
        image, segment = self._images.at(address), self._images.segment_at(address)
        if image is None or segment is None:
            return iter(())
        c_code = image.function_before(address)
        tables = self._code.between(address + 1, min(segment.end - 1, address + _MAX_CODE_BYTES))
        return takewhile(lambda table: image.function_before(table.address) == c_code, tables)


def static_closures(runtime: Runtime, tables: InfoTables, top_level: InfoTable) -> Iterator[int]:
    """Where the closure of a static function or CAF may be. Provenance holds its info pointer too."""
    image, saved_at = runtime.images.at(top_level.address), runtime.layout.offset("StgIndStatic.saved_info")
    for address in runtime.memory.find_word(top_level.address, *image.writable) if image else ():
        # An evaluated CAF has moved its info pointer aside.
        header = top_level.type in THUNKS and tables.find(runtime.memory.word_at(address - saved_at) or 0)
        yield address - saved_at if header and header.type == ClosureType.IND_STATIC else address


def _operand_ends(code: bytes, start: int, targets: range) -> Iterator[int]:
    """After each four bytes that hold one of the targets, or the distance from their end to one."""
    # The upper three bytes of a distance stay the same for a stretch of code, so they can be searched for.
    searches = {(target >> 8, 0, len(code), False) for target in targets}
    for upper in range(targets.start - start - len(code) >> 8, (targets.stop - start >> 8) + 1):
        last = targets.stop - start - (upper << 8)
        searches.add((upper, max(0, last - 0x110), last, True))
    for upper, at, last, is_distance in searches:
        needle = (upper & 0xFFFFFF).to_bytes(3, "little")
        while (at := code.find(needle, at + 1, last)) > 0:
            end = start + at + 3
            if (upper << 8) + code[at - 1] + end * is_distance in targets:
                yield end
