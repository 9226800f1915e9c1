"""`ghc closure`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...show import Limits, show

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ..session import Session
    from ..text import Line, Report


def run(session: Session, options: Namespace) -> Report:
    closure = session.program.closure(options.address)
    value = show(session.program, closure.address, Limits(depth=options.depth or 4))
    return {"address": hex(closure.address), "closure_type": closure.type.name, "value": value}


def text(report: Report, options: Namespace) -> Iterator[Line]:
    yield report["value"]
