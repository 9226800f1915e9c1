"""What a closure's fields are called, in every command."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ..datatypes.storage import Record, Scalar, slots_of
from .nodes import Context, Limits
from .reader import record_of

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..closure_decode import Closure
    from ..datatypes.syntax import Type
    from ..stop import Stop


class NamedField(NamedTuple):
    """A pointer or number in a closure. Numbers narrower than a word are apart if their types are known."""

    number: int  # from 1, in the order of the closure: pointers come first
    name: str  # a record's or the runtime's, such as `limits.maxBody`; else the number
    address: int
    size: int
    value: int
    is_pointer: bool
    type: Type | None = None  # of the source's field that it is, or is part of
    scalar: Scalar | None = None


def named_fields(stop: Stop, closure: Closure) -> list[NamedField]:
    """The fixed fields, in the order of their addresses."""
    record, word = record_of(Context(stop, Limits()), closure), stop.memory.word_size
    if record is None:
        pairs = sorted(zip(closure.fields(), closure.shape.slots), key=lambda pair: pair[0].address)
        return [
            NamedField(n, str(n) if f.name.isdigit() else f.name, f.address, slot.size, f.value, f.is_pointer)
            for n, (f, slot) in enumerate(pairs, 1)
        ]
    owners, fields = {offset: (name, type) for offset, name, type in _owners(record)}, []
    for number, slot in enumerate(record.slots, 1):
        scalar, address = slot if isinstance(slot, Scalar) else None, closure.address + slot.offset
        (name, type), size = owners.get(slot.offset, (None, None)), scalar.size if scalar else word
        value = stop.memory.integer(address, size)
        fields.append(NamedField(number, name or str(number), address, size, value, not scalar, type, scalar))
    return fields


def _owners(record: Record) -> Iterator[tuple[int, str | None, Type]]:
    for label, type, storage, _ in record.members:
        if label and isinstance(storage, Record) and storage.declared.is_record and not storage.is_newtype:
            yield from ((offset, f"{label}.{name}", inner) for offset, name, inner in _owners(storage))
        else:
            yield from ((slot.offset, label, type) for slot in slots_of(storage))


def field_name(stop: Stop, closure: Closure, address: int) -> str | None:
    """Of the fixed field that covers an address."""
    return next((f.name for f in named_fields(stop, closure) if 0 <= address - f.address < f.size), None)
