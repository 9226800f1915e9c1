"""The module or package of code that has no name, from what the linker put on either side of it."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING, NamedTuple

from .closure_types import CONSTRUCTORS
from .zencoding import parse_internal_symbol, parse_symbol

if TYPE_CHECKING:
    from ..discovery.reader import Reader
    from ..ipe import IpeIndex
    from ..target.image import Image, Symbol
    from .code_tables import CodeTables
    from .info_tables import InfoTables

_REACH = 4 << 20
_MAX_LABELS = 256
# LLVM leaves symbols for code that has nothing but a unique for a name.
RETURN_LABEL = re.compile(
    r"(?:_blk_c\w+|(?:block_)?c(?=[a-z]*[0-9A-Z])[0-9A-Za-z]{2,6}_(?:info|ret))(?:\$def)?"
)
LABEL = re.compile(
    RETURN_LABEL.pattern + r"|[rsu](?=[a-z]*[0-9A-Z])[0-9A-Za-z]{2,6}_(?:info|entry|slow)(?:\$def)?"
)
_LIBRARY = r"libHS(.+)-ghc\d+\.\d+\.\d+"


class Origin(NamedTuple):
    unit: str | None = None
    module: str | None = None


def _shared(first: Origin, second: Origin) -> Origin:
    if first.unit != second.unit:
        return Origin()
    return first if first == second else Origin(first.unit)


def symbol_beside(image: Image, address: int, step: int, skipping: re.Pattern[str]) -> Symbol | None:
    """The first symbol before (step -1) or after (step 1) an address whose name does not fit a pattern."""
    for _ in range(_MAX_LABELS):
        symbol = image.symbols_around(address)[step > 0]
        if symbol is None or not skipping.fullmatch(symbol.name):
            return symbol
        address = symbol.address - (step < 0)
    return None


def _origins_beside(image: Image, address: int) -> list[Origin]:
    sides = filter(None, (symbol_beside(image, address, step, LABEL) for step in (-1, 1)))
    symbols = (parse_symbol(symbol.name) or parse_internal_symbol(symbol.name) for symbol in sides)
    return [Origin(symbol.unit or "main", symbol.module) for symbol in symbols if symbol]


class Neighbours:
    """Linkers keep a module's code together, and a package's modules."""

    def __init__(self, runtime: Reader, tables: InfoTables, code: CodeTables, ipe: IpeIndex) -> None:
        self._runtime = runtime
        self._tables = tables
        self._code = code
        self._ipe = ipe
        self._stretches: dict[range, Origin] = {}

    def origin(self, address: int) -> Origin:
        image = self._runtime.images.at(address)
        if image is None:
            return Origin()
        origins = _origins_beside(image, address)
        origin = _shared(*origins) if len(origins) == 2 else Origin()
        if not origin.unit and (library := re.match(_LIBRARY, os.path.basename(image.path))):
            return Origin(library[1])
        return origin if origin.unit else self._between_constructors(address)

    def unit_of(self, module: str, address: int) -> str | None:
        """From a symbol beside some code of that module."""
        image = self._runtime.images.at(address)
        origins = _origins_beside(image, address) if image else ()
        return next((origin.unit for origin in origins if origin.module == module), None)

    def _between_constructors(self, address: int) -> Origin:
        """A constructor's table names its module even in a stripped file."""
        for stretch, origin in self._stretches.items():
            if address in stretch:
                return origin
        segment = self._runtime.images.segment_at(address)
        if segment is None:
            return Origin()
        low, high = max(segment.start, address - _REACH), min(segment.end - 1, address + _REACH)
        before = next(self._code.between(low, address, CONSTRUCTORS, backwards=True), None)
        after = next(self._code.between(address + 1, high, CONSTRUCTORS), None)
        # -fdistinct-constructor-tables copies tables into the modules that use them.
        if not before or not after or self._ipe.lookup(before.address) or self._ipe.lookup(after.address):
            origin = Origin()
        else:
            first, second = map(self._tables.constructor, (before, after))
            origin = _shared(
                Origin(first.unit or None, first.module or None),
                Origin(second.unit or None, second.module or None),
            )
        if before and after:
            self._stretches[range(before.address, after.address)] = origin
        return origin
