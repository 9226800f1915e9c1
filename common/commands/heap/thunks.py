"""`ghc heap thunks`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...heap.thunks import thunk_sites
from ...render.text import plural, size, table
from .shared import limits_json, limits_text, named

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...render.text import Line, Report
    from ..session import Session


def run(session: Session, options: Namespace) -> Report:
    count, total, sites = thunk_sites(session.program, options.limit)
    return {
        "total_count": count,
        "total_bytes": total,
        "rows": [
            {
                "name": site.label.name,
                "location": site.label.location,
                "count": site.objects,
                "bytes": site.bytes,
                "longest_chain": site.chain,
                "address": hex(site.example),
            }
            for site in sites
        ],
        **limits_json(session.program),
    }


def text(report: Report, options: Namespace) -> Iterator[Line]:
    yield f"{plural(report['total_count'], 'live thunk')}, {size(report['total_bytes'])}"
    rows: list[list[Line]] = [
        [
            size(row["bytes"]),
            f"{row['count']:,}",
            f"{row['longest_chain']:,}",
            [(row["address"], "address")],
            named(row),
        ]
        for row in report["rows"]
    ]
    if rows:
        yield from table(["size", "thunks", "longest chain", "its start", "site"], rows, right=range(3))
    yield from limits_text(report)
