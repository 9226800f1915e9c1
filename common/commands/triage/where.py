"""`ghc where`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...cstack.process import Process
from ...diagnose.objects import allocated_under
from ...diagnose.places import locate

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...render.text import Line, Report
    from ..session import Session


def run(session: Session, options: Namespace) -> Report:
    program = session.program
    address = program.address(options.address)
    place = locate(Process(program.backend, program), address)
    closure = place.closure
    return {
        "address": hex(address),
        "kind": place.kind,
        "description": place.text,
        "closure": hex(closure.address) if closure else None,
        "cost_centres": allocated_under(program, closure) if closure else None,
    }


def text(report: Report, options: Namespace) -> Iterator[Line]:
    yield [(report["address"], "address"), f" is {report['description']}."]
    if report["cost_centres"]:
        yield f"Its cost-centre stack is {report['cost_centres']}."
