"""Types of `base` that are neither numbers, lists nor arrays."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ..binary.closure_types import MUT_VARS, MVARS, ClosureType
from ..binary.zencoding import parse_symbol
from ..closure_decode import name_of
from ..datatypes.syntax import LIST, Type
from .nodes import (
    APPLICATION,
    ATOM,
    CONS,
    ELEMENT,
    SPACE,
    Entry,
    Gap,
    Items,
    Mismatch,
    Node,
    Value,
    unpack,
)
from .registry import name_under, printer_for, prints
from .sequences import list_cell, list_elements

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..closure_decode import Closure
    from .nodes import Cell, Context, Item, Part


@prints("base", "Types", "[]", "True", "False", "LT", "EQ", "GT")
@prints("base", "Maybe", "Nothing")
@prints("base", "Tuple", "()")
def nullary(context: Context, closure: Closure) -> Node:
    """The commonest ones need no evidence that their word is padding."""
    return Node(name_of(closure), constructor=name_of(closure))


@prints("base", "Base", ":|")
@prints("base", "NonEmpty", ":|", unpacked=True)
def non_empty(context: Context, closure: Cell) -> Node:
    first, rest = unpack(closure, pointers=2, words=0)
    parts = Value(first, CONS + 1, "1", ELEMENT), " :| ", Value(rest, CONS + 1, "2", Type(LIST, (ELEMENT,)))
    return Node(parts, CONS, "... :| ...")


@prints("base", "STRef", "STRef")
@prints("base", "MVar", "MVar")
@prints("base", "Conc", "TVar")
@prints("base", "STM", "TVar", unpacked=True)
def box(context: Context, closure: Cell) -> Closure:
    """The runtime's object is the value's identity, and is all that an unpacked field keeps."""
    [pointer] = unpack(closure, pointers=1, words=0)
    return context.closures.expect(pointer, *MUT_VARS, *MVARS, ClosureType.TVAR)


@prints("base", "Weak", "Weak", unpacked=True)
def weak(context: Context, closure: Cell) -> Closure:
    [pointer] = unpack(closure, pointers=1, words=0)
    target = context.closures.at(pointer)
    if target.type != ClosureType.WEAK and not name_under(dead_weak, target):
        raise Mismatch
    return target


@prints("", "", "DEAD_WEAK")
def dead_weak(context: Context, closure: Closure) -> Node:
    return Node("<dead Weak>")


@prints("base", "Conc", "ThreadId", unpacked=True)
def thread_id(context: Context, closure: Cell) -> Node:
    [pointer] = unpack(closure, pointers=1, words=0)
    return Node(f"ThreadId {context.closures.expect(pointer, ClosureType.TSO)['id']}", APPLICATION)


@prints("base", "Exception", "SomeException")
@prints("base", "IO", "SomeAsyncException")
def some_exception(context: Context, closure: Closure) -> Node:
    """The exception follows its dictionary and, from GHC 9.10, its context."""
    if closure.table.pointers not in (2, 3) or closure.table.non_pointers:
        raise Mismatch
    title = name = name_of(closure)
    dictionary, *annotations, exception = closure.pointers
    constructor = context.closures.value_at(exception).constructor
    # A thunk, or the String of a newtype such as PatternMatchFail, does not say which exception it is.
    if (constructor is None or printer_for(constructor)) and (kind := _instance_type(context, dictionary)):
        title += f" @{kind}"
    parts: list[Part] = [f"{title} ", Value(exception, ATOM, "exception")]
    if annotations and not _is_empty_context(context, annotations[0]):
        parts += SPACE, "<with ", Value(annotations[0], 0, "context"), ">"
    return Node(parts, APPLICATION, f"{title} ...", constructor=name)


def _is_empty_context(context: Context, pointer: int) -> bool:
    """An empty one is a constant, which may not have been evaluated."""
    closure = context.closures.value_at(pointer)
    if closure.constructor is None:
        return closure.type == ClosureType.THUNK_STATIC
    return not closure.pointers or next(list_elements(context, closure.pointers[0]), None) is None


@prints("base", "Context", "SomeExceptionAnnotation")
def annotation(context: Context, closure: Closure) -> Closure:
    inner = context.closures.value_at(unpack(closure, pointers=2, words=0)[1])
    if name_under(annotation, inner):  # Only damage nests them, and it may do so without end.
        raise Mismatch
    return inner


@prints("base", "Stack", "EmptyCallStack", "PushCallStack", "FreezeCallStack")
def call_stack(context: Context, closure: Closure) -> Node:
    def each() -> Iterator[Item]:
        cell, seen = closure, set[int]()
        while (name := name_under(call_stack, cell)) != "EmptyCallStack":
            is_intact = len(cell.pointers) == {"PushCallStack": 3, "FreezeCallStack": 1}.get(name or "")
            if not is_intact or cell.address in seen:
                yield Gap(Value(cell.address, ATOM))
                return
            seen.add(cell.address)
            *entry, rest = map(Value, cell.pointers)
            if entry:
                yield Entry(*entry)
            cell = context.closures.value_at(rest.pointer)

    return Node(("[", Items(each), "]"), ATOM, "[...]")


@prints("base", "Handle", "FileHandle", "DuplexHandle", unpacked=True)
def handle(context: Context, cell: Cell) -> Node:
    if len(cell.pointers) not in (2, 3):
        raise Mismatch
    first = context.closures.value_at(cell.pointers[0])
    path = list_cell(context, first).plain if name_under(list_cell, first) else None
    if not isinstance(path, str):
        return Node(("{handle: ", Value(first.address, label="path"), "}"), ATOM, "{handle: ...}")
    return Node(f"{{handle: {path}}}", public="<Handle>", plain=path)


def _instance_type(context: Context, dictionary: int) -> str | None:
    stop = context.stop
    symbol = stop.runtime.images.symbol_at(dictionary & ~stop.closures.tag_mask)
    parsed = symbol and parse_symbol(symbol.name)
    match = re.fullmatch(r"\$fException([A-Z][\w']*)", parsed.name) if parsed else None
    return match[1] if match else None
