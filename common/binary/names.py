"""Names for code and info tables: the top-level binding that the user wrote, from provenance, symbols and
the order of the code.
"""

from __future__ import annotations

import os
import re
from collections import Counter
from functools import lru_cache
from itertools import islice
from typing import TYPE_CHECKING

from .. import log
from ..target.cpu import code_in
from .closure_types import FRAMES
from .code_name import Name as Name
from .code_name import NamedBy
from .code_tables import CodeTables
from .neighbours import RETURN_LABEL, Neighbours, symbol_beside
from .procedures import PROCEDURES, TOP_LEVEL, Procedures
from .provenance import source_span
from .recorded_names import EXCEPTION_METHODS, RecordedNames
from .recorded_names import name_of_symbol as name_of_symbol
from .zencoding import parse_internal_symbol, parse_symbol

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..discovery.runtime import Runtime
    from ..ipe import IpeIndex
    from .info_tables import InfoTable, InfoTables
    from .provenance import Provenance

_MAX_PARTS = 64  # the closures and return points of a binding that are asked for its name
_MAX_CALLERS = 16
_MAX_WRAPPER_DISTANCE = 3  # in symbols
_EXPORTED_FOR = re.compile(r"([a-z][\w']*?)(?:_(?:go|ww))?\d*_info")


class Names:
    def __init__(self, runtime: Runtime, tables: InfoTables, ipe: IpeIndex) -> None:
        self._runtime = runtime
        self._images = runtime.images
        self._tables = tables
        self._ipe = ipe
        code = CodeTables(runtime, tables)
        self._neighbours = Neighbours(runtime, tables, code, ipe)
        self.procedures = Procedures(runtime, tables, code)
        self.is_haskell_code = self.procedures.is_haskell_code
        self.table_before = self.procedures.table_before
        self._names: dict[int, Name] = {}
        self.of_code = lru_cache(1 << 16)(self._of_code)
        self._recorded = RecordedNames(self._images, tables, ipe, self.procedures, self._neighbours)

    def of_table(self, table: InfoTable) -> Name:
        if table.address not in self._names:
            self._names[table.address] = self._name_table(table)
        return self._names[table.address]

    def _of_code(self, pc: int) -> Name:
        """The function that an instruction belongs to, be it Haskell or C."""
        name, is_haskell = self._recorded.by_symbol(pc), self.is_haskell_code(pc)
        table = is_haskell and (self.table_before(pc) or self.procedures.entered_slowly(pc))
        if table and self.of_table(table).source is not NamedBy.RUNTIME:
            name = self._after(table, pc)
        elif name is None and is_haskell and (near := self._by_neighbours(pc)).source:
            name = near
        elif name is None:
            image = self._images.at(pc)
            place = f"{os.path.basename(image.path)}+{pc - image.start:#x}" if image else None
            name = Name(place, source=NamedBy.C if image and not is_haskell else None)
        is_recorded = table and pc == table.address and name.source is NamedBy.IPE and name.location
        line = None if is_recorded else self._line(pc)
        # Code that GHC made up has no line of its own, and DWARF gives it that of the code before it.
        owner = self._of_procedure(table) if line and table and table.type in FRAMES else None
        if line and (
            not name.location
            or name.source is not NamedBy.IPE
            or _is_within(line, name)
            or (owner and _is_within(line, owner))
        ):
            return name._replace(location=line, approximate=False)
        return name

    def _after(self, table: InfoTable, pc: int) -> Name:
        """Nothing records a span for the code between return points, which need not be in source order."""
        runtime, name = self._runtime, self.of_table(table)
        if table.type not in FRAMES or pc == table.address or not name.location:
            return name
        owner = self._of_procedure(table)
        # Past a jump, the code may belong to any branch of the function.
        jumps = code_in(runtime.memory).may_jump(range(table.address, pc))
        if owner and owner.location and (jumps or owner.location == name.location):
            return owner
        return name._replace(approximate=True)

    def _name_table(self, table: InfoTable) -> Name:
        entry, code = self._ipe.lookup(table.address), self._tables.entry_code(table.address)
        labelled, exported = (
            self._recorded.by_label(entry),
            self._recorded.by_symbol(table.address) or self._recorded.by_symbol(code),
        )
        if exported and exported.source in (NamedBy.RUNTIME, NamedBy.C):
            name: Name | None = exported
        elif table.type in FRAMES:
            name = self._return_point(table, labelled) or exported
        elif table.type in PROCEDURES:
            name = self._procedure(table, labelled, exported)
        else:
            name = labelled or exported or self._recorded.by_description(table)
        if entry:
            name = name or Name(module=entry.module, source=NamedBy.IPE, unit=self._recorded.unit(entry))
            name = name._replace(type=entry.type or None, symbol=name.symbol or entry.table_name)
        name = name or self._by_neighbours(code)
        line = None if name.location and labelled else self._line(code)
        # Without provenance, a return point has only the line of its procedure so far.
        if line and (not entry or not name.location or _is_within(line, name)):
            return name._replace(location=line, approximate=False)
        return name

    def _return_point(self, frame: InfoTable, labelled: Name | None) -> Name | None:
        """Its label is that of the last expression before the call, which may have been inlined."""
        owner = self._of_procedure(frame)
        if labelled is None or owner is None or not owner.name:
            return labelled or owner
        if labelled.qualified == owner.qualified:
            return labelled
        if self._recorded.is_declaration(labelled):
            return owner._replace(inlined=_inlined(labelled))
        procedure = self.procedures.around(frame.address)
        # A closure may have been inlined too, into the very function that the label names.
        top_level = procedure and self.procedures.top_level(procedure)
        outer = self.of_table(top_level) if top_level else owner
        if not outer.name or outer.inferred or labelled.qualified == outer.qualified:
            return labelled
        inlined = labelled.title(0).removeprefix(f"{outer.module}.")
        if labelled.module is None and owner.location:  # a library's source, which is not at hand
            return owner._replace(inlined=inlined)
        return outer._replace(
            location=labelled.location, approximate=False, type=None, local=None, inlined=inlined
        )

    def _of_procedure(self, frame: InfoTable) -> Name | None:
        """Of the function or thunk that a return point is part of."""
        code = self._tables.entry_code(frame.address)
        image, label = self._images.at(code), self._images.symbol_at(code)
        if image and label and RETURN_LABEL.fullmatch(label.name):
            symbol = symbol_beside(image, code, -1, RETURN_LABEL)
            return name_of_symbol(symbol) if symbol and parse_symbol(symbol.name) else None
        procedure = self.procedures.around(frame.address - 1)
        if procedure is None or not self._same_module(frame, procedure):
            return None
        name = self.of_table(procedure)
        # The runtime has procedures with no table, so only a symbol can name its code.
        unsure = name.source in (NamedBy.RUNTIME, NamedBy.NEIGHBOURS, None)
        return None if unsure else name._replace(type=None)

    def _same_module(self, first: InfoTable, second: InfoTable) -> bool:
        ours, theirs = self._ipe.lookup(first.address), self._ipe.lookup(second.address)
        return not ours or not theirs or ours.module == theirs.module

    def _procedure(self, table: InfoTable, labelled: Name | None, exported: Name | None) -> Name | None:
        if labelled and self._recorded.is_written_here(table, labelled):
            return labelled
        entry = self._ipe.lookup(table.address)
        own = exported or self._recorded.by_local_name(table, entry)
        if table.type not in TOP_LEVEL:
            top_level = self.procedures.top_level(table) if self._may_be_named(table, entry) else None
            outer = self.of_table(top_level) if top_level and self._same_module(table, top_level) else None
            if outer and outer.name and outer.source is not NamedBy.RUNTIME:
                # The optimiser's own loops are all called `go`; only provenance tells the user's from them.
                local = own.name if own and not entry else None
                return outer._replace(
                    type=None,
                    symbol=own and own.symbol,
                    local=local,
                    inlined=_inlined(labelled),
                    inferred=True,
                )
        elif entry and (inferred := self._by_parts(table) or self._by_callers(table, entry)):
            inferred = inferred._replace(symbol=own and own.symbol, inferred=True)
            if labelled and labelled.module and not self._recorded.is_declaration(labelled):
                return inferred._replace(local=labelled.name, location=labelled.location, approximate=False)
            return inferred._replace(inlined=_inlined(labelled))
        elif exported and (wrapper := self._by_wrapper(table, exported)):
            return wrapper
        if labelled:
            return labelled._replace(module=labelled.module or (entry and entry.module))
        return own

    def _may_be_named(self, table: InfoTable, entry: Provenance | None) -> bool:
        """Spares a search through the code where it could find no name, as in a stripped file."""
        image = self._images.at(table.address)
        following = image.symbols_around(table.address)[1] if image else None
        is_haskell = following and (parse_symbol(following.name) or parse_internal_symbol(following.name))
        return bool(entry or is_haskell or self._runtime.way.profiled)

    def _labels(self, tables: Iterator[InfoTable]) -> list[Name]:
        names = (
            self._recorded.by_label(self._ipe.lookup(table.address)) for table in islice(tables, _MAX_PARTS)
        )
        return [name for name in names if name and name.module and not self._recorded.is_declaration(name)]

    def _by_parts(self, top_level: InfoTable) -> Name | None:
        """A loop or an expression that GHC has floated to the top has no label, but its parts may."""
        procedures = self.procedures
        parts = self._labels(procedures.return_points(top_level))
        parts = parts or self._labels(procedures.local_closures(top_level))
        if not parts:
            return None
        commonest = Counter(part.qualified for part in parts).most_common(1)[0][0]
        part = next(part for part in parts if part.qualified == commonest)
        return part._replace(approximate=True, local=None)

    def _by_callers(self, top_level: InfoTable, entry: Provenance) -> Name | None:
        """The one binding that uses it."""
        users = list(self._users(top_level, entry.module))
        if stem := _EXPORTED_FOR.fullmatch(entry.table_name):
            # It is part of an unfolding, and named after an export. Later users have inlined the first.
            exported = (each for each in self._ipe.entries(stem[1]) if each.table_name == f"{stem[1]}_info")
            tables = (self._tables.find(each.info) for each in exported if each.module == entry.module)
            if export := self._labels(filter(None, tables)):
                users = users[:1] or export
        if len({user.qualified for user in users}) != 1:
            log.skipped(f"a name for {entry.table_name}", f"{len(users)} places with names use it")
            return None
        return users[0]._replace(approximate=True)

    def _users(self, top_level: InfoTable, module: str) -> Iterator[Name]:
        """In the order of the code: those that use it directly, or through others that have no label."""
        procedures, unnamed, last = self.procedures, [top_level], self._ipe.last_of_module(top_level.address)
        for callee in islice(unnamed, _MAX_CALLERS):
            for caller in dict.fromkeys(map(procedures.around, sorted(procedures.references(callee, last)))):
                entry = caller and self._ipe.lookup(caller.address)
                outer = caller and (procedures.top_level(caller) or caller)
                if not caller or not outer or outer in unnamed or not entry or entry.module != module:
                    continue
                if user := self._own_label(caller) or self._own_label(outer) or self._by_parts(outer):
                    yield user
                else:
                    unnamed.append(outer)

    def _own_label(self, table: InfoTable) -> Name | None:
        labelled = self._recorded.by_label(self._ipe.lookup(table.address))
        return labelled if labelled and self._recorded.is_written_here(table, labelled) else None

    def _by_wrapper(self, table: InfoTable, exported: Name) -> Name | None:
        """An IO action `f` is often a mere jump to `f1`. Only that tells `f1` from a name of the user's."""
        image, after = self._images.at(table.address), table.address
        wanted = re.sub(r"\d+_info$", "_info", exported.symbol or "")
        for _ in range(_MAX_WRAPPER_DISTANCE if image and wanted != exported.symbol else 0):
            wrapper = image.symbols_around(after)[1] if image else None
            if wrapper is None:
                break
            if (
                wrapper.name == wanted
                and code_in(self._runtime.memory).jump_at(wrapper.address) == table.address
            ):
                return name_of_symbol(wrapper)._replace(symbol=exported.symbol)
            after = wrapper.address
        return None

    def _by_neighbours(self, address: int) -> Name:
        origin, image = self._neighbours.origin(address), self._images.at(address)
        if origin.unit:
            return Name(module=origin.module, unit=origin.unit, source=NamedBy.NEIGHBOURS)
        return Name(
            library=os.path.basename(image.path) if image and image is not self._images.all[0] else None
        )

    def _line(self, address: int) -> str | None:
        line = self._runtime.backend.source_line(address)
        return f"{line.file}:{line.line}" if line else None


def _inlined(labelled: Name | None) -> str | None:
    return labelled.name if labelled and labelled.name not in EXCEPTION_METHODS else None


def _is_within(line: str, name: Name) -> bool:
    """Whether a line from DWARF says more exactly what a span says."""
    exact, span = source_span(line), source_span(name.location)
    if exact is None or span is None or exact.file != os.path.basename(span.file):
        return False
    return not name.approximate and span.line <= exact.line <= span.last_line
