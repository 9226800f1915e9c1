"""Paths into a value, such as `.limits.maxBody`, `[3]` and `["bob"]`."""

from __future__ import annotations

import re
from difflib import get_close_matches
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

from ..errors import InspectError
from .literals import read_literal
from .nodes import REST, STEP, Context, Entry, Gap, Items, Limits, Node, Value
from .reader import Reading, read, typed
from .tree import GLANCE, parts_of, summary

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..stop import Stop
    from .nodes import Plain

_MAX_WRAPPERS = 32
_MAX_STRING = 1 << 20  # characters that are compared
_MAX_COMPLETIONS = 50


class Step(NamedTuple):
    text: str  # a field's name or number, an index, or a key as Haskell spells it
    is_field: bool

    def __str__(self) -> str:
        return f".{self.text}" if self.is_field else f"[{self.text}]"


class PathError(InspectError):
    """A step that the value does not have."""


class NoSuchFieldError(PathError):
    def __init__(self, message: str, has_fields: bool) -> None:
        super().__init__(message)
        self.has_fields = has_fields  # If not, as with `Nothing`, the name may still be right.


class UnevaluatedError(PathError):
    pass


def parse_steps(text: str) -> list[Step]:
    found = re.findall(STEP, text)
    if "".join(found) != text:
        raise InspectError(f'cannot read the path {text}; its steps are like .name, .2, [0] and ["key"]')
    return [Step(s[1:].strip("()"), True) if s[0] == "." else Step(s[1:-1].strip(), False) for s in found]


def walk(stop: Stop, value: Value, steps: Sequence[Step]) -> Value:
    for step in steps:
        holder, value = value, _take(stop, value, step)
        if isinstance(value.stored, Node):  # It lies in no closure, so the nearest one stands for it.
            value = value._replace(pointer=holder.pointer)
    return value


def layers(context: Context, value: Value) -> list[Reading]:
    """A value, and whatever it only wraps, outermost first."""
    found = [read(context, value)]
    while (node := found[-1].node) and node.is_wrapper and len(found) < _MAX_WRAPPERS:
        found.append(read(context, next(parts_of(context, found[-1]))))
    return found


def unwrapped(stop: Stop, value: Value) -> list[Node]:
    """For comparisons, which need all of a string."""
    nodes = [each.node for each in layers(Context(stop, GLANCE), value) if each.node]
    if nodes[-1].cut:
        whole = Context(stop, Limits(elements=_MAX_STRING, characters=2 * _MAX_STRING))
        nodes = [each.node for each in layers(whole, value) if each.node]
    return nodes


def _fields(reading: Reading) -> list[Value]:
    parts = reading.node.parts if reading.node else ()
    return [typed(part, reading.bindings) for part in parts if isinstance(part, Value) and part.label]


def _take(stop: Stop, value: Value, step: Step) -> Value:
    context = Context(stop, GLANCE)
    readings = layers(context, value)
    if step.is_field:
        for reading in readings:
            for field in _fields(reading):
                if step.text in (field.label, str(field.number or "")):
                    return field._replace(precedence=0)
    elif found := _element(context, readings[-1], step.text):
        return found._replace(precedence=0)
    last, shown = readings[-1].node, summary(stop, value, 60)
    if last and last.is_thunk:
        raise UnevaluatedError(f"cannot take {step} of {shown}, which has not been evaluated")
    if not step.is_field:
        raise PathError(f"there is no {step} in {shown}")
    labels = _labels(readings)
    close = get_close_matches(step.text, labels, 1)
    listed = f"its fields are {', '.join(labels)}" if labels else "it has no fields"
    if labels and all(map(str.isdigit, labels)):
        listed += "; `ghc runtime` says what would reveal their names"
    name, guess = (last and last.constructor) or shown, f" (did you mean {close[0]}?)" if close else ""
    is_plain = last is not None and not last.constructor and last.plain is not None
    raise NoSuchFieldError(f"{name} has no field {step.text}{guess}; {listed}", bool(labels) or is_plain)


def _labels(readings: list[Reading]) -> list[str]:
    """The innermost value's, after those of any newtypes around it that are records."""
    *wrappers, innermost = readings
    newtypes = [each for each in wrappers if each.node and each.node.constructor]
    outer = (field.label for each in newtypes for field in _fields(each))
    return [label for label in outer if not label.isdigit()] + [field.label for field in _fields(innermost)]


def _element(context: Context, reading: Reading, key: str) -> Value | None:
    wanted, items = read_literal(key), _items(reading)
    if items and (isinstance(next(items.each(), None), Entry) or items.search):
        entry = _entry(context.stop, items, key, wanted)
        return entry and typed(entry.value, reading.bindings)
    if not isinstance(wanted, int) or wanted < 0:
        return None
    passed = 0
    # A list that was seen to share its tail, or to end in a thunk, goes on in another node.
    while items and not (items.exact and items.size is not None and wanted - passed >= items.size):
        before = passed
        for item in items.each():
            if isinstance(item, Gap):
                raise _unevaluated(key, passed)
            if isinstance(item, Value) and passed == wanted:
                return typed(item, reading.bindings)
            passed += 1
        rest = next((field for field in _fields(reading) if field.label == REST), None)
        if rest is None or passed == before:
            break
        reading = read(context, rest)
        if reading.node and reading.node.is_thunk:
            raise _unevaluated(key, passed)
        items = _items(reading)
    return None


def _items(reading: Reading) -> Items | None:
    parts = reading.node.parts if reading.node else ()
    return next((part for part in parts if isinstance(part, Items)), None)


def _unevaluated(key: str, passed: int) -> UnevaluatedError:
    return UnevaluatedError(f"cannot reach [{key}]: what follows {passed:,} elements is not evaluated")


def _entry(stop: Stop, items: Items, key: str, wanted: Plain | None) -> Entry | None:
    """A string may go without its quotes, which a shell removes."""
    compact = key.replace(" ", "")
    goal: Any = key if wanted is None else wanted

    def is_wanted(value: Value) -> bool:
        plain = unwrapped(stop, value)[-1].plain
        if plain is not None and plain in (wanted, key):
            return True
        return wanted is None and summary(stop, value, len(key) + 400).replace(" ", "") == compact

    def order(value: Value) -> int:
        plain = unwrapped(stop, value)[-1].plain
        is_comparable = plain is not None and isinstance(plain, str) == isinstance(goal, str)
        return (goal > plain) - (goal < plain) if is_comparable else 0

    # The keys' own order is usually the obvious one, but need not be.
    likely = items.search and items.search(order)
    if likely and is_wanted(likely.key):
        return likely
    return next((item for item in items.each() if isinstance(item, Entry) and is_wanted(item.key)), None)


def next_steps(stop: Stop, value: Value) -> list[str]:
    """For completion."""
    context = Context(stop, GLANCE)
    readings = layers(context, value)
    parts = islice(parts_of(context, readings[-1]), _MAX_COMPLETIONS)
    elements = [each.label for each in parts if each.label[0] == "["]
    return [f".{label}" for label in _labels(readings)] + elements
