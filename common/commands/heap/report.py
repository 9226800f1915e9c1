"""`ghc heap report`"""

from __future__ import annotations

import json
import os
from importlib.resources import files
from typing import TYPE_CHECKING

from ...heap.build import graph_of
from ...heap.fragmentation import CATEGORIES, Fragmentation
from ...layouts import format_version
from ..outputs import write_output
from .census import census_json
from .dominators import dominators_json
from .duplicates import duplicates_json
from .fragmentation import fragmentation_json
from .shared import limits_json, limits_text, size

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...program import Program
    from ...render.text import Line, Report
    from ..session import Session

_TREE_DEPTH, _TREE_WIDTH, _LEAST_SHOWN = 24, 30, 0.001
_CENSUS_ROWS = 2000
_OTHER_ROWS = 20
_MAP_ROWS = 400


def run(session: Session, options: Namespace) -> Report:
    program = session.program
    groupings = ["constructor", "site", "type", "module", *(["cost-centre"] * program.runtime.way.profiled)]
    data: Report = {
        "program": os.path.basename(program.runtime.images.all[0].path),
        "ghc": format_version(program.runtime.version),
        "dominators": dominators_json(program, _TREE_DEPTH, _TREE_WIDTH, _LEAST_SHOWN),
        "censuses": [census_json(program, by, _CENSUS_ROWS) for by in groupings],
        "fragmentation": fragmentation_json(program, _OTHER_ROWS),
        "duplicates": duplicates_json(program, _OTHER_ROWS, values=options.values),
        "map": _map_json(program),
    }
    write_output(options.output, _page(data))
    return {
        "output": options.output,
        "total_bytes": data["dominators"]["total_bytes"],
        **limits_json(program),
    }


def _map_json(program: Program) -> Report:
    """A row for each megablock or, in a large heap, for an even sample of them."""
    use, space = program.shared(Fragmentation), graph_of(program).space
    categories, live = (each.reshape(-1, use.per_megablock) for each in (use.category, use.live_bytes))
    present = categories.sum(axis=1).nonzero()[0]
    step = -(-len(present) // _MAP_ROWS)
    rows = present[::step]
    return {
        "categories": CATEGORIES,
        "step": step,
        "addresses": [hex(address) for address in space.addresses(rows * space.megablock_words).tolist()],
        "uses": categories[rows].tolist(),
        "live_percent": (-(-live[rows] * 100 // use.block_size)).tolist(),
    }


def _page(data: Report) -> str:
    def resource(package: str, *path: str) -> str:
        return files(package).joinpath("/".join(path)).read_text(encoding="utf-8")

    here = __name__.rpartition(".")[0]
    scripts = (
        f"const heap = {json.dumps(data, separators=(',', ':'))};".replace("<", "\\u003c"),
        resource("plotly", "package_data", "plotly.min.js"),
        resource(here, "page.js"),
    )
    return resource(here, "page.html").replace(
        "<!-- scripts -->", "".join(f"<script>{s}</script>\n" for s in scripts)
    )


def text(report: Report, options: Namespace) -> Iterator[Line]:
    yield f"Wrote {report['output']}: {size(report['total_bytes'])} live"
    yield from limits_text(report)
