"""`ghc block-chain`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...errors import DamageError
from ...render.text import columns, plural
from ...rts.blocks import Blocks
from .block import block_for, block_json

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...render.text import Line, Report
    from ..session import Session


def run(session: Session, options: Namespace) -> Report:
    program = session.program
    first = block_for(program, options.address)
    shown: list[Report] = []
    groups = blocks = 0
    problem = None
    try:
        for group in program.shared(Blocks).chain(first.descriptor):
            groups, blocks = groups + 1, blocks + group.blocks
            if not options.limit or groups <= options.limit:
                shown.append(block_json(program, group))
    except DamageError as error:
        problem = str(error)
    return {"groups": shown, "group_count": groups, "block_count": blocks, "problem": problem}


def text(report: Report, options: Namespace) -> Iterator[Line]:
    rows: list[list[Line]] = [
        [[(name, "heading")] for name in ("descriptor", "start", "blocks", "gen", "flags")]
    ]
    rows += [
        [
            [(group["descriptor"], "address")],
            [(group["start"], "address")],
            f"{group['blocks']:,}",
            "free" if group["generation"] is None else str(group["generation"]),
            ", ".join(group["flags"]),
        ]
        for group in report["groups"]
    ]
    yield from columns(rows, right=(2, 3))
    hidden = report["group_count"] - len(report["groups"])
    more = f"; {hidden:,} not shown, --limit 0 shows all" if hidden else ""
    yield f"{plural(report['block_count'], 'block')} in {plural(report['group_count'], 'group')}{more}."
    if report["problem"]:
        yield [("The list breaks off here", "problem"), f": {report['problem']}."]
