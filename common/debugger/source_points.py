"""The instructions at which a step can end: the entries and return points that provenance gives a span."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from .. import log
from ..binary.closure_types import FUNCTIONS, THUNKS
from ..binary.code_name import Name
from ..binary.procedures import PROCEDURES, RETURN_POINTS, TOP_LEVEL
from ..binary.written_names import from_label
from ..errors import DamageError
from ..target.cpu import code_in

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..binary.info_tables import InfoTable
    from ..binary.ipe_nodes import IpeNode
    from ..loaded import Binary

_LAST_PART_BYTES = 1024
_FROM_MARGIN = re.compile(r"\d+:1-|\(\d+,1\)")


class SourcePoint(NamedTuple):
    address: int
    table: InfoTable
    binding: str  # the top-level one that its span lies in
    is_vague: bool  # a thunk with no span of its own, which has that of the whole binding


class SourcePoints:
    """Lasts as long as the binary, and reads a module when it is first asked for."""

    def __init__(self, binary: Binary) -> None:
        self._binary = binary
        self._code = code_in(binary.reader.memory)
        self._points: dict[str, list[SourcePoint]] = {}
        self._nodes: dict[str, list[IpeNode]] = {}
        self.users_modules: dict[str, None] = {}
        for node in binary.ipe.nodes:
            with log.skipping("a module's provenance", DamageError):
                first = node.entry(0)
                self._nodes.setdefault(first.module, []).append(node)
                if Name(module=first.module, unit=first.unit, location=first.module).is_users:
                    self.users_modules[first.module] = None

    def in_module(self, module: str) -> list[SourcePoint]:
        if module not in self._points:
            self._points[module] = [
                point for node in self._nodes.get(module, ()) for point in self._read(node)
            ]
        return self._points[module]

    def _read(self, node: IpeNode) -> Iterator[SourcePoint]:
        tables = self._binary.tables
        for entry in map(node.entry, range(len(node.keys))):
            table, binding = tables.find(entry.info), entry.location and from_label(entry.label)
            if not table or not binding or (table.type not in PROCEDURES and table.type not in RETURN_POINTS):
                continue
            # The span of a wrapper, a selector or a constructor's function is only its name.
            if table.type in TOP_LEVEL and table.type in FUNCTIONS and len(entry.columns) == len(entry.label):
                continue
            code = tables.entry_code(table.address)
            address = self._code.past_checks(code) if table.type in PROCEDURES else code
            is_vague = (
                table.type in THUNKS and table.type not in TOP_LEVEL and bool(_FROM_MARGIN.match(entry.span))
            )
            yield SourcePoint(address, table, binding.name, is_vague)

    def called_from(self, procedure: InfoTable) -> Iterator[int]:
        """The info pointers of the functions that a procedure jumps to by name."""
        parts = [procedure, *self._binary.names.procedures.return_points(procedure)]
        for part, following in zip(parts, [*parts[1:], None]):
            end = following.address if following else part.address + _LAST_PART_BYTES
            yield from filter(None, self._code.jumps(range(part.address, end)))
