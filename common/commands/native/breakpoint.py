"""`ghc break`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...debugger.break_sites import break_sites
from ...query import source_line

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...render.text import Line, Report, Span
    from .session import DebuggerSession


def run(session: DebuggerSession, options: Namespace) -> Report:
    program = session.program
    sites = break_sites(program, options.location)
    line, caveats = source_line(options.location), []
    if line and not any(f":{line.line}:" in (site.location or "") for site in sites):
        caveats.append(f"no code starts on line {line.line}, so this is the code around it")
    return {
        "caveats": caveats,
        "breakpoints": [
            {
                "number": session.set_breakpoint(site.address),
                "address": hex(site.address),
                "description": site.description,
                "location": site.location,
            }
            for site in sites
        ],
    }


def text(report: Report, options: Namespace) -> Iterator[Line]:
    for point in report["breakpoints"]:
        line: list[Span] = [f"Breakpoint {point['number']} at ", (point["address"], "address"), ": "]
        line.append((point["description"], "name"))
        yield [*line, ", ", (point["location"], "location")] if point["location"] else line
