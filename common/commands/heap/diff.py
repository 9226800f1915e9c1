"""`ghc heap diff`"""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from ...errors import InspectError
from ...heap.census import census
from ...render.text import table
from .shared import limits_json, limits_text, named, rest_text, size

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...program import Program
    from ...render.text import Line, Report
    from ..session import Session

_SIDES = ("before", "after")


def run(session: Session, options: Namespace) -> Report:
    later = session.program
    earlier = session.open_core(options.earlier)
    if earlier.runtime.machine != later.runtime.machine:
        raise InspectError(
            f"{options.earlier} is from another kind of machine; give a core of the same program"
        )
    sides = [{row[:2]: row[2:4] for row in census(program, options.by)} for program in (earlier, later)]
    rows = []
    for key in {**sides[0], **sides[1]}:
        before, after = (side.get(key, (0, 0)) for side in sides)
        if before != after:
            rows.append({"name": key[0], "location": key[1], **_change(before, after)})
    rows.sort(key=lambda row: -abs(row["bytes"]))
    shown = sorted(rows[: options.limit or None], key=lambda row: -row["bytes"])
    limits = [limits_json(program) for program in (earlier, later)]
    sums = (tuple(sum(both[n] for both in side.values()) for n in (0, 1)) for side in sides)
    return {
        "by": options.by,
        "total": _change(*sums),
        "row_count": len(rows),
        "rows": shown,
        "skipped": limits[0]["skipped"] + limits[1]["skipped"],
        "caveats": [
            *_other_build(earlier, later),
            *(f"in the earlier core, {caveat}" for caveat in (*earlier.caveats(), *limits[0]["caveats"])),
            *limits[1]["caveats"],
        ],
    }


def _other_build(earlier: Program, later: Program) -> list[str]:
    """Comparing a build with its fix is useful, but names and lines may no longer mean the same."""
    before, after = (program.runtime.images.all[0] for program in (earlier, later))
    if [s.end - s.start for s in before.segments] == [s.end - s.start for s in after.segments]:
        return []
    return [f"the earlier core is of another program or build, {os.path.basename(before.path)}"]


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
