"""Names for code and info tables: from IPE, else from symbols, and never from a mere neighbour."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING, NamedTuple

from ..errors import DamageError
from .closure_types import CONSTRUCTORS, FRAMES, FUNCTIONS, THUNKS, ClosureType
from .code_tables import CodeTables
from .info_tables import parse_constructor
from .neighbours import LABEL, RETURN_LABEL, Neighbours, symbol_beside
from .runtime_symbols import RuntimeSymbols
from .zencoding import parse_symbol

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..discovery.runtime import Runtime
    from ..ipe import IpeIndex
    from ..target.image import Symbol
    from .info_tables import InfoTable, InfoTables
    from .provenance import Provenance

_MAX_CODE_BYTES = 1 << 18  # how far back to look for the table of the code at an address
_MAX_CMM_BYTES = 1 << 13
_STG_SYMBOL = re.compile(r"(?:_*stg_.*|.*_(?:info|entry|ret|slow|fast))(?:\$def)?|StgReturn")
# The compiler ends local names in a unique, as in `go_s1x` or `r2vq`. A user's `go_slow` must stay whole.
_UNIQUE = re.compile(r"(?:^|_)[acdgirsx](?=[a-z]*[0-9A-Z])[0-9A-Za-z]{1,6}$")
_MADE_UP = re.compile(r"(?:sat|lvl|ds|wild|eta|ipv|ww)\d*(?:_\w+)?")
_WORKER = re.compile(r"^(?:\$[wsl])+(?=.)")
_RETURN_POINTS = (ClosureType.RET_SMALL, ClosureType.RET_BIG)


class Name(NamedTuple):
    """What is known about a piece of code. Any part may be missing."""

    name: str | None = None
    module: str | None = None
    location: str | None = None
    type: str | None = None
    symbol: str | None = None
    source: str | None = None  # "ipe", "symbol", "runtime", "description", "profiling", "neighbours" or "c"
    package: str | None = None  # given only for code that has no name
    library: str | None = None  # likewise, the shared library that holds it
    approximate: bool = False  # the location is that of an earlier instruction

    @property
    def qualified(self) -> str | None:
        return f"{self.module}.{self.name}" if self.module and self.name else self.name

    @property
    def place(self) -> str | None:
        """Where code without a name comes from."""
        return self.module or (f"package {self.package}" if self.package else self.library)

    def title(self, address: int) -> str:
        return self.qualified or (f"{address:#x} in {self.place}" if self.place else f"{address:#x}")


class Names:
    def __init__(self, runtime: Runtime, tables: InfoTables, ipe: IpeIndex) -> None:
        self._runtime = runtime
        self._images = runtime.images
        self._tables = tables
        self._ipe = ipe
        self._code = CodeTables(runtime, tables)
        self._neighbours = Neighbours(runtime, tables, self._code, ipe)
        self._recovered = self._images.recovered = RuntimeSymbols(runtime, tables, self._code)
        self._slow_entries: dict[int, InfoTable | None] = {}
        self._names: dict[int, Name] = {}

    def of_table(self, table: InfoTable) -> Name:
        if table.address not in self._names:
            self._names[table.address] = self._name_table(table)
        return self._names[table.address]

    def _name_table(self, table: InfoTable) -> Name:
        entry = self._ipe.lookup(table.address)
        if entry and entry.label and entry.location:
            label, module = _WORKER.sub("", entry.label), self._module_of_file(entry)
            return Name(label, module, entry.location, entry.type or None, entry.table_name, "ipe")
        code = self._tables.entry_code(table.address)
        name = self._by_symbol(table.address) or self._by_symbol(code)
        if table.type in CONSTRUCTORS:
            name = name or self._by_description(table)
        if table.type in FRAMES and (name is None or name.source == "symbol"):
            name = self._name_of_owner(table, entry) or name
        if entry:
            if name is None or not name.name:
                name = _by_entry(entry, is_frame=table.type in FRAMES)._replace(
                    location=name and name.location
                )
            name = name._replace(location=entry.location or name.location, type=entry.type or None)
        name = name or self._by_profiling(table) or self._by_neighbours(code)
        return name._replace(location=(entry and entry.location) or self._line(code) or name.location)

    def _module_of_file(self, entry: Provenance) -> str:
        """Inlined code has the label and file of its origin, but the module that it was inlined into."""
        path = "." + os.path.splitext(entry.file)[0].replace("\\", ".").replace("/", ".")
        if path.endswith(f".{entry.module}"):
            return entry.module
        fitting = (module for module in self._ipe.modules if path.endswith(f".{module}"))
        return max(fitting, key=len, default=entry.module)

    def _name_of_owner(self, frame: InfoTable, entry: Provenance | None) -> Name | None:
        """Of the function or thunk that a return point is part of, whose code comes first."""
        code = self._tables.entry_code(frame.address)
        image, label = self._images.at(code), self._images.symbol_at(code)
        if image and label and RETURN_LABEL.fullmatch(label.name):
            procedure = symbol_beside(image, code, -1, RETURN_LABEL)
            return name_of_symbol(procedure) if procedure and parse_symbol(procedure.name) else None
        owner = next(
            (t for t in self._tables_before(frame.address - 1) if t.type not in _RETURN_POINTS), None
        )
        if owner is None or owner.type not in FUNCTIONS | THUNKS:
            return None
        if entry and (other := self._ipe.lookup(owner.address)) and other.module != entry.module:
            return None
        name = self.of_table(owner)
        # The runtime has procedures with no table, so only a symbol can name its code.
        return name._replace(type=None) if name.source not in ("runtime", "neighbours", None) else None

    def of_code(self, pc: int) -> Name:
        """The function that an instruction belongs to, be it Haskell or C."""
        name, is_haskell = self._by_symbol(pc), self.is_haskell_code(pc)
        table = is_haskell and (self.table_before(pc) or self._entered_slowly(pc))
        if table and self.of_table(table).source != "runtime":
            name = self._after(table, pc)
        elif name is None and is_haskell and (near := self._by_neighbours(pc)).source:
            name = near
        elif name is None:
            image = self._images.at(pc)
            place = f"{os.path.basename(image.path)}+{pc - image.start:#x}" if image else None
            name = Name(place, source="c" if image and not is_haskell else None)
        line = self._line(pc)
        return name._replace(location=line, approximate=False) if line else name

    def _after(self, table: InfoTable, pc: int) -> Name:
        """Nothing records a span for the code between return points, which need not be in source order."""
        runtime, name = self._runtime, self.of_table(table)
        if table.type not in FRAMES or pc == table.address or not name.location:
            return name
        owner = self._name_of_owner(table, self._ipe.lookup(table.address))
        # Past a jump, the code may belong to any branch of the function.
        jumps = runtime.machine.may_jump(runtime.memory.bytes_at(table.address, pc - table.address))
        if owner and owner.location and (jumps or owner.location == name.location):
            return owner
        return name._replace(approximate=True)

    def is_haskell_code(self, pc: int) -> bool:
        """Whether an instruction runs on the STG stack: compiled Haskell, or the runtime's Cmm."""
        image = self._images.at(pc)
        if image is None or not self._runtime.is_code(pc) or image.has_c_unwind_data(pc):
            return False
        if symbol := self._images.symbol_at(pc):
            return bool(_STG_SYMBOL.fullmatch(symbol.name) or LABEL.fullmatch(symbol.name))
        if not self._runtime.tables_next_to_code or next(self._tables_before(pc), None):
            return True
        # A Cmm file may start with procedures that have no table.
        following = next(self._code.between(pc, pc + _MAX_CMM_BYTES), None)
        if following is None or image.has_c_unwind_data(pc) is None:
            return False
        return image.function_before(following.address) == image.function_before(pc)

    def table_before(self, pc: int) -> InfoTable | None:
        """The table of the function, thunk or return point whose code holds an instruction."""
        if self._entered_slowly(pc):
            return None
        table = next(self._tables_before(pc), None)
        procedure = table and self._recovered.before(pc)
        return None if table and procedure and procedure.address > table.address else table

    def _entered_slowly(self, pc: int) -> InfoTable | None:
        """The function whose slow entry holds an instruction."""
        symbol, image = self._images.symbol_at(pc), self._images.at(pc)
        if image is None or (symbol and not symbol.name.endswith("_slow")):
            return None
        if pc not in self._slow_entries:
            # Without a symbol of its own, a slow entry belongs to a function that has none either.
            following = None if symbol else image.symbols_around(pc)[1]
            self._slow_entries[pc] = self._code.function_entered_at(pc, following and following.address)
        return self._slow_entries[pc]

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

    def _by_symbol(self, address: int) -> Name | None:
        symbol = self._images.symbol_at(address)
        if symbol and LABEL.fullmatch(symbol.name):
            return None
        return name_of_symbol(symbol) if symbol else None

    def _by_description(self, table: InfoTable) -> Name | None:
        try:
            constructor = self._tables.constructor(table)
        except DamageError:
            return None
        return (
            Name(constructor.name, constructor.module, source="description") if constructor.module else None
        )

    def _by_profiling(self, table: InfoTable) -> Name | None:
        try:
            _, description = self._tables.profiling_strings(table) or ("", "")
        except DamageError:
            return None
        # The other string is no type, but only the constructor of the result's.
        match = re.fullmatch(r"<(.+)>", description, re.DOTALL)
        if match is None:
            return None
        parts = parse_constructor(
            match[1] if re.match(r"[^.:]+(?:\.\d[^.:]*)*:\w", match[1]) else f"-:{match[1]}"
        )
        return Name(_as_written(parts.name), parts.module, source="profiling") if parts.module else None

    def _by_neighbours(self, address: int) -> Name:
        origin, image = self._neighbours.origin(address), self._images.at(address)
        if origin.unit:
            return Name(module=origin.module, package=origin.package, source="neighbours")
        return Name(
            library=os.path.basename(image.path) if image and image is not self._images.all[0] else None
        )

    def _line(self, address: int) -> str | None:
        line = self._runtime.backend.source_line(address)
        return f"{line.file}:{line.line}" if line else None


def _as_written(local: str) -> str | None:
    """A binding's name without what the compiler added to it. None if the compiler made all of it up."""
    name = _WORKER.sub("", _UNIQUE.sub("", local))
    return None if not name or _MADE_UP.fullmatch(name) else name


def _by_entry(entry: Provenance, *, is_frame: bool) -> Name:
    """For an entry that lacks a label or a location. A return point's own name is only a number."""
    name = _WORKER.sub("", entry.label) or None
    if name is None and not is_frame:
        exported = parse_symbol(entry.table_name)
        local = entry.table_name.removesuffix("_info")
        name = _WORKER.sub("", exported.name) if exported else _as_written(local) if "_" in local else None
    return Name(name, entry.module, symbol=entry.table_name, source="ipe")


def name_of_symbol(symbol: Symbol) -> Name:
    text = symbol.name.removesuffix("$def")
    if haskell := parse_symbol(text):
        # A worker is the function itself, after the optimiser has unboxed its arguments.
        return Name(_WORKER.sub("", haskell.name), haskell.module, symbol=text, source="symbol")
    if _STG_SYMBOL.fullmatch(text):
        source = "runtime" if "stg_" in text or text == "StgReturn" else "symbol"
        return Name(re.sub(r"_(?:info|entry|ret)$", "", text), symbol=text, source=source)
    return Name(text, symbol=text, source="c")
