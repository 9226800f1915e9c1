"""`ghc info`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...binary.closure_types import CONSTRUCTORS, FRAMES, FUNCTIONS, SIZED_BY_CONTENTS, ClosureType
from ...errors import DamageError, InspectError, UnreadableError
from ...render.text import indented, marked, plural, properties
from ..backtraces import name_json, qualified

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...binary.info_tables import Bitmap, InfoTable
    from ...program import Program
    from ...render.text import Line, Report
    from ..session import Session


def table_for(program: Program, address: int) -> InfoTable:
    """The table that an address is, or that the closure or frame at the address has."""
    if table := program.tables.find(address):
        return table
    try:
        return program.closures.value_at(address).table
    except UnreadableError:
        raise
    except DamageError:
        if address and (table := program.tables.find(program.memory.word(address))):
            return table
        raise InspectError(f"{address:#x} is neither an info pointer nor a closure that has one") from None


def _letters(bitmap: Bitmap) -> str:
    return "".join("P" if bitmap.is_pointer(index) else "N" for index in range(bitmap.size))


def run(session: Session, options: Namespace) -> Report:
    program = session.program
    tables = program.tables
    table = table_for(program, program.address(options.address))
    report = {
        "info": hex(table.address),
        "closure_type": table.type.name,
        **name_json(program.names.of_table(table)),
    }
    if table.type in FRAMES:
        if table.type not in SIZED_BY_CONTENTS:
            report["frame_words"] = _letters(tables.frame_bitmap(table))
    elif table.type == ClosureType.THUNK_SELECTOR:
        report["selects"] = table.layout
    else:
        report.update(pointers=table.pointers, non_pointers=table.non_pointers)
    if table.type in CONSTRUCTORS:
        constructor = tables.constructor(table)
        report.update(constructor=constructor.qualified, unit=constructor.unit, tag=table.srt_or_tag)
    if table.type in FUNCTIONS:
        report.update(arity=tables.arity(table), argument_words=_letters(tables.argument_bitmap(table)))
    srt = tables.srt(table)
    return {**report, "srt": hex(srt) if srt else None}


def text(report: Report, options: Namespace) -> Iterator[Line]:
    def words(key: str) -> str | None:
        return (f"{report[key]} (P is a pointer)" if report[key] else "none") if key in report else None

    rows: list[tuple[str, Line | None]] = []
    if "constructor" in report:
        rows.append(("constructor", f"{report['constructor']}, tag {report['tag']}"))
    rows += [
        ("name", marked(qualified(report), "name")),
        ("type", report["type"]),
        ("location", marked(report["location"], "location")),
        ("symbol", report["symbol"]),
    ]
    if "pointers" in report:
        counts = plural(report["pointers"], "pointer"), plural(report["non_pointers"], "raw word")
        rows.append(("payload", ", ".join(counts)))
    rows += [
        ("frame", words("frame_words")),
        ("selects", f"field {report['selects']}" if "selects" in report else None),
        ("arity", str(report.get("arity", ""))),
        ("arguments", words("argument_words")),
        ("SRT", report["srt"]),
    ]
    yield [("Info table ", "heading"), (report["info"], "address"), f", {report['closure_type']}"]
    yield from indented(properties(rows))
