"""`ghc ccs`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...diagnose.objects import describe
from ...errors import DamageError, InspectError
from ...render.text import columns
from ...rts.cost_centres import ccs_of_closure, ccs_of_thread, cost_centres

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...render.text import Line, Report
    from ..session import Session


def run(session: Session, options: Namespace) -> Report:
    program = session.program
    if not program.runtime.way.profiled:
        raise InspectError(
            "this program has no cost centres; build it with -prof -fprof-late, or use `ghc stack`"
        )
    if not options.address:
        thread = program.threads.current()
        ccs, owner = ccs_of_thread(program, thread), f"thread {thread.id}"
    elif closure := program.closures.find(address := program.address(options.address)):
        ccs, owner = ccs_of_closure(program, closure.address), describe(program, closure)
    else:
        ccs, owner = address, ""
    try:
        centres = cost_centres(program, ccs)
    except DamageError as error:
        if owner:
            raise
        raise InspectError(f"{ccs:#x} is neither a closure nor a cost-centre stack") from error
    return {
        "address": hex(ccs),
        "of": owner or None,
        "cost_centres": [centre._asdict() for centre in centres],
    }


def text(report: Report, options: Namespace) -> Iterator[Line]:
    yield [
        "Cost-centre stack ",
        (report["address"], "address"),
        f", of {report['of']}" if report["of"] else "",
    ]
    yield from columns(
        [
            [
                f"#{index}",
                [(f"{centre['module']}.{centre['label']}", "name")],
                [(centre["location"] or "", "location")],
            ]
            for index, centre in enumerate(report["cost_centres"])
        ]
    )
