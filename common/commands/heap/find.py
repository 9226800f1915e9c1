"""`ghc heap find`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...errors import InspectError
from ...heap.find import find
from ...render.text import plural
from ...values.nodes import Limits, Value
from ...values.paths import NoSuchFieldError, walk
from ...values.queries import parse_path
from ...values.text import Writer
from .shared import limits_json, limits_text

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...render.text import Line, Report
    from ..session import Session

WRAP = False

_LIMITS = Limits(depth=6, elements=20, characters=1000)


def run(session: Session, options: Namespace) -> Report:
    program = session.program
    steps = parse_path(options.select).steps if options.select is not None else ()
    found = find(program, options.target, options.where)
    matches, mistakes = [], []
    for address in found.addresses[: options.limit or None].tolist():
        try:
            shown = Writer(program, _LIMITS).write(walk(program, Value(address), steps))
        except InspectError as error:
            shown = f"<{error}>"
            mistakes += [error] if isinstance(error, NoSuchFieldError) and error.has_fields else []
        matches.append({"address": hex(address), "value": shown})
    if mistakes and len(mistakes) == len(matches):
        raise mistakes[0]
    return {
        "target": options.target,
        "constructors": [each.qualified for each in found.constructors],
        "candidates": found.candidates,
        "count": len(found.addresses),
        "unevaluated": found.unevaluated,
        "matches": matches,
        **limits_json(program),
    }


def text(report: Report, options: Namespace) -> Iterator[Line]:
    count, names = report["count"], ", ".join(report["constructors"])
    total = f"{plural(report['candidates'], 'live value')} of "
    if options.where is None:
        yield [total, (names, "name")]
    else:
        yield [f"{count:,} of {total}", (names, "name"), " matches" if count == 1 else " match"]
    for match in report["matches"]:
        yield [(match["address"], "address"), "  ", match["value"]]
    if count > len(report["matches"]):
        yield [(f"... and {count - len(report['matches']):,} more; --limit 0 shows all", "note")]
    if report["unevaluated"]:
        yield [(f"{report['unevaluated']:,} more cannot be told, since a field is still a thunk.", "note")]
    yield from limits_text(report)
