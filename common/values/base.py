"""Types of `base` that are neither numbers, lists nor arrays."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ..binary.closure_types import MUT_VARS, MVARS, ClosureType
from ..binary.zencoding import parse_symbol
from .nodes import APPLICATION, ATOM, CONS, Mismatch, Node, Value, infix, unpack
from .registry import name_under, printer_for, prints

if TYPE_CHECKING:
    from ..closure_decode import Closure
    from .nodes import Context


@prints("base", "Types", "[]", "True", "False", "LT", "EQ", "GT")
@prints("base", "Maybe", "Nothing")
@prints("base", "Tuple", "()")
def nullary(context: Context, closure: Closure) -> Node:
    """The commonest ones need no evidence that their word is padding."""
    return Node(context.stop.tables.constructor(closure.table).name)


@prints("base", "Base", ":|")
@prints("base", "NonEmpty", ":|")
def non_empty(context: Context, closure: Closure) -> Node:
    first, rest = unpack(closure, pointers=2, words=0)
    return infix(first, ":|", rest, CONS)


@prints("base", "STRef", "STRef")
@prints("base", "MVar", "MVar")
@prints("base", "Conc", "TVar")
@prints("base", "STM", "TVar")
def box(context: Context, closure: Closure) -> Closure:
    """The runtime's object is the value's identity, and is all that an unpacked field keeps."""
    [pointer] = unpack(closure, pointers=1, words=0)
    return context.closures.expect(pointer, *MUT_VARS, *MVARS, ClosureType.TVAR)


@prints("base", "Weak", "Weak")
def weak(context: Context, closure: Closure) -> Closure:
    [pointer] = unpack(closure, pointers=1, words=0)
    target = context.closures.at(pointer)
    if target.type != ClosureType.WEAK and not name_under(dead_weak, target):
        raise Mismatch
    return target


@prints("", "", "DEAD_WEAK")
def dead_weak(context: Context, closure: Closure) -> Node:
    return Node("<dead Weak>")


@prints("base", "Conc", "ThreadId")
def thread_id(context: Context, closure: Closure) -> Node:
    [pointer] = unpack(closure, pointers=1, words=0)
    return Node(f"ThreadId {context.closures.expect(pointer, ClosureType.TSO)['id']}", APPLICATION)


@prints("base", "Exception", "SomeException")
@prints("base", "IO", "SomeAsyncException")
def some_exception(context: Context, closure: Closure) -> Node:
    """The exception follows its dictionary and, from GHC 9.10, its context."""
    if closure.table.pointers not in (2, 3) or closure.table.non_pointers:
        raise Mismatch
    name = context.stop.tables.constructor(closure.table).name
    dictionary, *_, exception = closure.pointers
    constructor = context.closures.value_at(exception).constructor
    # A thunk, or the String of a newtype such as PatternMatchFail, does not say which exception it is.
    if (constructor is None or printer_for(constructor)) and (kind := _instance_type(context, dictionary)):
        name += f" @{kind}"
    return Node((f"{name} ", Value(exception, ATOM)), APPLICATION, f"{name} ...")


def _instance_type(context: Context, dictionary: int) -> str | None:
    stop = context.stop
    symbol = stop.runtime.images.symbol_at(dictionary & ~stop.closures.tag_mask)
    parsed = symbol and parse_symbol(symbol.name)
    match = re.fullmatch(r"\$fException([A-Z][\w']*)", parsed.name) if parsed else None
    return match[1] if match else None
