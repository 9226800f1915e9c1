"""What the convenience functions compute."""

from __future__ import annotations

from typing import TYPE_CHECKING

import gdb

from ghc_common.debugger.summary import summarise
from ghc_common.errors import InspectError
from ghc_common.stacks.arguments import arguments_at_entry, is_at_entry

from .haskell_frames import activation_of
from .printers import field_value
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
    for field in arguments_at_entry(program, activation_of(frame, program), table):
        if field.name == f"argument {int(number)}":
            return field_value(field)
    raise InspectError(f"this function has no argument {int(number)} that can be read")


def ghc_is(value: gdb.Value, name: gdb.Value) -> bool:
    constructor = _closure(value).constructor
    return constructor is not None and name.string() in (constructor.name, constructor.qualified)


def ghc_constructor(value: gdb.Value) -> str:
    constructor = _closure(value).constructor
    return constructor.name if constructor else ""


def ghc_field(value: gdb.Value, number: gdb.Value) -> gdb.Value:
    closure = _closure(value)
    if closure.constructor is None:
        raise InspectError(
            f"the value is a {closure.type.name}, not a constructor; test it with $ghc_is first"
        )
    fields = closure.fields()
    if not 1 <= int(number) <= len(fields):
        raise InspectError(f"{closure.constructor.name} has no field {int(number)}")
    return field_value(fields[int(number) - 1])


def ghc_show(value: gdb.Value) -> str:
    return summarise(SESSION.quiet_program, int(value), SESSION.element_limit, SESSION.depth_limit)
