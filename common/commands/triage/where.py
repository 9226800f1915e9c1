"""`ghc where`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...triage.objects import allocated_under
from ...triage.places import locate
from ...triage.process import Process

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ..session import Session
    from ..text import Line, Report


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
