"""`ghc heap leaks`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...heap.build import graph_of
from ...heap.leaks.ranking import LEAST_BYTES, LEAST_SHARE, find_leaks
from ...heap.leaks.suspects import Leak
from ...render.text import indented, plural, properties, size
from .leak_words import cure, description
from .paths import SHOW_ALL, holder_spans, route_spans, shortest_path_json
from .shared import account_json, account_text, earlier_program, limits_json, limits_text, named, rest_text

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...heap.leaks.suspects import Suspect
    from ...privacy import Privacy
    from ...program import Program
    from ...render.text import Line, Report, Span
    from ..session import Session

_SHOWN_CONTENTS = 3
_IN_FULL = 2  # With more suspects than this, a list of them comes first.


def run(session: Session, options: Namespace) -> Report:
    earlier = earlier_program(session, options.earlier) if options.earlier else None
    return leaks_json(session.program, earlier, options.limit)


def leaks_json(
    program: Program, earlier: Program | None = None, limit: int = 0, privacy: Privacy = SHOW_ALL
) -> Report:
    leaks = find_leaks(program, earlier)
    return {
        "memory": account_json(leaks.account),
        "earlier_memory": leaks.earlier_account and account_json(leaks.earlier_account),
        "has_sites": len(program.ipe) > 0,
        "suspect_count": len(leaks.suspects),
        "suspects": [_suspect_json(program, each, privacy) for each in leaks.suspects[: limit or None]],
        "steady": [_suspect_json(program, each, privacy) for each in leaks.steady[: limit or None]],
        **limits_json(program, earlier),
    }


def _suspect_json(program: Program, suspect: Suspect, privacy: Privacy) -> Report:
    graph = graph_of(program)
    contents: dict[str, Report] = {}
    for label, count, held in suspect.contents:
        row = contents.setdefault(label.name, {"name": label.name, "count": 0, "bytes": 0})
        row.update(count=row["count"] + count, bytes=row["bytes"] + held)
    path, other = (
        shortest_path_json(program, node, privacy) if node else None
        for node in (suspect.node, suspect.other_holder)
    )
    return {
        "kind": suspect.kind,
        "bytes": suspect.bytes,
        "growth_bytes": None if suspect.before is None else suspect.bytes - suspect.before,
        "count": suspect.entries,
        "description": description(suspect),
        "address": hex(graph.address(suspect.node)) if suspect.node else None,
        "contents": sorted(contents.values(), key=lambda row: -row["bytes"])[:_SHOWN_CONTENTS],
        "sites": [{"name": each.name, "location": each.location} for each in suspect.sites],
        "code": suspect.code and {"name": suspect.code.name, "location": suspect.code.location},
        "path": path,
        "other_path": other,
        "cure": cure(suspect),
    }


def headline(number: int, suspect: Report) -> Line:
    growth = suspect["growth_bytes"]
    amount = size(suspect["bytes"]) if growth is None else f"+{size(growth)}, to {size(suspect['bytes'])}"
    return [f"{number}. ", (f"{amount}: {suspect['description']}", "problem")]


def details(suspect: Report) -> Iterator[Line]:
    path, other = suspect["path"], suspect["other_path"]
    contents: list[Span] = []
    for row in suspect["contents"]:
        contents += [
            ", " * bool(contents),
            f"{row['count']:,} ",
            (row["name"], "name"),
            f" ({size(row['bytes'])})",
        ]
    sites = [span for site in suspect["sites"] for span in ("; ", *named(site))][1:]
    is_thread = (
        path and path["root"]["kind"] == "thread" and suspect["kind"] in (Leak.THREADS, Leak.DEEP_STACK)
    )
    yield from properties(
        [
            ("Of", contents),
            ("Made at", sites),
            ("Such as" if suspect["kind"] == Leak.THREADS else "Held by", path and holder_spans(path)),
            ("In", suspect["code"] and named(suspect["code"])),
            ("Path", None if is_thread else path and route_spans(path)),
            ("Also in", other and [*route_spans(other), ", from ", *holder_spans(other)]),
            ("Cure", [(suspect["cure"], "advice")]),
        ]
    )


def text(report: Report, options: Namespace) -> Iterator[Line]:
    suspects, earlier = report["suspects"], report["earlier_memory"]
    yield from account_text(report["memory"])
    if earlier:
        yield f"The earlier core has {size(earlier['total_bytes'])}, with {size(earlier['live_bytes'])} live."
    if not suspects:
        least = size(int(max(LEAST_BYTES, LEAST_SHARE * report["memory"]["live_bytes"])))
        yield "No suspects: " + (
            "nothing has grown much." if earlier else f"nothing piles up much beyond {least}."
        )
    if len(suspects) > _IN_FULL:
        yield f"{plural(report['suspect_count'], 'suspect')}:"
        yield from indented(headline(*each) for each in enumerate(suspects, 1))
    for number, suspect in enumerate(suspects, 1):
        yield ""
        yield headline(number, suspect)
        yield from indented(details(suspect), 3)
    yield from rest_text(len(suspects), report["suspect_count"], "suspect")
    for suspect in report["steady"]:
        yield [(f"Not growing: {size(suspect['bytes'])}, {suspect['description']}.", "note")]
    if suspects and not earlier:
        yield [("Large is not always leaking: given an earlier core, this ranks by growth.", "note")]
    if any(each["path"] for each in suspects) and not report["has_sites"]:
        yield [("For source lines, build with -finfo-table-map -fdistinct-constructor-tables.", "note")]
    yield from limits_text(report)
