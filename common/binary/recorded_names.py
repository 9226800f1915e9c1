"""The names that a file records for an info table: in provenance, in a symbol, or for the profiler."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from .. import log
from ..errors import DamageError
from . import written_names
from .closure_types import CONSTRUCTORS
from .code_name import Name, NamedBy
from .info_tables import parse_constructor
from .neighbours import LABEL
from .procedures import STG_SYMBOL
from .provenance import source_span
from .zencoding import parse_internal_symbol, parse_symbol

if TYPE_CHECKING:
    from ..ipe import IpeIndex
    from ..target.image import Images, Symbol
    from .info_tables import InfoTable, InfoTables
    from .neighbours import Neighbours
    from .procedures import Procedures
    from .provenance import Provenance

# A description with a unit ends in a unique, which starts with a digit for the names that GHC itself knows.
_KNOWN_KEY = r"_\d[0-9A-Za-z]{1,3}$"
_PROFILING_DESCRIPTION = re.compile(r"<((?:[^.:]+(?:\.\d[^.:]*)*:(?=\w))?)(.+)>", re.DOTALL)
_LITERATE_COLUMN = 3  # where a top-level binding starts after `> `
# Their defaults are inlined into every handler and every throw.
EXCEPTION_METHODS = ("fromException", "toException")


class RecordedNames:
    def __init__(
        self,
        images: Images,
        tables: InfoTables,
        ipe: IpeIndex,
        procedures: Procedures,
        neighbours: Neighbours,
    ) -> None:
        self._images = images
        self._tables = tables
        self._ipe = ipe
        self._procedures = procedures
        self._neighbours = neighbours
        self._binders: dict[str, set[str | None]] = {}

    def by_label(self, entry: Provenance | None) -> Name | None:
        """The module is missing if the label was inlined from a file of no known module."""
        binding = written_names.from_label(entry.label) if entry and entry.location else None
        if entry is None or binding is None:
            return None
        module = self._module_of_file(entry)
        name = Name(
            binding.name, module, entry.location, None, entry.table_name, NamedBy.IPE, self.unit(entry)
        )
        return name._replace(local=binding.local, instance=binding.instance)

    def _module_of_file(self, entry: Provenance) -> str | None:
        """Inlined code has the label and file of its origin, but the module that it was inlined into."""
        path = "." + os.path.splitext(entry.file)[0].replace("\\", ".").replace("/", ".")
        if path.endswith(f".{entry.module}"):
            return entry.module
        fitting = (module for module in self._ipe.modules if path.endswith(f".{module}"))
        is_librarys = re.search(r"(?:^|/)(?:libraries|GHC|Data|Control|Foreign)/", entry.file)
        return max(fitting, key=len, default=None if is_librarys else entry.module)

    def unit(self, entry: Provenance) -> str | None:
        """Before GHC 9.10 provenance lacks it."""
        return entry.unit or self._neighbours.unit_of(entry.module, self._tables.entry_code(entry.info))

    def by_symbol(self, address: int) -> Name | None:
        symbol = self._images.symbol_at(address)
        if symbol is None or LABEL.fullmatch(symbol.name) or parse_internal_symbol(symbol.name):
            return None
        return name_of_symbol(symbol)

    def by_local_name(self, table: InfoTable, entry: Provenance | None) -> Name | None:
        """The name of a closure that is not exported, where a flag has kept it."""
        if entry:
            compiled = entry.table_name.removesuffix("_info")
            exported = parse_symbol(entry.table_name)
            binding = written_names.from_local(exported.name if exported else compiled)
            name = Name(
                None, entry.module, symbol=entry.table_name, source=NamedBy.IPE, unit=self.unit(entry)
            )
        elif (symbol := self._procedures.internal_symbol(table)) and (
            parts := parse_internal_symbol(symbol.name)
        ):
            binding = written_names.from_local(parts.name)
            name = Name(
                None, parts.module, symbol=symbol.name, source=NamedBy.SYMBOL, unit=parts.unit or "main"
            )
        elif described := _PROFILING_DESCRIPTION.fullmatch(self._profiling_description(table)):
            unit, module, local = parse_constructor(f"{described[1] or '-:'}{described[2]}")
            binding = written_names.from_local(re.sub(_KNOWN_KEY, "", local) if described[1] else local)
            name = Name(None, module, source=NamedBy.PROFILING, unit=unit if described[1] else None)
        else:
            return None
        return name._replace(name=binding and binding.name) if name.module else None

    def _profiling_description(self, table: InfoTable) -> str:
        # The other string is no type, but only the constructor of the result's.
        with log.skipping("a closure's profiling description", DamageError):
            return (self._tables.profiling_strings(table) or ("", ""))[1]
        return ""

    def by_description(self, table: InfoTable) -> Name | None:
        with log.skipping("a constructor's name", DamageError):
            if table.type in CONSTRUCTORS and (described := self._tables.constructor(table)).module:
                return Name(described.name, described.module, source=NamedBy.DESCRIPTION, unit=described.unit)
        return None

    def is_written_here(self, table: InfoTable, labelled: Name) -> bool:
        """False for the label of a library's code, an inlined selector, or a local that was floated."""
        entry = self._ipe.lookup(table.address)
        if entry is None or labelled.module is None:
            return False
        compiled = written_names.from_local(entry.table_name.removesuffix("_info"))
        is_own = compiled is not None and compiled.name.rstrip("0123456789") == entry.label
        if self.is_declaration(labelled):
            return is_own
        # With no source note, the label and span are those of the binder alone.
        is_binder = is_own and len(entry.columns) == len(entry.label) and not entry.label[0].isupper()
        return not (is_binder and entry.columns.start > _LITERATE_COLUMN and "$c" not in entry.table_name)

    def is_declaration(self, labelled: Name) -> bool:
        """Whether a label's span is a mere declaration: a record field's name, or an instance's head."""
        if labelled.name in EXCEPTION_METHODS and not labelled.local:
            return True
        name, span = labelled.name or "", source_span(labelled.location)
        if (
            labelled.local
            or not span
            or span.column <= _LITERATE_COLUMN
            or span.last_column != span.column + len(name) - 1
        ):
            return False
        if name not in self._binders:
            entries = (entry for entry in self._ipe.entries(name) if entry.table_name == f"{name}_info")
            self._binders[name] = {entry.location for entry in entries}
        return labelled.location in self._binders[name]


def name_of_symbol(symbol: Symbol) -> Name:
    text = symbol.name.removesuffix("$def")
    if haskell := parse_symbol(text):
        # A worker is the function itself, after the optimiser has unboxed its arguments.
        binding = written_names.from_compiled(haskell.name) or written_names.Binding(haskell.name)
        name = Name(binding.name, haskell.module, symbol=text, source=NamedBy.SYMBOL)
        return name._replace(unit=haskell.unit or "main", instance=binding.instance)
    if STG_SYMBOL.fullmatch(text):
        source = NamedBy.RUNTIME if "stg_" in text or text == "StgReturn" else NamedBy.SYMBOL
        return Name(re.sub(r"_(?:info|entry|ret)$", "", text), symbol=text, source=source)
    return Name(text, symbol=text, source=NamedBy.C)
