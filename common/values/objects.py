"""Closures that are not constructors. Haskell has no syntax for these, so they go in angle brackets."""

from __future__ import annotations

import codecs
import re
from functools import partial
from typing import TYPE_CHECKING

from ..binary.closure_types import ARRAYS, FUNCTIONS, MUT_VARS, MVARS, SMALL_ARRAYS, THUNKS, ClosureType
from ..binary.code_name import NamedBy
from .literals import string_literal
from .nodes import ATOM, ELEMENT, Items, Node, Value, amount, literal, raw_word

if TYPE_CHECKING:
    from collections.abc import Callable

    from ..closure_decode import Closure, Field
    from .nodes import Context, Part

T = ClosureType

_APPLICATION_THUNK = r"stg_ap_[2-7]_upd"


def object_node(context: Context, closure: Closure) -> Node:
    return _NODES.get(closure.type, _opaque)(context, closure)


def angled(title: str, *parts: Part) -> Node:
    return Node((f"<{title} ", *parts, ">"), ATOM, f"<{title} ...>")


def _listed(fields: list[Field]) -> Items:
    values = [Value(f.value) if f.is_pointer else literal(Node(f"<raw {raw_word(f.value)}>")) for f in fields]
    return Items(values.__iter__, len(values), separator=", ")


def _opaque(context: Context, closure: Closure) -> Node:
    name = context.stop.names.of_table(closure.table).name
    kind = name.removeprefix("stg_") if name and closure.type in (T.PRIM, T.MUT_PRIM) else closure.type.name
    return Node(f"<{kind} at {closure.address:#x}>")


def _code(context: Context, closure: Closure) -> Node:
    """A thunk or function: where it comes from, and its free variables."""
    name, fields = context.stop.names.of_table(closure.table), closure.fields()
    if re.fullmatch(_APPLICATION_THUNK, name.name or "") and fields:
        return _applying("thunk applying", fields[0].value, fields[1:])
    if name.name in ("stg_unpack_cstring", "stg_unpack_cstring_utf8"):
        return _string_constant(context, closure)
    kind = "function" if closure.type in FUNCTIONS else "thunk"
    if name.qualified:
        static = closure.type in (T.FUN_STATIC, T.THUNK_STATIC)
        title = f"{kind} {name.qualified}" if static else f"{kind} in {name.qualified}"
    else:
        title = f"{kind}{f' in {name.module}' if name.module else ''} with code {closure.table.address:#x}"
    if name.location:
        title += f" at {name.location}"
    if name.type and name.source != NamedBy.PROFILING:  # That has only the outermost type constructor.
        title += f" :: {name.type}"
    if not fields or closure.type == T.FUN_STATIC:  # A static function's pointers are its SRT.
        return Node(f"<{title}>")
    return angled(title, "{", _listed(fields), "}")


def _string_constant(context: Context, closure: Closure) -> Node:
    """A literal that has not been unpacked yet. Its address follows the fields of a CAF."""
    limit = context.string_limit
    data = context.memory.c_bytes(context.memory.word(closure.address + closure.size), 4 * limit + 1)
    text = data.replace(b"\xc0\x80", b"\0").decode(errors="replace")  # GHC's spelling of NUL
    cut = len(text) > limit
    shown = string_literal(text[:limit]) + "..." * cut
    return Node(f"<thunk for {shown}>", public="<thunk for a string>", cut=cut)


def _applying(title: str, function: int, arguments: list[Field]) -> Node:
    return angled(title, Value(function, label="fun"), " to " if arguments else "", _listed(arguments))


def _application(context: Context, closure: Closure) -> Node:
    title = "partial application of" if closure.type == T.PAP else "thunk applying"
    return _applying(title, closure["fun"], list(closure.items()))


def _selector(context: Context, closure: Closure) -> Node:
    title = f"thunk selecting field {closure.table.layout + 1} of"
    return angled(title, Value(closure["selectee"], ATOM, "selectee"))


def _black_hole(context: Context, closure: Closure) -> Node:
    return Node(f"<thunk under evaluation by thread {context.closures.evaluator(closure)['id']}>")


def _frames(context: Context, closure: Closure) -> Node:
    start, end = context.stop.frames.extent(closure)
    kind = {T.AP_STACK: "interrupted thunk", T.CONTINUATION: "continuation", T.STACK: "stack"}[closure.type]
    return Node(f"<{kind} with {amount((end - start) // context.memory.word_size, 'word')} of frames>")


def _thread(context: Context, closure: Closure) -> Node:
    from ..privacy import public_label

    thread = context.stop.threads.at(closure.address)

    def text(label: str) -> str:
        return f"<thread {thread.id}{f' {string_literal(label)}' if label else ''}, {thread.status}>"

    return Node(text(thread.label or ""), public=text(public_label(thread.label or "")))


def _bytecode(context: Context, closure: Closure) -> Node:
    return Node(f"<bytecode of arity {closure['arity']}>")


def _holder(title: str, field: str, context: Context, closure: Closure) -> Node:
    return angled(title, Value(closure[field], ATOM, field, ELEMENT))._replace(is_wrapper=True)


def _mvar(context: Context, closure: Closure) -> Node:
    if context.closures.is_empty(closure):
        return Node("<empty MVar>")
    return _holder("MVar", "value", context, closure)


def _weak(context: Context, closure: Closure) -> Node:
    value, key = (Value(closure[name], ATOM, name) for name in ("value", "key"))
    return angled("Weak", value, " with key ", key)


def element(context: Context, array: Closure, index: int) -> Value:
    return Value(context.memory.word(array.tail_address + index * context.memory.word_size), type=ELEMENT)


def elements(context: Context, array: Closure, offset: int = 0, count: int | None = None) -> Items:
    indices = range(offset, array.length if count is None else offset + count)
    return Items(lambda: (element(context, array, index) for index in indices), len(indices))


def _array(context: Context, closure: Closure) -> Node:
    title = "Array#" if closure.type in ARRAYS else "SmallArray#"
    return angled(title, "[", elements(context, closure), "]")


def _bytes(context: Context, closure: Closure) -> Node:
    """As text if it reads as text, else as words if it is a whole number of them."""
    memory, length = context.memory, closure.length
    title, how = amount(length, "byte"), ""
    if not length:
        return Node(f"<{title}>")
    data = memory.read(closure.tail_address, min(length, max(context.string_limit, 1)))
    text = codecs.getincrementaldecoder("utf-8")("surrogateescape").decode(data, final=len(data) == length)
    if re.sub("[\t\n\r]", "", text).isprintable():
        shown, used = string_literal(text), len(data)
    elif length % memory.word_size:
        shown, used = data.hex(" "), len(data)
    else:
        words = memory.machine.words(data)
        shown, used = " ".join(map(raw_word, words)), len(words) * memory.word_size
        how = ", as words"
    return Node(f"<{title}{how}: {shown}{'...' * (used < length)}>", public=f"<{title}>", cut=used < length)


_NODES: dict[ClosureType, Callable[[Context, Closure], Node]] = {
    **dict.fromkeys(FUNCTIONS | THUNKS, _code),
    **dict.fromkeys((T.PAP, T.AP), _application),
    **dict.fromkeys((T.AP_STACK, T.CONTINUATION, T.STACK), _frames),
    **dict.fromkeys(ARRAYS | SMALL_ARRAYS, _array),
    **dict.fromkeys(MUT_VARS, partial(_holder, "IORef", "var")),
    **dict.fromkeys(MVARS, _mvar),
    T.THUNK_SELECTOR: _selector,
    T.BLACKHOLE: _black_hole,
    T.BCO: _bytecode,
    T.TSO: _thread,
    T.TVAR: partial(_holder, "TVar", "current_value"),
    T.WEAK: _weak,
    T.ARR_WORDS: _bytes,
}
