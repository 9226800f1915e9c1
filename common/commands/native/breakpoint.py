"""`ghc break`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...native.break_sites import break_sites

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ..text import Line, Report
    from .session import DebuggerSession


def run(session: DebuggerSession, options: Namespace) -> Report:
    program = session.program
    return {
        "breakpoints": [
            {
                "number": session.set_breakpoint(site.address),
                "address": hex(site.address),
                "description": site.description,
                "location": site.location,
            }
            for site in break_sites(program, options.location)
        ]
    }


def text(report: Report, options: Namespace) -> Iterator[Line]:
    for point in report["breakpoints"]:
        place = point["location"]
        yield [
            f"Breakpoint {point['number']} at ",
            (point["address"], "address"),
            ": ",
            (point["description"], "name"),
            ", " if place else "",
            (place or "", "location"),
        ]
