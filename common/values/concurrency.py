"""Queues, channels and `Async`s. `show` has no notation for them, so they go in angle brackets."""

from __future__ import annotations

from itertools import chain, islice
from typing import TYPE_CHECKING

from ..binary.closure_types import MVARS, ClosureType
from ..closure_decode import name_of
from ..datatypes.syntax import UNKNOWN, Type
from .nodes import ATOM, ELEMENT, Gap, Items, Mismatch, Node, Value, literal, unpack
from .objects import angled
from .registry import prints
from .sequences import list_elements

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..closure_decode import Closure
    from .nodes import Cell, Context, Item, Part

_MAX_REVERSED = 1_000_000


def _held(context: Context, variable: int) -> int:
    return context.closures.expect(variable, ClosureType.TVAR)["current_value"]


def _queue(context: Context, title: str, front: int, back: int, *after: Part) -> Node:
    """The back is kept in reverse."""
    front, back = _held(context, front), _held(context, back)

    def oldest_first() -> Iterator[Item]:
        newest = list(islice(list_elements(context, back), _MAX_REVERSED))
        if len(newest) == _MAX_REVERSED:
            newest.append(Gap(literal(Node("<older elements>"))))
        yield from reversed(newest)

    items = Items(lambda: chain(list_elements(context, front), oldest_first()))
    return angled(title, "[", items, "]", *after)


@prints("stm", "TQueue", "TQueue", unpacked=True)
def unbounded_queue(context: Context, cell: Cell) -> Node:
    front, back = unpack(cell, pointers=2, words=0)
    return _queue(context, "TQueue", front, back)


@prints("stm", "TBQueue", "TBQueue", unpacked=True)
def bounded_queue(context: Context, cell: Cell) -> Node:
    if len(cell.pointers) != 5:
        raise Mismatch
    _, front, _, back, capacity = cell.pointers
    return _queue(context, "TBQueue", front, back, " of at most ", Value(capacity, label="capacity"))


@prints("base", "Chan", "Chan", unpacked=True)
def channel(context: Context, cell: Cell) -> Node:
    reading = context.closures.expect(unpack(cell, pointers=2, words=0)[0], *MVARS)
    if context.closures.is_empty(reading):
        return Node("<Chan that a thread is reading>")

    def each() -> Iterator[Item]:
        [pointer] = context.closures.value_at(reading["value"]).pointers[:1] or [0]
        while not context.closures.is_empty(hole := context.closures.expect(pointer, *MVARS)):
            item = context.closures.value_at(hole["value"])
            if not item.constructor or len(item.pointers) != 2:
                yield Gap(Value(item.address))
                return
            element, pointer = item.pointers
            yield Value(element, type=ELEMENT)

    return angled("Chan", "[", Items(each), "]")


@prints("async", "Async", "Async", unpacked=True)
def asynchronous(context: Context, cell: Cell) -> Node:
    thread, wait = unpack(cell, pointers=2, words=0)
    title = f"Async of thread {context.closures.expect(thread, ClosureType.TSO)['id']}"
    result = _result(context, context.closures.value_at(wait))
    name = result and name_of(result)
    if result and name == "Just":
        outcome = Type("Either", (UNKNOWN, ELEMENT), "Data.Either")
        return angled(f"{title}, finished with", Value(result.pointers[0], ATOM, "result", outcome))
    return Node(f"<{title}{', running' * (name == 'Nothing')}>")


def _result(context: Context, wait: Closure) -> Closure | None:
    """The action that waits holds only the result's `TMVar`, unless `fmap` has wrapped it."""
    held = [item.value for item in wait.items()] if wait.type == ClosureType.PAP else wait.pointers
    for _ in range(2):
        if len(held) != 1:
            break
        closure = context.closures.value_at(held[0])
        if closure.type == ClosureType.TVAR:
            return context.closures.value_at(closure["current_value"])
        held = closure.pointers if closure.constructor else []
    return None
