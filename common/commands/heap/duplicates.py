"""`ghc heap duplicates`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...heap.duplicates import duplicates
from ...render.text import size, table
from ...values import Limits, show
from .shared import limits_json, limits_text

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...program import Program
    from ...render.text import Line, Report
    from ..session import Session

_PREVIEW = Limits(elements=48, characters=120)


def run(session: Session, options: Namespace) -> Report:
    return duplicates_json(session.program, options.limit, values=True)


def duplicates_json(program: Program, limit: int, *, values: bool) -> Report:
    wasted, found = duplicates(program, limit)
    return {
        "wasted_bytes": wasted,
        "rows": [
            {
                "kind": each.kind,
                "length": each.length,
                "copies": each.copies,
                "wasted_bytes": each.wasted,
                "address": hex(each.example),
                "value": show(program, each.example, _PREVIEW) if values else None,
            }
            for each in found
        ],
        **limits_json(program),
    }


def text(report: Report, options: Namespace) -> Iterator[Line]:
    yield f"{size(report['wasted_bytes'])} in duplicate Strings and byte arrays"
    rows: list[list[Line]] = [
        [
            size(row["wasted_bytes"]),
            f"{row['copies']:,}",
            f"{row['length']:,}",
            [(row["address"], "address")],
            row["value"],
        ]
        for row in report["rows"]
    ]
    if rows:
        yield from table(["wasted", "copies", "length", "example", "value"], rows, right=range(3))
    yield from limits_text(report)
