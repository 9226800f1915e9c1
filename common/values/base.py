"""Types of `base` that are neither numbers, lists nor arrays."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ..binary.closure_types import MUT_VARS, MVARS, ClosureType
from ..binary.zencoding import parse_symbol
from .forms import APPLICATION, ATOM, CONS, Child, Form, Mismatch, infix, unpack
from .registry import name_under, printer_for, prints

if TYPE_CHECKING:
    from ..closure_decode import Closure
    from .forms import Context


@prints("base", "Types", "[]", "True", "False", "LT", "EQ", "GT")
@prints("base", "Maybe", "Nothing")
@prints("base", "Tuple", "()")
def nullary(context: Context, closure: Closure) -> Form:
    """The commonest ones need no evidence that their word is padding."""
    return Form(context.stop.tables.constructor(closure.table).name)


@prints("base", "Base", ":|")
@prints("base", "NonEmpty", ":|")
def non_empty(context: Context, closure: Closure) -> Form:
    first, rest = unpack(closure, pointers=2, words=0)
    return infix(first, ":|", rest, CONS)


@prints("base", "STRef", "STRef")
@prints("base", "MVar", "MVar")
@prints("base", "Conc", "TVar")
@prints("base", "STM", "TVar")
def box(context: Context, closure: Closure) -> Closure:
    """The runtime's object is the value's identity, and is all that an unpacked field keeps."""
    [pointer] = unpack(closure, pointers=1, words=0)
    return context.stop.closures.expect(pointer, *MUT_VARS, *MVARS, ClosureType.TVAR)


@prints("base", "Weak", "Weak")
def weak(context: Context, closure: Closure) -> Closure:
    [pointer] = unpack(closure, pointers=1, words=0)
    target = context.stop.closures.at(pointer)
    if target.type != ClosureType.WEAK and not name_under(dead_weak, target):
        raise Mismatch
    return target


@prints("", "", "DEAD_WEAK")
def dead_weak(context: Context, closure: Closure) -> Form:
    return Form("<dead Weak>")


@prints("base", "Conc", "ThreadId")
def thread_id(context: Context, closure: Closure) -> Form:
    [pointer] = unpack(closure, pointers=1, words=0)
    return Form(f"ThreadId {context.stop.closures.expect(pointer, ClosureType.TSO)['id']}", APPLICATION)


@prints("base", "Exception", "SomeException")
@prints("base", "IO", "SomeAsyncException")
def some_exception(context: Context, closure: Closure) -> Form:
    """The exception follows its dictionary and, from GHC 9.10, its context."""
    if closure.table.pointers not in (2, 3) or closure.table.non_pointers:
        raise Mismatch
    name = context.stop.tables.constructor(closure.table).name
    dictionary, *_, exception = closure.pointers
    constructor = context.stop.closures.value_at(exception).constructor
    # A thunk, or the String of a newtype such as PatternMatchFail, does not say which exception it is.
    if (constructor is None or printer_for(constructor)) and (kind := _instance_type(context, dictionary)):
        name += f" @{kind}"
    return Form((f"{name} ", Child(exception, ATOM)), APPLICATION, f"{name} ...")


def _instance_type(context: Context, dictionary: int) -> str | None:
    stop = context.stop
    symbol = stop.runtime.images.symbol_at(dictionary & ~stop.closures.tag_mask)
    parsed = symbol and parse_symbol(symbol.name)
    match = re.fullmatch(r"\$fException([A-Z][\w']*)", parsed.name) if parsed else None
    return match[1] if match else None
