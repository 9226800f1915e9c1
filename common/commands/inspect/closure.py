"""`ghc closure`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...binary.closure_shapes import Tail
from ...binary.closure_types import ClosureType
from ...render.text import indented
from ...values.addresses import resolve_value
from ...values.nodes import Limits
from ...values.route import follow
from ...values.text import Writer

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...render.text import Line, Report
    from ..session import Session

WRAP = False

_MAX_CHARACTERS = 50_000_000
_RAW_WORDS = "a raw word may hold narrow fields and padding; `ghc runtime` says what would reveal them"
_STEPS = {
    "forwarded": "has been moved by the collector, and is forwarded to",
    "IND_STATIC": "is an evaluated CAF (IND_STATIC), an indirection to",
    "BLACKHOLE": "is an evaluated thunk (BLACKHOLE), an indirection to",
    "IND": "is an indirection (IND) to",
}


def run(session: Session, options: Namespace) -> Report:
    """The text of a plain value needs no more than the value, so the rest is imported on first use."""
    stop, limits = session.program, _limits(session, options)
    value = resolve_value(stop, options.address)
    hops, closure, caveats = follow(stop, value.pointer)
    writer = Writer(stop, limits, None if options.json else session.terminal_width())
    report = {
        "address": hex(closure.address),
        "pointer": hex(value.pointer),
        "tag": value.pointer & stop.closures.tag_mask,
        "followed": [{"kind": hop.kind, "from": hex(hop.source), "to": hex(hop.target)} for hop in hops],
        "value": writer.write(value),
        "truncated": writer.cut,
        "unpacked": value.address is None,
        "caveats": [*caveats, _RAW_WORDS] if writer.has_raw_words else caveats,
    }
    if options.json:
        from ...values.tree import as_json

        report["tree"] = as_json(stop, value, limits)
    if options.json or options.raw or closure.shape.tail is not Tail.NONE or closure.type == ClosureType.TSO:
        from .closure_layout import add_layout

        add_layout(report, stop, closure, limits.elements, options)
    return report


def _limits(session: Session, options: Namespace) -> Limits:
    """0 lifts a limit. The length of the whole grows with the limits on elements and depth."""
    default = Limits()
    depth = session.depth_limit if options.depth is None else options.depth or _MAX_CHARACTERS
    elements = session.element_limit if options.elements is None else options.elements or _MAX_CHARACTERS
    limits = Limits(default.depth if depth is None else depth, elements or default.elements)
    scale = max(1, limits.depth / default.depth, limits.elements / default.elements)
    return limits._replace(characters=min(int(scale * default.characters), _MAX_CHARACTERS))


def text(report: Report, options: Namespace) -> Iterator[Line]:
    if options.raw:
        from .closure_layout import raw_lines

        yield from raw_lines(report)
    else:
        yield from report["value"].split("\n")
    if "stack" in report:
        from ..backtraces import stack_lines

        yield from indented(stack_lines(report["stack"]))
    for step in report["followed"]:
        yield [(f"{step['from']} {_STEPS[step['kind']]} {step['to']}.", "note")]
    if report["truncated"] and not options.raw and options.depth is None and options.elements is None:
        yield [("Use -n for more elements and -d for more depth; 0 means no limit.", "note")]
