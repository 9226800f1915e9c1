"""`ghc address`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...errors import InspectError
from .symbol import symbol_json

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...render.text import Line, Report
    from ..session import Session


def run(session: Session, options: Namespace) -> Report:
    program = session.program
    address, images = program.address(options.address), program.runtime.images
    image, symbol = images.at(address), images.symbol_at(address)
    if image is None:
        raise InspectError(f"{address:#x} is in no loaded file; `ghc where {address:#x}` says what it is")
    return {
        "address": hex(address),
        "file": image.path,
        "symbol": symbol_json(image, symbol) if symbol else None,
        "offset": address - (symbol.address if symbol else image.start),
    }


def text(report: Report, options: Namespace) -> Iterator[Line]:
    symbol, offset = report["symbol"], report["offset"]
    address, file = (report["address"], "address"), (report["file"], "location")
    if symbol is None:
        yield [address, " is in ", file, ", where no symbol covers it"]
        return
    haskell = f" ({symbol['haskell']})" if symbol["haskell"] else ""
    yield [address, " is ", (symbol["name"], "name"), f"{f'+{offset}' if offset else ''}{haskell} in ", file]
