"""`ghc symbol`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...binary import zencoding
from ...errors import InspectError
from ...render.text import columns
from ...rts.linker import LinkedObject
from ...values.addresses import HASKELL_NAME

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...render.text import Line, Report
    from ...target.image import Image, Symbol
    from ..session import Session


def symbol_json(image: Image, symbol: Symbol) -> Report:
    haskell = zencoding.parse_symbol(symbol.name)
    return {
        "name": symbol.name,
        "haskell": f"{haskell.module}.{haskell.name}" if haskell else None,
        "address": hex(symbol.address),
        "size": symbol.size or None,
        "file": image.path,
        "runtime_linked": isinstance(image, LinkedObject),
    }


def _definitions(image: Image, name: str) -> list[Symbol]:
    haskell = HASKELL_NAME.fullmatch(name)
    if haskell is None or image.symbol_named(name):
        return list(filter(None, [image.symbol_named(name)]))
    symbols = image.symbols_containing(f"{zencoding.encode(haskell[1])}_{zencoding.encode(haskell[2])}_")
    parsed = ((symbol, zencoding.parse_symbol(symbol.name)) for symbol in symbols)
    return sorted(
        {symbol for symbol, parts in parsed if parts and (parts.module, parts.name) == haskell.groups()}
    )


def run(session: Session, options: Namespace) -> Report:
    images = session.program.runtime.images.all
    found = [symbol_json(image, symbol) for image in images for symbol in _definitions(image, options.name)]
    if not found:
        raise InspectError(
            f"no file defines a symbol {options.name}; `ghc ipe` searches by provenance instead"
        )
    return {"symbols": found}


def text(report: Report, options: Namespace) -> Iterator[Line]:
    yield from columns(
        [
            [[(s["address"], "address")], [(s["name"], "name")], [(s["file"], "location")]]
            for s in report["symbols"]
        ]
    )
