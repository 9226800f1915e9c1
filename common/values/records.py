"""Constructors whose declarations are known, as derived `Show` prints them."""

from __future__ import annotations

import struct
import sys
from typing import TYPE_CHECKING

from ..datatypes.storage import Opaque, Pointer, Record, Scalar
from ..datatypes.syntax import is_operator
from .literals import char_literal, float_literal
from .nodes import (
    APPLICATION,
    ATOM,
    CLOSE,
    FILL,
    FILLING_SPACE,
    OPEN,
    SPACE,
    Node,
    Part,
    Template,
    Value,
    integer,
    number,
    raw_word,
)

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..datatypes.declarations import DataCon
    from ..datatypes.storage import Member
    from ..datatypes.syntax import Type
    from .nodes import Context

_SUFFIXES = {"Int#": "#", "Word#": "##", "Char#": "#", "Float#": "#", "Double#": "##"}


def member_value(member: Member) -> Value:
    """With a boxed field's offset for its pointer, until it is `placed`."""
    label, type, storage, number = member
    offset, stored = (storage.offset, None) if isinstance(storage, Pointer) else (0, storage)
    return Value(offset, 0, label or str(number), type, stored, number)


def placed(context: Context, member: Value, address: int) -> Value:
    """A field of the closure at an address."""
    return Value(address if member.stored else context.memory.word(address + member.pointer), *member[1:])


def template_of(record: Record) -> Template:
    return Template(applied(record.declared, [*map(member_value, record.members)]), record.declared.result)


def filled(context: Context, template: Node, address: int) -> Node:
    if isinstance(template.parts, str):
        return template
    parts = [placed(context, part, address) if isinstance(part, Value) else part for part in template.parts]
    return Node(parts, *template[1:])


def applied(declared: DataCon, fields: Sequence[Value]) -> Node:
    name, parts = declared.name, list[Part]()
    if not fields:
        return Node(_prefix(name), constructor=name)
    if name.startswith("(,"):
        separated = [part for field in fields for part in (",", FILL, field)]
        return Node(("(", OPEN, *separated[2:], CLOSE, ")"), ATOM, "(...)", constructor=name)
    if declared.is_record:
        for field in fields:
            parts += ",", SPACE, f"{_prefix(field.label)} = ", field
        parts = [f"{_prefix(name)} {{", OPEN, *parts[2:], CLOSE, "}"]
        return Node(parts, APPLICATION, f"{_prefix(name)} {{...}}", constructor=name)
    if declared.fixity is not None:
        left, right = (field._replace(precedence=declared.fixity + 1) for field in fields)
        operator = name if is_operator(name) else f"`{name}`"
        parts = [left, SPACE, f"{operator} ", right]
        return Node(parts, declared.fixity, f"... {operator} ...", constructor=name)
    return prefixed(name, fields)


def prefixed(name: str, fields: Sequence[Value], *after: Part) -> Node:
    shown, is_unary = _prefix(name), len(fields) == 1
    spaced: list[Part] = [p for field in fields for p in (FILLING_SPACE, field._replace(precedence=ATOM))]
    parts = [f"{shown} ", spaced[1], *after] if is_unary else [shown, *spaced, *after]
    return Node(parts, APPLICATION, f"{shown} ...", constructor=name, is_wrapper=is_unary and name == "Just")


def _prefix(name: str) -> str:
    return f"({name})" if is_operator(name) else name


def scalar_value(context: Context, address: int, scalar: Scalar) -> int | float:
    data, machine = context.memory.read(address + scalar.offset, scalar.size), context.memory.machine
    if scalar.primitive in ("Float#", "Double#"):
        return float(struct.unpack(machine.struct_prefix + scalar.primitive[0].lower(), data)[0])
    value = int.from_bytes(data, machine.byte_order, signed=scalar.primitive.startswith("Int"))
    return value & 0xFFFFFFFF if scalar.primitive == "Char#" else value


def scalar_node(context: Context, address: int, scalar: Scalar) -> Node:
    value, primitive = scalar_value(context, address, scalar), scalar.primitive
    if isinstance(value, float):
        text = float_literal(value, scalar.size)
        node = number(text, float(text))  # So that the Float 0.1 equals 0.1.
    elif primitive == "Char#" and value <= sys.maxunicode:
        node = Node(char_literal(chr(value)), public="<character>", plain=chr(value))
    elif primitive in ("Addr#", "StablePtr#", "Char#"):
        return Node(f"0x{value:0{2 * scalar.size}x}", plain=value)
    else:
        node = integer(value)
    if scalar.boxed:
        return node
    if primitive in _SUFFIXES or context.stop.runtime.version >= (9, 8):
        text = f"{node.parts}{_SUFFIXES.get(primitive, '#' + primitive[:-1])}"
    elif primitive.startswith("Int"):
        text = f"(intTo{primitive} {node.parts}#)"
    else:
        text = f"(wordTo{primitive} {node.parts}##)"
    return node._replace(parts=text, precedence=ATOM)


def opaque_node(context: Context, address: int, type: Type, storage: Opaque) -> Node:
    """Its type's name, and the words that it was unpacked into."""
    parts: list[Part] = []
    for count, slot in enumerate(storage.slots, 1):
        if isinstance(slot, Pointer):
            parts += " ", Value(context.memory.word(address + slot.offset), ATOM, str(count))
        elif storage.is_typed:
            parts += " ", Value(address, 0, str(count), stored=slot._replace(boxed=True))
        else:
            parts.append(f" <raw {raw_word(context.memory.integer(address + slot.offset, slot.size))}>")
    return Node((f"<unpacked {type}:", *parts, ">"), ATOM, f"<unpacked {type}>", is_raw=not storage.is_typed)
