"""What stacks refer to at close range: the values in their frames, and those that their code was given."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...binary.closure_types import FUNCTIONS, MUT_VARS, MVARS, UNEVALUATED, ClosureType
from ...closure_decode import name_of
from ...errors import DamageError
from ...rts.io_managers import selected

if TYPE_CHECKING:
    from collections.abc import Hashable, Iterable

    from ...closure_decode import Closure, Closures
    from .references import References

T = ClosureType
MAX_FIELDS = 16
VARIABLES = MVARS | MUT_VARS | {T.TVAR}
_SHARED = VARIABLES | {T.TSO}
_STATIC = {T.FUN_STATIC, T.THUNK_STATIC}
_CODE = (FUNCTIONS | UNEVALUATED | {T.PAP}) - _STATIC
_BOXES = ("MVar", "TVar", "STRef", "ThreadId")
_CONTENTS = {**dict.fromkeys(MVARS, "value"), **dict.fromkeys(MUT_VARS, "var"), T.TVAR: "current_value"}


class Mentions:
    def __init__(self, closures: Closures, references: References, records: Iterable[str]) -> None:
        """`records` names the constructors that libraries keep their variables in. No other is entered."""
        self._closures = closures
        self._references = references
        self._records = frozenset(records)
        self._values: dict[int, Closure | None] = {}
        self._found: dict[tuple[int, int], list[Closure]] = {}

    def value(self, pointer: int) -> Closure | None:
        """Through indirections, and through the box around a variable or a thread."""
        if pointer not in self._values:
            try:
                closure = selected(self._closures, pointer)
                boxed = closure.pointers if name_of(closure) in _BOXES else None
                self._values[pointer] = self._closures.value_at(boxed[0]) if boxed else closure
            except DamageError:
                self._values[pointer] = None
        return self._values[pointer]

    def contents(self, variable: int) -> Closure | None:
        closure = self.value(variable)
        return self.value(closure[_CONTENTS[closure.type]]) if closure and closure.type in _CONTENTS else None

    def field(self, closure: Closure | None, index: int) -> Closure | None:
        pointers = closure.pointers if closure else []
        return self.value(pointers[index]) if -len(pointers) <= index < len(pointers) else None

    def of(self, pointers: Iterable[int], depth: int = 3) -> list[Closure]:
        return [closure for pointer in pointers for closure in self._of(pointer, depth)]

    def addresses(self, pointers: Iterable[int], depth: int = 3) -> set[int]:
        """Of the variables and the threads."""
        return {each.address for each in self.of(pointers, depth) if each.type in _SHARED}

    def code_shape(self, pointer: int, depth: int = 3) -> Hashable | None:
        """Equal for closures that one expression made. None for data and for top-level code."""
        value = self.value(pointer)
        if not value or value.type not in _CODE:
            return None
        fields = self.of(self._references.children(value.address)[:MAX_FIELDS], 0) if depth else ()
        return value.table.address, *(
            each.table.address if each.type in _STATIC else self.code_shape(each.address, depth - 1)
            for each in fields
        )

    def _of(self, pointer: int, depth: int) -> list[Closure]:
        if (pointer, depth) not in self._found:
            value = self.value(pointer)
            found = [value] if value else []
            if value and depth and (value.type in _CODE or name_of(value) in self._records):
                inner = self.of(self._references.children(value.address)[:MAX_FIELDS], depth - 1)
                found += {each.address: each for each in inner}.values()
            self._found[pointer, depth] = found
        return self._found[pointer, depth]
