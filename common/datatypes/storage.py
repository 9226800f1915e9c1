"""Where each field of a constructor lies. Offsets are from the start of the closure that holds them."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ..binary.info_tables import Constructor
    from .declarations import DataCon
    from .syntax import Type


class Pointer(NamedTuple):
    offset: int


class Scalar(NamedTuple):
    offset: int
    size: int
    primitive: str  # such as `Int8#`
    boxed: bool = False  # whether the source has `Int8`


class Member(NamedTuple):
    label: str | None
    type: Type
    storage: Storage
    number: int = 0  # of its first slot, from 1; 0 if it takes no room


class Record(NamedTuple):
    """A constructor's fields, in its own closure or unpacked into another's."""

    constructor: Constructor
    declared: DataCon
    members: tuple[Member, ...]
    slots: tuple[Pointer | Scalar, ...]  # in the order of their addresses
    is_newtype: bool = False


class Sum(NamedTuple):
    slots: tuple[Pointer | Scalar, ...]  # the tag, which counts from 1, and then the rest
    alternatives: tuple[Record, ...]


class Opaque(NamedTuple):
    """An unpacked value of a type whose declaration is missing."""

    slots: tuple[Pointer | Scalar, ...]
    is_typed: bool  # false if even the kinds of its words are unknown


Storage = Pointer | Scalar | Record | Sum | Opaque


def slots_of(storage: Storage) -> tuple[Pointer | Scalar, ...]:
    return (storage,) if isinstance(storage, Pointer | Scalar) else storage.slots
