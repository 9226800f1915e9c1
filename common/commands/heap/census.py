"""`ghc heap census`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...heap.account import account_for_memory, bytes_outside
from ...heap.census import census
from ...render.text import percent, plural, size, table
from ...rts.blocks import Blocks
from .shared import account_json, account_text, limits_json, limits_text, named, rest_text

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...render.text import Line, Report
    from ..session import Session

_WORTH_ACCOUNTING = 20_000_000
_SMALL_PART = 0.25


def run(session: Session, options: Namespace) -> Report:
    program, by, limit = session.program, options.by, options.limit
    rows, groups = census(program, by), program.shared(Blocks).megablock_groups
    whole = sum(end - start for start, end in groups) + program.shared(bytes_outside)
    is_small_part = whole >= _WORTH_ACCOUNTING and sum(row.bytes for row in rows) < _SMALL_PART * whole
    return {
        "by": by,
        "has_sites": len(program.ipe) > 0,
        "total_count": sum(row.objects for row in rows),
        "total_bytes": sum(row.bytes for row in rows),
        "row_count": len(rows),
        "rows": [
            {"name": row.name, "location": row.location, "count": row.objects, "bytes": row.bytes}
            for row in rows[: limit or None]
        ],
        "memory": account_json(account_for_memory(program)) if is_small_part else None,
        **limits_json(program),
    }


def text(report: Report, options: Namespace) -> Iterator[Line]:
    total = report["total_bytes"]
    yield f"{plural(report['total_count'], 'live object')}, {size(total)}"
    if report["memory"]:
        yield from account_text(report["memory"])
    rows: list[list[Line]] = [
        [size(row["bytes"]), percent(row["bytes"], total), f"{row['count']:,}", named(row)]
        for row in report["rows"]
    ]
    yield from table(["size", "share", "objects", report["by"]], rows, right=range(3))
    yield from rest_text(len(rows), report["row_count"], "row")
    if report["by"] == "site" and not report["has_sites"]:
        yield [("For locations, build with -finfo-table-map -fdistinct-constructor-tables.", "note")]
    if report["by"] == "constructor" and report["has_sites"]:
        yield [("--by site shows the lines that allocated them.", "note")]
    yield from limits_text(report)
