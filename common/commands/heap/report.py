"""`ghc heap report`"""

from __future__ import annotations

import os
import time
from typing import TYPE_CHECKING

import numpy as np

from ...heap.fragmentation import Category, Fragmentation
from ...heap.space import Space
from ...layouts import format_version
from ...privacy import Privacy
from ...render.pages import html_page
from ...render.text import plural, size
from ...target.core_backend import CoreBackend
from ...target.debugger_backend import DebuggerBackend
from ..outputs import write_output
from .duplicates import duplicates_json
from .fragmentation import USES, fragmentation_json
from .report_parts import Boxes, censuses_json, suspects_json
from .shared import limits_json, limits_text

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...program import Program
    from ...render.text import Line, Report
    from ..session import Session

_TABLE_ROWS = 50
_MAP_ROWS = 400


def run(session: Session, options: Namespace) -> Report:
    program, privacy = session.program, Privacy(options.values)
    limits, boxes = limits_json(program), Boxes(program, privacy)
    damage = [f"{plural(limits['skipped'], 'damaged pointer')} could not be followed"] * bool(
        limits["skipped"]
    )
    data: Report = {
        "when": _when(program),
        "ghc": format_version(program.runtime.version),
        "notes": [*damage, *limits["caveats"], *program.caveats()],
        **suspects_json(program, privacy, boxes),
        "boxes": boxes.json,
        "first_box": boxes.heaviest_end(),
        **censuses_json(program, privacy),
        # One row more than is shown tells that a table is cut.
        "fragmentation": fragmentation_json(program, _TABLE_ROWS + 1),
        "duplicates": duplicates_json(program, _TABLE_ROWS + 1, values=options.values)["rows"],
        "table_rows": _TABLE_ROWS,
        "map": _map_json(program),
    }
    title = f"Heap of {os.path.basename(program.runtime.images.all[0].path)}"
    scripts = ("table.js", "block_map.js", "heap_report.js")
    write_output(options.output, html_page(title, "heap_report.html", data, *scripts))
    return {"output": options.output, "total_bytes": data["total_bytes"], **limits}


def _when(program: Program) -> str:
    core = program.backend.core if isinstance(program.backend, CoreBackend | DebuggerBackend) else None
    moment = time.strftime(
        "%Y-%m-%d %H:%M:%S %Z", time.localtime(os.path.getmtime(core.path) if core else None)
    )
    return f"Core written {moment}" if core else f"Read {moment}"


def _map_json(program: Program) -> Report:
    """A row for each megablock or, in a large heap, for an even sample of them."""
    use, space = program.shared(Fragmentation), program.shared(Space)
    uses, live = (each.reshape(-1, space.megablock_blocks) for each in (use.category, use.live_bytes))
    present = uses.sum(axis=1).nonzero()[0]
    step = max(-(-len(present) // _MAP_ROWS), 1)
    rows = [
        {
            "address": hex(space.address(row * space.megablock_words)),
            "uses": (uses[row] + ord("0")).astype(np.uint8).tobytes().decode(),
            "live": (ord("0") - (-live[row] * 10 // use.block_size)).astype(np.uint8).tobytes().decode(),
        }
        for row in present[::step].tolist()
    ]
    return {"uses": [USES.get(each, "") for each in Category], "step": step, "rows": rows}


def text(report: Report, options: Namespace) -> Iterator[Line]:
    yield f"Wrote {report['output']}: {size(report['total_bytes'])} live"
    yield from limits_text(report)
