"""Walking a value's tree a node at a time, for browsers, debuggers' variable panes and JSON."""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING, Any

from ..errors import InspectError
from .nodes import Context, Entry, Gap, Items, Limits, Node, Value, literal
from .reader import read, typed
from .text import Writer

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..stop import Stop
    from .reader import Reading

__all__ = ["Value", "as_json", "children", "summary"]

# Enough to tell a string from a list, and to count a short one.
GLANCE = Limits(elements=80, characters=200)
_KEY_LENGTH = 400
_JSON_NODES = 1000
_JSON_DEPTH = 20


def summary(stop: Stop, value: Value, characters: int = 200, *, contents: bool = True) -> str:
    """One line."""
    return Writer(stop, Limits(6, max(characters // 4, 1), characters, contents)).write(value)


def children(stop: Stop, value: Value, *, contents: bool = True) -> Iterator[Value]:
    """Fields or elements, each with a label. They are read only as they are asked for, and may never end."""
    context = Context(stop, GLANCE._replace(contents=contents))
    try:
        yield from parts_of(context, read(context, value))
    except InspectError as error:
        yield literal(Node(f"<{error}>"))._replace(label="...")


def parts_of(context: Context, reading: Reading) -> Iterator[Value]:
    (node, _, bindings), contents = reading, context.limits.contents
    if node is None or isinstance(node.parts, str) or (node.public and not contents):
        return
    for part in node.parts:
        if isinstance(part, Value):
            yield typed(part._replace(precedence=0, label=part.label or "contents"), bindings)
        elif isinstance(part, Items):
            for index, item in enumerate(part.each()):
                if isinstance(item, Entry):
                    key = summary(context.stop, typed(item.key, bindings), _KEY_LENGTH, contents=contents)
                    child = item.value._replace(label=f"[{key}]")
                elif isinstance(item, Gap):
                    child = item.rest._replace(label="...")
                else:
                    child = item._replace(label=f"[{index}]")
                yield typed(child._replace(precedence=0), bindings)


def as_json(stop: Stop, value: Value, limits: Limits) -> dict[str, Any]:
    """The nodes nearest to the root, as many as is reasonable. A closure is opened only once."""
    root: dict[str, Any] = {}
    queue, opened = [(value, root, 0)], set[int]()
    for each, report, depth in queue:
        context = Context(stop, GLANCE)
        report["address"] = None if each.address is None else hex(each.address)
        report["type"] = None if each.type.is_variable else str(each.type)
        try:
            reading = read(context, each)
            node, closure, _ = reading
            assert node
            report["constructor"] = node.constructor
            if isinstance(node.parts, str):
                report["value"] = node.parts
                continue
            room = min(limits.elements, _JSON_NODES - len(queue))
            if depth >= min(limits.depth, _JSON_DEPTH) or (closure and closure.address in opened):
                room = 0
            opened.update([closure.address] if closure else [])
            parts = list(islice(parts_of(context, reading), max(room, 0) + 1))
        except InspectError as error:
            report["value"] = f"<{error}>"
            continue
        report.update(
            value=node.brief,
            children=[{"label": part.label} for part in parts[:room]],
            complete=len(parts) <= room,
        )
        queue += ((part, child, depth + 1) for part, child in zip(parts, report["children"]))
    return root
