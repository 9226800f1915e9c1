"""What the convenience functions compute."""

from __future__ import annotations

from typing import TYPE_CHECKING

import gdb

from ghc_common.closure_decode import Field
from ghc_common.debugger.summary import as_variable, summarise
from ghc_common.errors import InspectError
from ghc_common.stacks.arguments import arguments_at_entry, is_at_entry
from ghc_common.values.fields import named_fields
from ghc_common.values.nodes import Value
from ghc_common.values.paths import parse_steps, walk

from .haskell_frames import activation_of
from .printers import field_value, variable_value
from .session import SESSION

if TYPE_CHECKING:
    from ghc_common.closure_decode import Closure


def _closure(value: gdb.Value) -> Closure:
    return SESSION.quiet_program.closures.value_at(int(value))


def ghc_arg(number: gdb.Value) -> gdb.Value:
    program, frame = SESSION.quiet_program, gdb.newest_frame()
    table = program.names.table_before(frame.pc())
    if table is None or not is_at_entry(program, table, frame.pc()):
        raise InspectError("arguments are known only at a function's entry; use `ghc break`")
    if field := arguments_at_entry(program, activation_of(frame, program), table).get(int(number)):
        return field_value(field)
    raise InspectError(f"this function has no argument {int(number)} that can be read")


def ghc_is(value: gdb.Value, name: gdb.Value) -> bool:
    constructor = _closure(value).constructor
    return constructor is not None and name.string() in (constructor.name, constructor.qualified)


def ghc_constructor(value: gdb.Value) -> str:
    constructor = _closure(value).constructor
    return constructor.name if constructor else ""


def ghc_field(value: gdb.Value, which: gdb.Value) -> gdb.Value:
    program, closure = SESSION.quiet_program, _closure(value)
    if which.type.strip_typedefs().code == gdb.TYPE_CODE_ARRAY:
        path = which.string()
        steps = parse_steps(path if path.startswith((".", "[")) else f".{path}")
        return variable_value(as_variable(program, walk(program, Value(closure.address), steps)))
    if closure.constructor is None:
        raise InspectError(
            f"the value is a {closure.type.name}, not a constructor; test it with $ghc_is first"
        )
    fields = named_fields(program, closure)
    if not 1 <= int(which) <= len(fields):
        raise InspectError(f"{closure.constructor.name} has no field {int(which)}")
    _, name, address, size, word, is_pointer, _, scalar = fields[int(which) - 1]
    if scalar and scalar.primitive.startswith("Int"):
        word = program.memory.integer(address, size, signed=True)
    return field_value(Field(name, address, word, is_pointer))


def ghc_show(value: gdb.Value) -> str:
    return summarise(SESSION.quiet_program, int(value), SESSION.element_limit, SESSION.depth_limit)


def ghc_throws(kind: gdb.Value) -> bool:
    from ghc_common.debugger.catching import Catch

    return Catch(kind.string()).stops(SESSION.at_breakpoint)


def ghc_uncaught() -> bool:
    from ghc_common.debugger.catching import Catch

    return Catch(only_uncaught=True).stops(SESSION.at_breakpoint)
