"""The info tables that lie among machine code, found by looking through the code."""

from __future__ import annotations

import re
from functools import cached_property
from typing import TYPE_CHECKING

from ..errors import DamageError
from ..target.scan import small_numbers
from .closure_types import CONSTRUCTORS, FRAMES, FUNCTIONS, THUNKS, ClosureType

if TYPE_CHECKING:
    from collections.abc import Collection, Iterator

    from ..discovery.reader import Reader
    from ..target.image import Segment
    from .info_tables import InfoTable, InfoTables

ANY_TYPE = frozenset(ClosureType)
_NO_TYPE = bytes(0 if number in ANY_TYPE else 255 for number in range(256))
_BLOCK = 1 << 16
_MAX_SLOW_ENTRY_BYTES = 512
_MAX_CLOSURES_BYTES = 1 << 18
_MAX_ARITY = 1024
_DESCRIPTION = re.compile(r"[\w+.-]+")
_SRT_TARGETS = CONSTRUCTORS | {ClosureType.FUN_STATIC, ClosureType.THUNK_STATIC, ClosureType.IND_STATIC}


class CodeTables:
    """Instructions, and the other fields of a real table, can look like a table; `is_real` sorts them out."""

    def __init__(self, runtime: Reader, tables: InfoTables) -> None:
        self._runtime = runtime
        self._tables = tables
        self._word = runtime.word_size
        # GHC's code generator for AArch64 aligns return points only as instructions.
        self._step = 4 if runtime.machine.cpu == "aarch64" else runtime.word_size
        self._blocks: dict[int, bytes] = {}

    @cached_property
    def _segments(self) -> list[Segment]:
        return [
            each for image in self._runtime.images.all for each in image.segments if "x" in each.permissions
        ]

    def _types(self, block: int) -> bytes:
        """For each place in a block where an info pointer could point, the type that its table would have."""
        if block not in self._blocks:
            start, end = block - self._word, block + _BLOCK
            data = bytearray(end - start)
            for segment in self._segments:
                for at, piece in self._runtime.memory.pieces(
                    max(start, segment.start), min(end, segment.end)
                ):
                    data[at - start : at - start + len(piece)] = piece
            numbers = small_numbers(bytes(data), self._step, self._runtime.machine)
            # A table's own counts can pass for a type. Then the real type follows, where code should be.
            ahead = self._word // self._step
            kept = int.from_bytes(numbers[:-ahead], "big") & int.from_bytes(
                numbers[ahead:].translate(_NO_TYPE), "big"
            )
            self._blocks[block] = kept.to_bytes(len(numbers) - ahead, "big")
        return self._blocks[block]

    def between(
        self, low: int, high: int, types: Collection[int] = ANY_TYPE, *, backwards: bool = False
    ) -> Iterator[InfoTable]:
        """The tables with info pointers from `low` to `high`, both included."""
        return filter(self.is_real, self._candidates(low, high, types, backwards=backwards))

    def function_entered_at(self, pc: int, limit: int | None) -> InfoTable | None:
        """The function whose slow entry holds `pc`. That code comes first, then the function's closures."""
        if not any(self.between(pc + 1, pc + _MAX_SLOW_ENTRY_BYTES)):
            return None
        high = min(pc + _MAX_CLOSURES_BYTES, limit or pc + _MAX_CLOSURES_BYTES)
        for function in self._candidates(pc + 1, high, FUNCTIONS, backwards=False):
            entry = self._tables.slow_entry(function)
            if entry and pc - _MAX_SLOW_ENTRY_BYTES < entry <= pc and not any(self.between(entry, pc)):
                return function
            if function.type == ClosureType.FUN_STATIC and self.is_real(function):
                break  # the end of this top-level binding
        return None

    def _candidates(
        self, low: int, high: int, types: Collection[int], *, backwards: bool
    ) -> Iterator[InfoTable]:
        if not self._runtime.tables_next_to_code:
            return
        wanted = re.compile(b"[" + re.escape(bytes(sorted(types))) + b"]")
        blocks = range(low - low % _BLOCK, high + 1, _BLOCK)
        for block in reversed(blocks) if backwards else blocks:
            first = max(0, -((block - low) // self._step))
            numbers = self._types(block)[first : (high - block) // self._step + 1]
            for match in wanted.finditer(numbers[::-1] if backwards else numbers):
                index = first + (len(numbers) - match.end() if backwards else match.start())
                if table := self._tables.find(block + index * self._step):
                    yield table

    def is_real(self, table: InfoTable) -> bool:
        try:
            if table.type in CONSTRUCTORS:
                constructor = self._tables.constructor(table)
                return _DESCRIPTION.fullmatch(constructor.unit or constructor.name) is not None
            if table.type in FUNCTIONS:
                self._tables.argument_bitmap(table)
                if not 0 < self._tables.arity(table) <= _MAX_ARITY:
                    return False
            if table.type not in FUNCTIONS | THUNKS | {ClosureType.RET_SMALL, ClosureType.RET_BIG}:
                # Only the runtime has these.
                return not table.srt_or_tag and (table.type not in FRAMES or table.layout < 1 << 12)
            srt = self._tables.srt(table)
            target = srt and self._tables.find(self._runtime.memory.word(srt & -self._word))
            return not srt or bool(target and target.type in _SRT_TARGETS)
        except DamageError:
            return False
