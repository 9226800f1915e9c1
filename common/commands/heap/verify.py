"""`ghc heap verify`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...heap.verify import verify
from ...render.text import plural
from .shared import rest_text

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...render.text import Line, Report, Span
    from ..session import Session


def run(session: Session, options: Namespace) -> Report:
    verdict = verify(session.program, options.limit)
    return {
        "objects": verdict.objects,
        "problem_count": sum(verdict.counts.values()),
        "counts": verdict.counts,
        "problems": [
            {
                **problem._asdict(),
                "holder": hex(problem.holder) if problem.holder else None,
                "pointer": hex(problem.pointer),
            }
            for problem in verdict.problems
        ],
        "collecting": verdict.collecting,
        "caveats": verdict.unchecked,
    }


def text(report: Report, options: Namespace) -> Iterator[Line]:
    found = ", ".join(f"{count:,} {kind.replace('_', ' ')}" for kind, count in report["counts"].items())
    if report["objects"] or found:
        yield f"{plural(report['objects'], 'live object')}: {found or 'no damage found'}"
    for problem in report["problems"]:
        place: list[Span] = [" at ", (problem["holder"], "address")] if problem["holder"] else []
        place += ["  ", (problem["holder_location"], "location")] if problem["holder_location"] else []
        yield [
            (problem["kind"].replace("_", " "), "problem"),
            " in ",
            (problem["holder_name"], "name"),
            *place,
        ]
        pointer: list[Span] = (
            [f"{problem['field']}: ", (problem["pointer"], "address"), " "] if problem["field"] else []
        )
        yield ["  ", *pointer, problem["message"]]
    yield from rest_text(len(report["problems"]), report["problem_count"], "problem")


def finding(report: Report) -> str | None:
    count = report["problem_count"]
    return f"the heap is damaged: {plural(count, 'problem')}" if count else None
