"""Closures as typed values. Reading one never forces it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple, Protocol

from .binary.closure_shapes import BLOCKED_ON_CLOSURE, Role, Shape, Slot, Tail
from .binary.closure_types import CONSTRUCTORS, FRAMES, FUNCTIONS, INDIRECTIONS, MVARS, ClosureType
from .binary.info_tables import large_bitmap
from .errors import DamageError

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .binary.info_tables import Bitmap, Constructor, InfoTable, InfoTables
    from .discovery.runtime import Runtime

_MAX_INDIRECTIONS = 1000
_MAX_CLOSURE_BYTES = 1 << 40
_EVALUATION_OWNERS = (ClosureType.TSO, ClosureType.BLOCKING_QUEUE)
# The parallel collector locks a stack that it is copying, as threads lock an MVar. Only the header changes.
_LOCKABLE = MVARS | {ClosureType.STACK}


class Field(NamedTuple):
    """One word of a closure or a stack frame."""

    name: str
    address: int
    value: int
    is_pointer: bool


class Closure:
    __slots__ = ("_decoder", "address", "shape", "table", "type")

    def __init__(self, decoder: Closures, address: int, table: InfoTable, shape: Shape) -> None:
        self._decoder = decoder
        self.address = address  # untagged, and of the new copy if the collector has moved it
        self.table = table
        self.type = table.type
        self.shape = shape

    def __repr__(self) -> str:
        return f"<{self.type.name} at {self.address:#x}>"

    def _value(self, slot: Slot) -> int:
        memory, at = self._decoder.memory, self.address + slot.offset
        return memory.word(at) if slot.size == memory.word_size else memory.integer(at, slot.size)

    def __getitem__(self, name: str) -> int:
        """A field by its name in the runtime's headers."""
        for slot in self.shape.slots:
            if slot.name == name:
                return self._value(slot)
        raise DamageError(self.address, f"the {self.type.name} at {self.address:#x} has no field {name}")

    @property
    def size(self) -> int:
        """In bytes."""
        shape = self.shape
        size = shape.fixed_size + (self._value(shape.extent) * shape.extent_unit if shape.extent else 0)
        return size + -size % self._decoder.memory.word_size

    @property
    def constructor(self) -> Constructor | None:
        return self._decoder.tables.constructor(self.table) if self.type in CONSTRUCTORS else None

    @property
    def pointers(self) -> list[int]:
        """The fixed fields that keep closures alive. For a constructor: its boxed fields, in source order."""
        word, address = self._decoder.memory.word, self.address
        return [word(address + slot.offset) for slot in self.shape.slots if slot.role is Role.POINTER]

    @property
    def words(self) -> list[int]:
        """The fixed fields that are not closures. A constructor's have no recorded type or order."""
        return [self._value(slot) for slot in self.shape.slots if slot.role is Role.WORD]

    @property
    def length(self) -> int:
        """The number of items in the tail: bytes, elements, argument words or stack words."""
        if self.shape.length is None:
            return 0
        length, size = self._value(self.shape.length), self.size
        item = 1 if self.shape.tail is Tail.BYTES else self._decoder.memory.word_size
        fits = self.shape.tail_offset + length * item <= size <= _MAX_CLOSURE_BYTES
        if not fits or not self._decoder.memory.is_readable(self.address + size - 1):
            raise DamageError(
                self.address, f"the {self.type.name} at {self.address:#x} claims {length:,} items"
            )
        return length

    @property
    def tail_address(self) -> int:
        return self.address + self.shape.tail_offset

    def fields(self) -> list[Field]:
        return [
            Field(slot.name, self.address + slot.offset, self._value(slot), self._holds_pointer(slot))
            for slot in self.shape.slots
        ]

    def _holds_pointer(self, slot: Slot) -> bool:
        if slot.role is Role.BLOCKER:
            return self["why_blocked"] in self._decoder.blocked_on_closure
        return slot.role is not Role.WORD and self._value(slot) != 0

    def items(self) -> Iterator[Field]:
        """The elements of an array, the arguments of an application or the log of a transaction.

        Bytes are at `tail_address`, and `Frames.inside` reads frames.
        """
        decoder, start = self._decoder, self.tail_address
        if self.shape.tail is Tail.POINTERS:
            for index in range(self.length):
                at = start + index * decoder.memory.word_size
                yield Field(str(index), at, decoder.memory.word(at), is_pointer=True)
        elif self.shape.tail is Tail.ARGUMENTS:
            bitmap = decoder.argument_bitmap(self["fun"])
            yield from decoder.fields_by_bitmap(start, bitmap._replace(size=min(bitmap.size, self.length)))
        elif self.shape.tail is Tail.TRANSACTION:
            layout = decoder.layout
            for index in range(min(self.length, layout.constants["TREC_CHUNK_NUM_ENTRIES"])):
                for name in ("tvar", "expected_value", "new_value"):
                    at = start + index * layout.sizes["TRecEntry"] + layout.offset(f"TRecEntry.{name}")
                    yield Field(f"{index}.{name}", at, decoder.memory.word(at), is_pointer=True)


class HasConstructor(Protocol):
    @property
    def constructor(self) -> Constructor | None: ...


def name_of(value: HasConstructor | None) -> str:
    """Its constructor's; empty if it is none."""
    constructor = value and value.constructor
    return constructor.name if constructor else ""


class Closures:
    def __init__(self, runtime: Runtime, tables: InfoTables) -> None:
        self.memory = runtime.memory
        self.layout = runtime.layout
        self.tables = tables
        self.tag_mask = runtime.word_size - 1
        self.blocked_on_closure = {runtime.layout.constants[name] for name in BLOCKED_ON_CLOSURE}
        self.shape = tables.shape
        self._familiar: dict[int, tuple[InfoTable, Shape]] = {}  # by info pointer

    def at(self, pointer: int) -> Closure:
        """The closure that a possibly tagged pointer refers to, through a forwarding pointer if need be."""
        original = address = pointer & ~self.tag_mask
        if not address:
            raise DamageError(pointer, f"{pointer:#x} is a null pointer, not a closure")
        header = info = self.memory.word(address)
        if familiar := self._familiar.get(header):
            return Closure(self, address, *familiar)
        if header & 1 and self.memory.is_readable(header - 1):
            address = header & ~self.tag_mask
            info = self.memory.word(address)
        table = self.tables.find(info)
        if table is None:
            raise DamageError(
                original, f"{original:#x} is not a closure: its header, {header:#x}, is no info pointer"
            )
        if table.type in FRAMES:
            raise DamageError(original, f"{original:#x} is a stack frame, not a closure")
        return Closure(self, address, *self._familiar.setdefault(info, (table, self.shape(table))))

    def find(self, pointer: int) -> Closure | None:
        """As `at`, for a word that may be anything."""
        try:
            return self.at(pointer)
        except DamageError:
            return None

    def find_value(self, pointer: int) -> Closure | None:
        try:
            return self.value_at(pointer)
        except DamageError:
            return None

    def expect(self, pointer: int, *types: ClosureType) -> Closure:
        closure = self.at(pointer)
        if closure.type == ClosureType.WHITEHOLE and types[0] in _LOCKABLE:
            table = closure.table._replace(type=types[0])
            return Closure(self, closure.address, table, self.shape(table))
        if closure.type not in types:
            raise DamageError(
                pointer, f"{pointer:#x} is a {closure.type.name}, where a {types[0].name} should be"
            )
        return closure

    def value_at(self, pointer: int) -> Closure:
        """As `at`, but through indirections. A BLACKHOLE comes back only while it is being evaluated."""
        closure = self.at(pointer)
        for _ in range(_MAX_INDIRECTIONS):
            if closure.type not in INDIRECTIONS:
                return closure
            target = self.at(closure["indirectee"])
            if closure.type == ClosureType.BLACKHOLE and target.type in _EVALUATION_OWNERS:
                return closure
            closure = target
        raise DamageError(pointer, f"the indirections from {pointer:#x} do not end")

    def unapplied(self, pointer: int) -> Closure:
        """As `value_at`, but of a partial application, its function."""
        closure = self.value_at(pointer)
        return self.value_at(closure["fun"]) if closure.type == ClosureType.PAP else closure

    def evaluator(self, black_hole: Closure) -> Closure:
        """The TSO that is evaluating a black hole."""
        owner = self.expect(black_hole["indirectee"], *_EVALUATION_OWNERS)
        return owner if owner.type == ClosureType.TSO else self.expect(owner["owner"], ClosureType.TSO)

    def is_empty(self, mvar: Closure) -> bool:
        constructor = self.at(mvar["value"]).constructor
        return constructor is not None and constructor.qualified == "END_TSO_QUEUE"

    def caf_code(self, address: int) -> InfoTable | None:
        """The table that an entered CAF had. The debugging runtime reuses the word where it is saved."""
        try:
            table = self.tables.find(self.expect(address, ClosureType.IND_STATIC)["saved_info"])
        except DamageError:
            return None
        return table if table and table.type == ClosureType.THUNK_STATIC else None

    def argument_bitmap(self, function_pointer: int) -> Bitmap:
        """The layout of a function's arguments. For bytecode, also that of a frame that returns to it."""
        function = self.value_at(function_pointer)
        if function.type == ClosureType.BCO:
            return large_bitmap(self.memory, function.address + self.layout.offset("StgBCO.bitmap"))
        if function.type not in FUNCTIONS and function.type != ClosureType.CONTINUATION:
            raise DamageError(
                function_pointer, f"{function_pointer:#x} is a {function.type.name}, not a function"
            )
        return self.tables.argument_bitmap(function.table)

    def fields_by_bitmap(self, address: int, bitmap: Bitmap) -> list[Field]:
        return [
            Field(str(index), address + index * self.memory.word_size, value, bitmap.is_pointer(index))
            for index, value in enumerate(self.memory.words(address, bitmap.size))
        ]
