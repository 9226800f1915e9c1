"""Single stack frames: their sizes and the words that they hold."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ..binary.closure_shapes import Tail
from ..binary.closure_types import FRAMES, SIZED_BY_CONTENTS, THUNKS, ClosureType
from ..binary.info_tables import MAX_BITMAP_WORDS, Bitmap
from ..closure_decode import Field
from ..errors import DamageError

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..binary.info_tables import InfoTable
    from ..closure_decode import Closure, Closures
    from ..discovery.runtime import Runtime

_ONE_RAW_WORD = Bitmap(size=1, bits=1)
_ORIG_THUNK_SYMBOL = "stg_orig_thunk_info_frame_info"


class Frame(NamedTuple):
    address: int
    table: InfoTable
    # With -forig-thunk-info: the thunk that an update frame will overwrite, from the frame after it.
    thunk: InfoTable | None = None


class FrameLayout(NamedTuple):
    """Sizes and offsets are in words, from the frame's info pointer."""

    table: InfoTable
    size: int
    pointers: tuple[int, ...]
    srt: int
    is_fixed: bool  # every frame with this info pointer has this layout


class Frames:
    def __init__(self, runtime: Runtime, closures: Closures) -> None:
        self._runtime = runtime
        self._memory = runtime.memory
        self._word = runtime.word_size
        self._closures = closures
        self._tables = closures.tables
        # The frame has a profiling header, though its bitmap does not say so.
        self._orig_thunk_words = runtime.layout.sizes.get("StgOrigThunkInfoFrame", 0) // self._word

    def table_at(self, address: int) -> InfoTable:
        info = self._memory.word(address)
        table = self._tables.find(info)
        if table is None or table.type not in FRAMES:
            raise DamageError(address, f"the word at {address:#x}, {info:#x}, does not start a stack frame")
        return table

    def could_name_thunk(self, table: InfoTable) -> bool:
        """Whether this is the orig-thunk frame's table, as far as can be told without seeing a frame."""
        if not self._orig_thunk_words or table.type != ClosureType.RET_SMALL:
            return False
        if self._tables.frame_bitmap(table) != _ONE_RAW_WORD:
            return False
        return self._runtime.symbol(_ORIG_THUNK_SYMBOL) in (None, table.address)

    def original_thunk(self, address: int, table: InfoTable) -> InfoTable | None:
        """The thunk that an orig-thunk frame names. No other frame holds a thunk's info pointer."""
        if not self.could_name_thunk(table):
            return None
        thunk = self._tables.find(self._runtime.field(address, "StgOrigThunkInfoFrame.info_ptr"))
        return thunk if thunk and thunk.type in THUNKS else None

    def size(self, address: int, table: InfoTable) -> int:
        """In words, with the info pointer."""
        if table.type == ClosureType.RET_FUN:
            arguments = self._runtime.field(address, "StgRetFun.size")
            if arguments > MAX_BITMAP_WORDS:
                raise DamageError(address, f"the frame at {address:#x} claims {arguments:,} words")
            return self._runtime.layout.sizes["StgRetFun"] // self._word + arguments
        if table.type == ClosureType.RET_BCO:
            return 2 + self._closures.argument_bitmap(self._memory.word(address + self._word)).size
        if self.original_thunk(address, table):
            return self._orig_thunk_words
        return 1 + self._tables.frame_bitmap(table).size

    def fields(self, frame: Frame) -> list[Field]:
        """The words after the info pointer."""
        address, table = frame.address, frame.table
        if table.type == ClosureType.RET_FUN:
            name, at = "fun", address + self._runtime.layout.offset("StgRetFun.fun")
        elif table.type == ClosureType.RET_BCO:
            name, at = "bco", address + self._word
        else:
            return self._closures.fields_by_bitmap(address + self._word, self._tables.frame_bitmap(table))
        code = Field(name, at, self._memory.word(at), is_pointer=True)
        return [
            code,
            *self._closures.fields_by_bitmap(at + self._word, self._closures.argument_bitmap(code.value)),
        ]

    def layout(self, address: int) -> FrameLayout:
        """Of the frame at an address. A loop over many may keep those that are fixed, by info pointer."""
        table = self.table_at(address)
        fields = self.fields(Frame(address, table))
        # A profiled orig-thunk frame is longer than its bitmap says.
        may_be_longer = self._runtime.way.profiled and self.could_name_thunk(table)
        return FrameLayout(
            table,
            self.size(address, table),
            tuple((field.address - address) // self._word for field in fields if field.is_pointer),
            self._tables.srt(table),
            table.type not in SIZED_BY_CONTENTS and not may_be_longer,
        )

    def identifying_words(self, frame: Frame) -> list[int] | None:
        """The addresses of the words that fix a frame's size and its thunk. None for bytecode."""
        offset = self._runtime.layout.offset
        if frame.thunk:
            return [frame.address, frame.address + offset("StgOrigThunkInfoFrame.info_ptr")]
        if frame.table.type == ClosureType.RET_FUN:
            return [frame.address, frame.address + offset("StgRetFun.size")]
        return None if frame.table.type == ClosureType.RET_BCO else [frame.address]

    def between(self, start: int, end: int) -> Iterator[Frame]:
        """Each frame in a range, orig-thunk and underflow frames too."""
        while start < end:
            table = self.table_at(start)
            size = self.size(start, table) * self._word
            if start + size > end:
                raise DamageError(start, f"the frame at {start:#x} runs past the end of its stack")
            yield Frame(start, table, self.original_thunk(start, table))
            start += size

    def extent(self, closure: Closure) -> tuple[int, int]:
        """Where the frames of a STACK, AP_STACK or CONTINUATION start and end."""
        end = closure.tail_address + closure.length * self._word
        if closure.shape.tail is Tail.FRAMES:
            return closure.tail_address, end
        sp = closure["sp"]
        if not closure.tail_address <= sp <= end or sp % self._word:
            raise DamageError(
                sp, f"the stack at {closure.address:#x} has a stack pointer, {sp:#x}, outside itself"
            )
        return sp, end

    def inside(self, closure: Closure) -> Iterator[Frame]:
        return self.between(*self.extent(closure))
