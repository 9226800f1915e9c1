"""From where a value is, and its type if that is known, to its node."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from .. import log
from ..binary.closure_types import FUNCTIONS, THUNKS, ClosureType
from ..datatypes.builtin import builtin, common_constructor, is_common
from ..datatypes.declarations import HIDDEN, Kind
from ..datatypes.primitives import BOXES
from ..datatypes.storage import Opaque, Record, Scalar, Sum
from ..datatypes.syntax import UNKNOWN, Type, match, substitute
from ..errors import DamageError
from . import arrays, base, concurrency, containers, numbers, sequences, times  # noqa: F401  # Their printers.
from .constructors import constructor_node, is_nullary
from .nodes import Mismatch, Node, Unpacked, Value, alternative, cell_of
from .objects import object_node
from .records import applied, member_value, opaque_node, record_node, scalar_node
from .registry import printer_for, type_printer_for

if TYPE_CHECKING:
    from ..closure_decode import Closure
    from ..datatypes.declarations import Declaration
    from .nodes import Cell, Context

_MAX_UNWRAPPING = 32
_PLAIN = ("Just", "Left", "Right")
_UNEVALUATED = THUNKS | {
    ClosureType.AP,
    ClosureType.AP_STACK,
    ClosureType.THUNK_SELECTOR,
    ClosureType.BLACKHOLE,
}
_CODE = _UNEVALUATED | FUNCTIONS | {ClosureType.PAP}


class Reading(NamedTuple):
    node: Node | None  # None if the closure has been shown already
    closure: Closure | None = None  # the value's identity
    bindings: dict[str, Type] | None = None  # for the variables in the types of the node's parts


def typed(child: Value, bindings: dict[str, Type] | None) -> Value:
    """A part of a node, with the type that it has there."""
    type = child.type
    if not type.arguments:
        return (
            child._replace(type=bindings.get(type.name, UNKNOWN)) if bindings and type.is_variable else child
        )
    return child._replace(type=substitute(type, bindings or {})) if type.has_variables else child


def read(context: Context, value: Value) -> Reading:
    if value.stored is None and (value.type.is_variable or (value.type in context.plain_types)):
        return _closure(context, context.closures.value_at(value.pointer), UNKNOWN, None)
    for _ in range(_MAX_UNWRAPPING):
        stored, type = value.stored, value.type
        if isinstance(stored, Node):
            return Reading(stored)
        if isinstance(stored, Sum):
            stored = alternative(context, value.pointer, stored)
            value = value._replace(stored=stored)
        declaration = None if type.is_variable else _declaration(context, value)
        if declaration and (printer := type_printer_for(declaration.head)):
            with log.skipping(f"the printer for {type}", Mismatch, DamageError):
                if node := printer(context, value):
                    return Reading(node, None, match(declaration.head, type))
        inner = _inside(context, value, declaration)
        if inner is None:
            break
        assert declaration
        [constructor] = declaration.constructors
        bindings = match(constructor.result, type)
        if constructor.name != HIDDEN:
            inner = inner._replace(label=constructor.fields[0].label or "1", precedence=0, number=1)
            return Reading(applied(constructor, [inner])._replace(is_wrapper=True), None, bindings)
        value = typed(inner, bindings)
    else:
        value, declaration = value._replace(type=UNKNOWN), None
    if isinstance(stored, Scalar):
        return Reading(scalar_node(context, value.pointer, stored))
    if isinstance(stored, Opaque):
        return Reading(opaque_node(context, value.pointer, value.type, stored))
    elements = match(declaration.head, value.type) if declaration else None
    if declaration and not value.type.arguments and _is_plain(declaration):
        context.plain_types.add(value.type)
    if isinstance(stored, Record):
        printed = _printed(context, cell_of(context, value))
        if printed is None:
            return Reading(
                record_node(context, value.pointer, stored), None, match(stored.declared.result, value.type)
            )
        return (
            Reading(printed, None, elements)
            if isinstance(printed, Node)
            else _closure(context, printed, value.type, elements)
        )
    return _closure(context, context.closures.value_at(value.pointer), value.type, elements)


def _is_plain(declaration: Declaration) -> bool:
    """Whether its closures say all that its name does."""
    constructors = declaration.constructors
    is_one_field = len(constructors) == 1 and len(constructors[0].fields) == 1
    return declaration.kind is Kind.DATA and (not is_one_field or constructors[0].name in BOXES)


def _declaration(context: Context, value: Value) -> Declaration | None:
    """A library's interface file is not worth reading for a value that is still a thunk or a function."""
    type = value.type
    is_cheap = value.stored or context.has_read(type.module) or builtin(type.name, type.module)
    if not is_cheap and context.closures.value_at(value.pointer).type in _CODE:
        return None
    return context.types.declaration(type)


def _inside(context: Context, value: Value, declaration: Declaration | None) -> Value | None:
    """What a newtype or synonym stands for. A constructor unpacked to one pointer vanishes likewise."""
    if declaration is None or len(declaration.constructors) != 1:
        return None
    [constructor], stored = declaration.constructors, value.stored
    if declaration.kind is Kind.SYNONYM:
        return value._replace(type=constructor.fields[0].type)
    if isinstance(stored, Record):
        return member_value(context, value.pointer, stored.members[0]) if stored.is_newtype else None
    if stored or len(constructor.fields) != 1:
        return None
    if declaration.kind is not Kind.NEWTYPE:
        found = context.closures.value_at(value.pointer)
        if found.type in _CODE or builtin(declaration.head.name, declaration.head.module):
            return None
        name = found.constructor
        if (
            name
            and name.module == declaration.head.module
            and (name.name == constructor.name or not context.types.declares(name))
        ):
            return None
    return value._replace(type=constructor.fields[0].type)


def _printed(context: Context, cell: Cell) -> Node | Closure | None:
    constructor = cell.constructor
    if constructor and (printer := printer_for(constructor, isinstance(cell, Unpacked))):
        try:
            return printer(context, cell)
        except (Mismatch, DamageError) as error:
            log.skipped(f"the printer for {constructor.qualified}", repr(error))
    return None


def _closure(context: Context, closure: Closure, type: Type, elements: dict[str, Type] | None) -> Reading:
    if closure.address in context.shown:
        return Reading(None, closure)
    if constant := context.constants.get(closure.address):
        return Reading(constant, closure)
    if scalar := context.scalars.get(closure.table.address):
        return Reading(scalar_node(context, closure.address, scalar), closure)
    if record := context.records.get(closure.table.address):
        return _record(context, closure, record, type)
    constructor = closure.constructor
    if constructor is None:
        node = object_node(context, closure)
        return Reading(
            node._replace(is_thunk=True) if closure.type in _UNEVALUATED else node, closure, elements
        )
    printed = _printed(context, closure)
    if isinstance(printed, Node):
        if printed.constructor and isinstance(printed.parts, str):
            context.constants[closure.address] = printed
        return Reading(printed, closure, elements)
    if printed:
        return _closure(context, printed, type, elements)
    name, module = constructor.name, constructor.module
    # Without a type to hand down, the commonest need nothing but their names.
    if is_common(name, module) and (elements or (name not in _PLAIN and name[0] != "(")):
        declared = common_constructor(name, module)
        if declared and (len(declared.fields), 0) == (closure.table.pointers, closure.table.non_pointers):
            fields = [
                Value(pointer, 0, field.label or str(number), field.type, None, number)
                for number, (pointer, field) in enumerate(zip(closure.pointers, declared.fields), 1)
            ]
            return Reading(applied(declared, fields), closure, elements)
    if record := record_of(context, closure):
        context.records[closure.table.address] = record
        return _record(context, closure, record, type)
    return Reading(constructor_node(context, closure, constructor), closure)


def _record(context: Context, closure: Closure, record: Record, type: Type) -> Reading:
    bindings = match(record.declared.result, type) if type.arguments else None
    return Reading(record_node(context, closure.address, record), closure, bindings)


def record_of(context: Context, closure: Closure) -> Record | None:
    """None too for a constructor that needs no declaration to be shown."""
    constructor = closure.constructor
    if not constructor or constructor.name.startswith("C:") or printer_for(constructor):
        return None
    if is_common(constructor.name, constructor.module):
        return None
    if is_nullary(context.stop, closure) and not context.has_read(constructor.module):
        return None
    return context.types.record(closure, context.closures)
