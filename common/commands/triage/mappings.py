"""`ghc mappings`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...render.text import columns, indented, plural
from ...rts.linker import LinkedObject

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...render.text import Line, Report
    from ..session import Session


_SHOWN_SECTIONS = 8


def run(session: Session, options: Namespace) -> Report:
    runtime = session.program.runtime
    return {
        "runtime": {"start": hex(runtime.image.start), "end": hex(runtime.image.end)},
        "objects": [
            {
                "path": image.path,
                "address": hex(image.address),
                "status": image.status,
                "distance": image.distance_to(runtime.image),
                "sections": [
                    {"number": s.number, "start": hex(s.start), "end": hex(s.end), "kind": s.kind}
                    for s in image.sections
                ],
            }
            for image in runtime.images.all
            if isinstance(image, LinkedObject)
        ],
    }


def text(report: Report, options: Namespace) -> Iterator[Line]:
    if not report["objects"]:
        yield "The runtime's linker has loaded no objects. The debugger itself lists shared libraries."
    for image in report["objects"]:
        yield [
            (image["path"], "location"),
            f", {image['status']}, {image['distance'] / 1e6:,.0f} MB from the runtime",
        ]
        rows: list[list[Line]] = [
            [[(s["start"], "address")], plural(int(s["end"], 16) - int(s["start"], 16), "byte"), s["kind"]]
            for s in image["sections"][:_SHOWN_SECTIONS]
        ]
        yield from indented(columns(rows, right=(1,)))
        if hidden := len(image["sections"]) - len(rows):
            yield [(f"  ... {hidden:,} more; --json has all", "note")]
