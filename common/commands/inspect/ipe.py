"""`ghc ipe`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...errors import InspectError
from ...query import is_surely_address
from ...render.text import columns, marked, properties
from .info import table_for

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...binary.info_tables import InfoTables
    from ...binary.provenance import Provenance
    from ...program import Program
    from ...render.text import Line, Report
    from ..session import Session

_KEYS = ("table_name", "type", "label", "unit", "module", "file", "span")


def run(session: Session, options: Namespace) -> Report:
    program = session.program
    if program.runtime.version < (9, 2, 0):
        raise InspectError(
            "GHC records provenance from 9.2 on, and this program is older; `ghc info` shows symbols"
        )
    if not len(program.ipe):
        raise InspectError("this program has no provenance; build it with -finfo-table-map")
    query = options.query
    entries = [] if is_surely_address(query) else program.ipe.search(query)
    entries = entries or [_by_address(program, query)]
    return {
        "total": len(entries),
        "entries": [_entry_json(program.tables, entry) for entry in entries[: options.limit or None]],
    }


def _by_address(program: Program, query: str) -> Provenance:
    try:
        address = program.address(query)
    except InspectError:
        if is_surely_address(query):
            raise
        raise InspectError(
            f"no provenance matches {query}; try a module, a binding or File.hs:LINE"
        ) from None
    in_code = program.names.is_haskell_code(address) and program.names.table_before(address)
    table = (
        program.tables.find(address)
        or in_code
        or program.closures.caf_code(address)
        or table_for(program, address)
    )
    entry = program.ipe.lookup(table.address)
    if entry is None:
        title = program.names.of_table(table).title(table.address)
        raise InspectError(
            f"{title} ({table.type.name}) has no provenance: it was built without -finfo-table-map"
        )
    return entry


def _entry_json(tables: InfoTables, entry: Provenance) -> Report:
    table = tables.find(entry.info)
    return {
        **{key: getattr(entry, key) for key in _KEYS},
        "info": hex(entry.info),
        # The entry has a type too, but records every return frame as STACK.
        "closure_type": table.type.name if table else None,
        "location": entry.location,
    }


def text(report: Report, options: Namespace) -> Iterator[Line]:
    entries = report["entries"]
    yield from properties(_properties(entries[0])) if report["total"] == 1 else columns([*map(_row, entries)])
    if report["total"] > len(entries):
        yield [(f"... {report['total'] - len(entries):,} more; --limit 0 shows all", "note")]


def _properties(entry: Report) -> list[tuple[str, Line]]:
    return [
        ("info table", [(entry["info"], "address"), f" {entry['table_name']}, {entry['closure_type']}"]),
        ("binding", marked(entry["label"], "name")),
        ("type", marked(entry["type"], "type")),
        ("module", entry["module"]),
        ("unit", entry["unit"]),
        ("location", marked(entry["location"], "location") or "not recorded"),
    ]


def _row(entry: Report) -> list[Line]:
    return [
        marked(entry["info"], "address"),
        entry["closure_type"] or "",
        marked(entry["label"] or entry["table_name"], "name"),
        marked(entry["location"] or entry["module"], "location"),
        marked(entry["type"] and f":: {entry['type']}", "type"),
    ]
