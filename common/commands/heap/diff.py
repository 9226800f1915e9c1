"""`ghc heap diff`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...heap.census import census
from ...render.text import size, table
from .shared import earlier_program, limits_json, limits_text, named, rest_text

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...render.text import Line, Report
    from ..session import Session

_SIDES = ("before", "after")


def run(session: Session, options: Namespace) -> Report:
    later = session.program
    earlier = earlier_program(session, options.earlier)
    sides = [{row[:2]: row[2:4] for row in census(program, options.by)} for program in (earlier, later)]
    rows = []
    for key in {**sides[0], **sides[1]}:
        before, after = (side.get(key, (0, 0)) for side in sides)
        if before != after:
            rows.append({"name": key[0], "location": key[1], **_change(before, after)})
    rows.sort(key=lambda row: -abs(row["bytes"]))
    shown = sorted(rows[: options.limit or None], key=lambda row: -row["bytes"])
    sums = (tuple(sum(both[n] for both in side.values()) for n in (0, 1)) for side in sides)
    return {
        "by": options.by,
        "total": _change(*sums),
        "row_count": len(rows),
        "rows": shown,
        **limits_json(later, earlier),
    }


def _change(before: tuple[int, ...], after: tuple[int, ...]) -> Report:
    return {
        "count": after[0] - before[0],
        "bytes": after[1] - before[1],
        **{side: {"count": both[0], "bytes": both[1]} for side, both in zip(_SIDES, (before, after))},
    }


def _signed(count: int) -> str:
    return ("+" if count > 0 else "") + size(count)


def text(report: Report, options: Namespace) -> Iterator[Line]:
    total = report["total"]
    yield (
        f"{size(total['before']['bytes'])} live before, {size(total['after']['bytes'])} now: "
        f"{_signed(total['bytes'])}, {total['count']:+,} objects"
    )
    rows: list[list[Line]] = [
        [_signed(row["bytes"]), f"{row['count']:+,}", size(row["after"]["bytes"]), named(row)]
        for row in report["rows"]
    ]
    if rows:
        yield from table(["change", "objects", "now", report["by"]], rows, right=range(3))
    yield from rest_text(len(rows), report["row_count"], "row")
    yield from limits_text(report)
