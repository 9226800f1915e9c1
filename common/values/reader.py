"""From where a value is, and its type if that is known, to its node."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from .. import log
from ..binary.closure_types import FUNCTIONS, UNEVALUATED, ClosureType
from ..datatypes.builtin import builtin, common_constructor, is_common
from ..datatypes.declarations import HIDDEN, Kind
from ..datatypes.primitives import BOXES
from ..datatypes.storage import Member, Opaque, Pointer, Record, Scalar, Sum
from ..datatypes.syntax import UNKNOWN, Type, match, substitute
from ..errors import DamageError
from . import arrays, base, concurrency, containers, numbers, sequences, times  # noqa: F401  # Their printers.
from .constructors import constructor_node, is_nullary
from .nodes import Mismatch, Node, Unpacked, Value, alternative, cell_of
from .objects import object_node
from .records import applied, filled, member_value, opaque_node, placed, scalar_node, template_of
from .registry import printer_for, type_printer_for

if TYPE_CHECKING:
    from ..binary.info_tables import Constructor
    from ..closure_decode import Closure
    from ..datatypes.declarations import Declaration
    from .nodes import Cell, Context

_MAX_UNWRAPPING = 32
_COMMONEST = ("Just", "Left", "Right")
_UNEVALUATED = UNEVALUATED | {ClosureType.BLACKHOLE}
_CODE = _UNEVALUATED | FUNCTIONS | {ClosureType.PAP}


class Reading(NamedTuple):
    node: Node | None  # None if the closure has been shown already
    closure: Closure | None = None  # the value's identity
    bindings: dict[str, Type] | None = None  # for the variables in the types of the node's parts


def typed(child: Value, bindings: dict[str, Type] | None) -> Value:
    """A part of a node, with the type that it has there."""
    type = child.type
    if type.arguments:
        return child._replace(type=substitute(type, bindings or {})) if type.has_variables else child
    return child._replace(type=bindings.get(type.name, UNKNOWN)) if bindings and type.is_variable else child


def read(context: Context, value: Value, unwrapped: int = 0) -> Reading:
    """`unwrapped` counts the synonyms and hidden newtypes that led here."""
    stored, type = value.stored, value.type
    if stored is None and (type in context.plain_types or type.is_variable):
        return _closure(context, context.closures.value_at(value.pointer), UNKNOWN, None)
    if isinstance(stored, Node):
        return Reading(stored)
    if isinstance(stored, Sum):
        stored = alternative(context, value.pointer, stored)
        value = value._replace(stored=stored)
    declaration = _declaration(context, value) if unwrapped < _MAX_UNWRAPPING else None
    elements = declaration and match(declaration.head, type)
    if declaration and (printer := type_printer_for(declaration.head)):
        with log.skipping(f"the printer for {type}", Mismatch, DamageError):
            if node := printer(context, value):
                return Reading(node, None, elements)
    if declaration and (inner := _inside(context, value, declaration)):
        [constructor] = declaration.constructors
        bindings = match(constructor.result, type)
        if constructor.name == HIDDEN:
            return read(context, typed(inner, bindings), unwrapped + 1)
        inner = inner._replace(label=constructor.fields[0].label or "1", precedence=0, number=1)
        return Reading(applied(constructor, [inner])._replace(is_wrapper=True), None, bindings)
    if isinstance(stored, Scalar):
        return Reading(scalar_node(context, value.pointer, stored))
    if isinstance(stored, Opaque):
        return Reading(opaque_node(context, value.pointer, type, stored))
    if declaration and not type.arguments and _is_plain(declaration):
        context.plain_types.add(type)
    if stored is None:
        return _closure(context, context.closures.value_at(value.pointer), type, elements)
    printed = _printed(context, cell_of(context, value))
    if printed is None:
        node = filled(context, template_of(stored).node, value.pointer)
        return Reading(node, None, match(stored.declared.result, type))
    if isinstance(printed, Node):
        return Reading(printed, None, elements)
    return _closure(context, printed, type, elements)


def _is_plain(declaration: Declaration) -> bool:
    """Whether its closures say all that its name does."""
    constructors = declaration.constructors
    is_one_field = len(constructors) == 1 and len(constructors[0].fields) == 1
    return declaration.kind is Kind.DATA and (not is_one_field or constructors[0].name in BOXES)


def _declaration(context: Context, value: Value) -> Declaration | None:
    """A library's interface file is not worth reading for a value that is still a thunk or a function."""
    type = value.type
    if type.is_variable:
        return None
    is_cheap = value.stored or context.has_read(type.module) or builtin(type.name, type.module)
    if not is_cheap and context.closures.value_at(value.pointer).type in _CODE:
        return None
    return context.types.declaration(type)


def _inside(context: Context, value: Value, declaration: Declaration) -> Value | None:
    """What a newtype or synonym stands for. A constructor unpacked to one pointer vanishes likewise."""
    if len(declaration.constructors) != 1:
        return None
    [constructor], stored = declaration.constructors, value.stored
    if declaration.kind is Kind.SYNONYM:
        return value._replace(type=constructor.fields[0].type)
    if isinstance(stored, Record):
        return placed(context, member_value(stored.members[0]), value.pointer) if stored.is_newtype else None
    if stored or len(constructor.fields) != 1:
        return None
    if declaration.kind is not Kind.NEWTYPE:
        found = context.closures.value_at(value.pointer)
        if found.type in _CODE or builtin(declaration.head.name, declaration.head.module):
            return None
        # The closure is the wrapper's own if it has its name, or one that the module may have left out.
        name = found.constructor
        is_at_home = name and name.module == declaration.head.module
        if name and is_at_home and (name.name == constructor.name or not context.types.declares(name)):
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
    """`elements` are the types of the parts that a printer gives."""
    info = closure.table.address
    if closure.address in context.shown:
        return Reading(None, closure)
    if info in context.scalars:
        return Reading(scalar_node(context, closure.address, context.scalars[info]), closure)
    template = context.templates.get(info)
    if template is None:
        constructor = closure.constructor
        if constructor is None:
            node = object_node(context, closure)._replace(is_thunk=closure.type in _UNEVALUATED)
            return Reading(node, closure, elements)
        printed = _printed(context, closure)
        if isinstance(printed, Node):
            return Reading(printed, closure, elements)
        if printed:
            return _closure(context, printed, type, elements)
        record = _common_record(closure, constructor, bool(elements)) or record_of(context, closure)
        if record is None:
            return Reading(constructor_node(context, closure, constructor), closure)
        template = template_of(record)
        if not printer_for(constructor):
            context.templates[info] = template
    bindings = match(template.result, type) if type.arguments else None
    return Reading(filled(context, template.node, closure.address), closure, bindings)


def _common_record(closure: Closure, constructor: Constructor, is_typed: bool) -> Record | None:
    """Without a type to hand down, the commonest are not worth parsing a declaration for."""
    _, module, name = constructor
    if not is_common(name, module) or (name in _COMMONEST and not is_typed):
        return None
    declared = common_constructor(name, module)
    if not declared or (closure.table.pointers, closure.table.non_pointers) != (len(declared.fields), 0):
        return None
    slots = tuple(Pointer(slot.offset) for slot in closure.shape.slots)
    members = (
        Member(field.label, field.type, slot, number)
        for number, (field, slot) in enumerate(zip(declared.fields, slots), 1)
    )
    return Record(constructor, declared, tuple(members), slots)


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
