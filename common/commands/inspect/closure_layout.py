"""The rest of `ghc closure`: a closure's header, its words, and any frames that it holds."""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING

from ...binary.closure_shapes import Tail
from ...binary.closure_types import ClosureType
from ...closure_decode import Field
from ...errors import InspectError
from ...render.text import columns, indented, marked, plural, properties
from ...stacks.captured import captured_frames
from ...values.constructors import is_nullary
from ...values.fields import named_fields
from ...values.nodes import Value
from ...values.tree import summary
from ..backtraces import StackView, field_json, frames_json, name_json, qualified, raw_word_note, stack_json

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...closure_decode import Closure
    from ...render.text import Line, Report, Span
    from ...rts.threads import Thread, Threads
    from ...stop import Stop
    from ...values.fields import NamedField

_FIELD_DEPTH = 2
_BYTES_PER_ROW = 16


def add_layout(report: Report, stop: Stop, closure: Closure, limit: int, options: Namespace) -> None:
    constructor, nullary = closure.constructor, is_nullary(stop, closure)
    report.update(
        closure_type=closure.type.name,
        info=hex(closure.table.address),
        constructor=constructor and constructor.qualified,
        unit=(constructor and constructor.unit) or None,
        size=closure.size - (stop.memory.word_size if nullary else 0),
        static=stop.runtime.images.at(closure.address) is not None,
        provenance=name_json(stop.names.of_table(closure.table)),
        fields=[],
    )
    try:
        if not nullary:
            _add_contents(report, stop, closure, limit, options)
    except InspectError as error:
        report["caveats"].append(str(error))


def _add_contents(report: Report, stop: Stop, closure: Closure, limit: int, options: Namespace) -> None:
    if options.raw or options.json:
        report["fields"] = [_field_json(stop, closure, field) for field in named_fields(stop, closure)]
        for item in islice(closure.items(), limit):
            report["fields"].append({**field_json(stop, item, _FIELD_DEPTH), "address": hex(item.address)})
    if closure.shape.tail is not Tail.NONE:
        report.update(length=closure.length, payload=hex(closure.tail_address))
    if closure.shape.tail is Tail.BYTES:
        report["bytes"] = stop.memory.read(closure.tail_address, min(closure.length, limit)).hex()
    view = StackView(options.elements, value_depth=_FIELD_DEPTH if options.raw else None)
    if thread := _thread_of(stop.threads, closure):
        report["stack"] = stack_json(stop, stop.backtrace(thread), view)
    elif closure.shape.tail is Tail.STACK:
        report["stack"] = frames_json(stop, stop.walker.walk(closure.address), view)
    elif closure.shape.tail is Tail.FRAMES:
        report["stack"] = frames_json(stop, captured_frames(stop, closure), view)


def _field_json(stop: Stop, closure: Closure, field: NamedField) -> Report:
    offset = field.address - closure.address
    slot = next(slot for slot in closure.shape.slots if 0 <= offset - slot.offset < slot.size)
    report = field_json(stop, Field(slot.name, field.address, field.value, field.is_pointer), _FIELD_DEPTH)
    if field.scalar:
        report["value"] = summary(stop, Value(closure.address, stored=field.scalar._replace(boxed=True)))
    kind = field.type and str(field.type)
    return {**report, "address": hex(field.address), "label": field.name, "size": field.size, "type": kind}


def _thread_of(threads: Threads, closure: Closure) -> Thread | None:
    """A TSO's thread, or the one that is running on a STACK and has left its saved pointer stale."""
    if closure.type == ClosureType.TSO:
        return threads.at(closure.address)
    running = threads.running() if closure.type == ClosureType.STACK else []
    return next((thread for thread in running if thread.stack_object == closure.address), None)


def raw_lines(report: Report) -> Iterator[Line]:
    provenance = report["provenance"]
    facts = ["static"] * report["static"] + [plural(report["size"], "byte")]
    facts += [f"pointer tag {report['tag']}"] if report["tag"] else []
    address: Span = report["address"], "address"
    yield [(report["closure_type"], "heading"), " at ", address, f", {', '.join(facts)}"]
    header: list[tuple[str, Line | None]] = [
        ("info", [(report["info"], "address"), f" {provenance['symbol'] or ''}"]),
        ("constructor", marked(report["constructor"], "name")),
        ("unit", report["unit"]),
        ("name", None if report["constructor"] else marked(qualified(provenance), "name")),
        ("type", marked(provenance["type"], "type")),
        ("location", marked(provenance["location"], "location")),
    ]
    yield from indented(properties(header))
    yield from indented(columns([_field_row(field) for field in report["fields"]]))
    data = bytes.fromhex(report.get("bytes", ""))
    for offset in range(0, len(data), _BYTES_PER_ROW):
        address = hex(int(report["payload"], 16) + offset), "address"
        yield ["  ", address, "  ", data[offset : offset + _BYTES_PER_ROW].hex(" ")]
    shown = len(data) or sum("label" not in field for field in report["fields"])
    if shown and report.get("length", 0) > shown:
        yield [(f"  ... {report['length'] - shown:,} more; -n 0 shows all", "note")]


def _field_row(field: Report) -> list[Line]:
    raw = marked(raw_word_note(field), "note")
    kind: list[Span] = [" :: ", (field["type"], "type")] if field.get("type") else []
    name: str = field.get("label") or field["name"]
    return [[(field["address"], "address")], [name, *kind], field["word"], field.get("value", raw)]
