"""`ghc closure`"""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING

from ...binary.closure_shapes import Tail
from ...binary.closure_types import ClosureType
from ...closure_decode import Field
from ...errors import InspectError
from ...render.text import columns, indented, marked, plural, properties
from ...stacks.captured import captured_frames
from ...values.addresses import resolve_value
from ...values.constructors import is_nullary
from ...values.fields import named_fields
from ...values.nodes import Limits, Value
from ...values.route import follow
from ...values.text import Writer
from ...values.tree import as_json, summary
from ..backtraces import (
    StackView,
    field_json,
    frames_json,
    name_json,
    qualified,
    raw_word_note,
    stack_json,
    stack_lines,
)

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...closure_decode import Closure
    from ...program import Program
    from ...render.text import Line, Report, Span
    from ...rts.threads import Thread
    from ...values.fields import NamedField
    from ..session import Session

WRAP = False

_MAX_CHARACTERS = 50_000_000
_FIELD_DEPTH = 2
_BYTES_PER_ROW = 16
_STEPS = {
    "forwarded": "has been moved by the collector, and is forwarded to",
    "IND_STATIC": "is an evaluated CAF (IND_STATIC), an indirection to",
    "BLACKHOLE": "is an evaluated thunk (BLACKHOLE), an indirection to",
    "IND": "is an indirection (IND) to",
}


def run(session: Session, options: Namespace) -> Report:
    program = session.program
    value = resolve_value(program, options.address)
    pointer = value.pointer
    hops, closure, caveats = follow(program, pointer)
    limits = _limits(session, options)
    writer = Writer(program, limits, None if options.json else session.terminal_width())
    constructor = closure.constructor
    nullary = is_nullary(program, closure)
    report = {
        "address": hex(closure.address),
        "pointer": hex(pointer),
        "tag": pointer & program.closures.tag_mask,
        "followed": [{"kind": hop.kind, "from": hex(hop.source), "to": hex(hop.target)} for hop in hops],
        "closure_type": closure.type.name,
        "info": hex(closure.table.address),
        "constructor": constructor and constructor.qualified,
        "unit": (constructor and constructor.unit) or None,
        "size": closure.size - (program.memory.word_size if nullary else 0),
        "static": program.runtime.images.at(closure.address) is not None,
        "provenance": name_json(program.names.of_table(closure.table)),
        "value": writer.write(value),
        "truncated": writer.cut,
        "unpacked": value.address is None,
        "fields": [],
        "caveats": caveats,
    }
    if writer.has_raw_words:
        caveats.append(
            "a raw word may hold narrow fields and padding; `ghc runtime` says what would reveal them"
        )
    if options.json:
        report["tree"] = as_json(program, value, limits)
    try:
        if not nullary:
            _add_contents(report, program, closure, limits.elements, options)
    except InspectError as error:
        caveats.append(str(error))
    return report


def _limits(session: Session, options: Namespace) -> Limits:
    """0 lifts a limit. The length of the whole grows with the limits on elements and depth."""
    default = Limits()
    depth = session.depth_limit if options.depth is None else options.depth or _MAX_CHARACTERS
    elements = session.element_limit if options.elements is None else options.elements or _MAX_CHARACTERS
    limits = Limits(default.depth if depth is None else depth, elements or default.elements)
    scale = max(1, limits.depth / default.depth, limits.elements / default.elements)
    return limits._replace(characters=min(int(scale * default.characters), _MAX_CHARACTERS))


def _add_contents(report: Report, program: Program, closure: Closure, limit: int, options: Namespace) -> None:
    if options.raw or options.json:
        report["fields"] = [_field_json(program, closure, field) for field in named_fields(program, closure)]
        for item in islice(closure.items(), limit):
            report["fields"].append({**field_json(program, item, _FIELD_DEPTH), "address": hex(item.address)})
    if closure.shape.tail is not Tail.NONE:
        report.update(length=closure.length, payload=hex(closure.tail_address))
    if closure.shape.tail is Tail.BYTES:
        report["bytes"] = program.memory.read(closure.tail_address, min(closure.length, limit)).hex()
    view = StackView(options.elements, value_depth=_FIELD_DEPTH if options.raw else None)
    if thread := _thread_of(program, closure):
        report["stack"] = stack_json(program, program.backtrace(thread), view)
    elif closure.shape.tail is Tail.STACK:
        report["stack"] = frames_json(program, program.walker.walk(closure.address), view)
    elif closure.shape.tail is Tail.FRAMES:
        report["stack"] = frames_json(program, captured_frames(program, closure), view)


def _field_json(program: Program, closure: Closure, field: NamedField) -> Report:
    offset = field.address - closure.address
    slot = next(slot for slot in closure.shape.slots if 0 <= offset - slot.offset < slot.size)
    report = field_json(program, Field(slot.name, field.address, field.value, field.is_pointer), _FIELD_DEPTH)
    if field.scalar:
        report["value"] = summary(program, Value(closure.address, stored=field.scalar._replace(boxed=True)))
    kind = field.type and str(field.type)
    return {**report, "address": hex(field.address), "label": field.name, "size": field.size, "type": kind}


def _thread_of(program: Program, closure: Closure) -> Thread | None:
    """A TSO's thread, or the one that is running on a STACK and has left its saved pointer stale."""
    if closure.type == ClosureType.TSO:
        return program.threads.at(closure.address)
    running = program.threads.running() if closure.type == ClosureType.STACK else []
    return next((thread for thread in running if thread.stack_object == closure.address), None)


def text(report: Report, options: Namespace) -> Iterator[Line]:
    if options.raw:
        yield from _raw_lines(report)
    else:
        yield from report["value"].split("\n")
    if "stack" in report:
        yield from indented(stack_lines(report["stack"]))
    for step in report["followed"]:
        yield [(f"{step['from']} {_STEPS[step['kind']]} {step['to']}.", "note")]
    if report["truncated"] and not options.raw and options.depth is None and options.elements is None:
        yield [("Use -n for more elements and -d for more depth; 0 means no limit.", "note")]


def _raw_lines(report: Report) -> Iterator[Line]:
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
