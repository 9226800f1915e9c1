"""Info tables (`rts/storage/InfoTables.h`): what an info pointer says about its closure or frame."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from ..discovery.structures import type_offset
from ..errors import DamageError, UnreadableError
from .closure_shapes import Shape, shape_of
from .closure_types import CONSTRUCTORS, FRAMES, FUNCTIONS, THUNKS, ClosureType

if TYPE_CHECKING:
    from ..discovery.reader import Reader
    from ..target.memory import Memory

_TYPES = {int(member): member for member in ClosureType}
_MAX_FIELDS = 1 << 16
MAX_BITMAP_WORDS = 1 << 20

# The argument patterns of rts/storage/FunTypes.h: a pointer, another word, a float, a double, a 64-bit
# integer, and X, Y and Z for the three widths of vector.
_SMALL_BITMAP, _LARGE_BITMAP = 0, 1
_PATTERNS = dict(
    enumerate(
        [
            *("", "N", "P", "F", "D", "L", "X", "Y", "Z", "NN", "NP", "PN", "PP"),
            *("NNN", "NNP", "NPN", "NPP", "PNN", "PNP", "PPN"),
            *("P" * count for count in range(3, 9)),
        ],
        start=3,
    )
)
_WIDE_BYTES = {"D": 8, "L": 8, "X": 16, "Y": 32, "Z": 64}
# The variants of CONSTR, FUN and THUNK whose names give their pointer and non-pointer counts.
_NAMED_COUNTS = {
    member: (int(name[-3]), int(name[-1]))
    for name, member in ClosureType.__members__.items()
    if name[-1] in "012"
}
_DESCRIPTION = re.compile(r"([^:\s]+):((?:[^\W\d_][\w']*\.)+)(.+)", re.DOTALL)


class Bitmap(NamedTuple):
    size: int  # in words
    bits: int  # a set bit marks a word that is not a pointer

    def is_pointer(self, index: int) -> bool:
        return not self.bits >> index & 1


class Constructor(NamedTuple):
    unit: str  # empty, like the module, for the runtime's own constructors
    module: str
    name: str

    @property
    def qualified(self) -> str:
        return f"{self.module}.{self.name}" if self.module else self.name


class InfoTable(NamedTuple):
    address: int  # the info pointer
    type: ClosureType
    layout: int  # a bitmap, a selector's index, or the next two
    pointers: int
    non_pointers: int
    srt_or_tag: int


class InfoTables:
    def __init__(self, runtime: Reader) -> None:
        self._runtime = runtime
        self._memory = runtime.memory
        self._word = word = runtime.word_size
        self._limit = 1 << 8 * word
        self._next_to_code = runtime.tables_next_to_code
        profiling = 2 * word if runtime.way.profiled else 0
        # From the info pointer to the type, the layout word, and where type-specific fields begin.
        self.type_offset = type_offset(runtime, next_to_code=self._next_to_code)
        self._layout_at = self.type_offset - word
        self._edge = -2 * word - profiling if self._next_to_code else 3 * word + profiling
        self._offset_size = 4 if runtime.machine.cpu == "x86_64" else word
        self.inline_srt = self._next_to_code and (
            runtime.machine.cpu == "x86_64" or (word == 8 and runtime.version >= (9, 6, 0))
        )
        self._size_bits = runtime.layout.constants["BITMAP_BITS_SHIFT"]
        self._tables: dict[int, InfoTable | None] = {}
        self._constructors: dict[int, Constructor] = {}
        self._shapes: dict[tuple[ClosureType, int, int], Shape] = {}

    def find(self, address: int) -> InfoTable | None:
        """The table, if `address` is plausibly an info pointer."""
        if address in self._tables:
            return self._tables[address]
        try:
            table = self._read(address)
        except UnreadableError:
            table = None
        # Outside the images, what is no table now may be one later.
        if table or self._runtime.images.segment_at(address):
            self._tables[address] = table
        return table

    def at(self, address: int) -> InfoTable:
        table = self.find(address)
        if table is None:
            raise DamageError(address, f"{address:#x} is not an info pointer")
        return table

    def _read(self, address: int) -> InfoTable | None:
        if address % 4 or not self._runtime.is_code(self.entry_code(address)):
            return None
        half, order = self._word // 2, self._runtime.machine.byte_order
        data = self._memory.read(address + self._layout_at, 2 * self._word)
        pointers, others, number, srt = (
            int.from_bytes(data[n * half : n * half + half], order) for n in range(4)
        )
        kind = _TYPES.get(number)
        if kind is None:
            return None
        table = InfoTable(address, kind, int.from_bytes(data[: self._word], order), pointers, others, srt)
        return table if self._is_consistent(table) else None

    def _is_consistent(self, table: InfoTable) -> bool:
        if table.type in _NAMED_COUNTS:
            return (table.pointers, table.non_pointers) == _NAMED_COUNTS[table.type]
        if table.type == ClosureType.RET_BIG:
            return 0 < self._memory.word(self._reference(table, self._layout_at)) <= MAX_BITMAP_WORDS
        if table.type in FRAMES:
            size, bits = self._small_bitmap(table.layout)
            return size <= 8 * self._word - self._size_bits and bits >> size == 0
        return table.pointers < _MAX_FIELDS and table.non_pointers < _MAX_FIELDS

    def shape(self, table: InfoTable) -> Shape:
        key = table.type, table.pointers, table.non_pointers
        if key not in self._shapes:
            if table.type in FRAMES:
                raise DamageError(table.address, f"{table.address:#x} describes a stack frame, not a closure")
            if (shape := shape_of(*key, self._runtime.layout)) is None:
                raise DamageError(table.address, f"this runtime has no {table.type.name} closures")
            self._shapes[key] = shape
        return self._shapes[key]

    def entry_code(self, address: int) -> int:
        return address if self._next_to_code else self._memory.word(address)

    def _reference(self, table: InfoTable, offset: int) -> int:
        """Follow a field that holds a pointer or, next to code, a distance from the info pointer."""
        if not self._next_to_code:
            return self._memory.word(table.address + offset)
        distance = self._memory.integer(table.address + offset, self._offset_size, signed=True)
        return (table.address + distance) % self._limit

    def _extra(self, index: int) -> int:
        """The offset of a type-specific word. They run away from the standard table on either side."""
        return (
            self._edge - (index + 1) * self._word if self._next_to_code else self._edge + index * self._word
        )

    def constructor(self, table: InfoTable) -> Constructor:
        if table.address not in self._constructors:
            description = self._memory.c_string(self._reference(table, self._extra(0)), 1024)
            self._constructors[table.address] = parse_constructor(description)
        return self._constructors[table.address]

    def profiling_strings(self, table: InfoTable) -> tuple[str, str] | None:
        """The type and description that a profiled build records."""
        if not self._runtime.way.profiled or table.type in FRAMES:
            return None
        first = self._layout_at - 2 * self._word
        kind, description = (self._reference(table, first + n * self._word) for n in (0, 1))
        return self._memory.c_string(kind, 1024), self._memory.c_string(description, 1024)

    def arity(self, function: InfoTable) -> int:
        return self._memory.integer(function.address + self._extra(0) + self._word // 2, self._word // 2)

    def srt(self, table: InfoTable) -> int:
        """The closure through which a frame, thunk or function keeps static closures alive, or 0."""
        if not table.srt_or_tag or table.type in CONSTRUCTORS:
            return 0
        if table.type not in FUNCTIONS and table.type not in THUNKS and table.type not in FRAMES:
            return 0
        if self.inline_srt:
            return (table.address + table.srt_or_tag - (table.srt_or_tag >> 31 << 32)) % self._limit
        return self._reference(table, self._extra(1 if table.type in FUNCTIONS else 0))

    def _small_bitmap(self, word: int) -> Bitmap:
        return Bitmap(word & (1 << self._size_bits) - 1, word >> self._size_bits)

    def frame_bitmap(self, frame: InfoTable) -> Bitmap:
        """The words after a frame's info pointer. RET_FUN and RET_BCO take theirs from a closure instead."""
        if frame.type == ClosureType.RET_BIG:
            return large_bitmap(self._memory, self._reference(frame, self._layout_at))
        return self._small_bitmap(frame.layout)

    def _pattern(self, function: InfoTable) -> int:
        return self._memory.integer(function.address + self._extra(0), self._word // 2)

    def argument_kinds(self, function: InfoTable) -> str | None:
        """N, P, F, D, L or V for each argument, where the function has one of the standard patterns."""
        kinds = _PATTERNS.get(self._pattern(function))
        return kinds and re.sub("[XYZ]", "V", kinds)

    def slow_entry(self, function: InfoTable) -> int | None:
        """The code that loads the arguments from the stack. Standard patterns have none."""
        if self._pattern(function) not in (_SMALL_BITMAP, _LARGE_BITMAP):
            return None
        return self._reference(function, self._extra(2 if self.inline_srt else 3))

    def argument_bitmap(self, function: InfoTable) -> Bitmap:
        pattern = self._pattern(function)
        bitmap_at = self._extra(1 if self.inline_srt else 2)
        if pattern == _SMALL_BITMAP:
            return self._small_bitmap(self._memory.word(function.address + bitmap_at))
        if pattern == _LARGE_BITMAP:
            return large_bitmap(self._memory, self._reference(function, bitmap_at))
        if pattern not in _PATTERNS:
            raise DamageError(
                function.address, f"the function at {function.address:#x} has no argument pattern"
            )
        words = "".join(
            kind * (_WIDE_BYTES.get(kind, self._word) // self._word) for kind in _PATTERNS[pattern]
        )
        return Bitmap(len(words), sum(1 << index for index, kind in enumerate(words) if kind != "P"))


def large_bitmap(memory: Memory, address: int) -> Bitmap:
    size, word = memory.word(address), memory.word_size
    if size > MAX_BITMAP_WORDS:
        raise DamageError(address, f"the bitmap at {address:#x} claims {size:,} words")
    words = memory.words(address + word, -(-size // (8 * word)))
    bits = int.from_bytes(b"".join(each.to_bytes(word, "little") for each in words), "little")
    return Bitmap(size, bits & (1 << size) - 1)


def parse_constructor(description: str) -> Constructor:
    """Split `unit:Module.Name`. The name may itself hold dots and colons, as in `main:Main.:.:`."""
    match = _DESCRIPTION.fullmatch(description)
    return Constructor(match[1], match[2][:-1], match[3]) if match else Constructor("", "", description)
