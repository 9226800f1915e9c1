"""The Haskell value beside a `StgClosure *`, and its fields beneath it."""

from __future__ import annotations

import struct

import lldb


def closure_summary(value: lldb.SBValue, _namespace: dict[str, object]) -> str:
    from ghc_common.debugger.summary import summarise
    from ghc_common.errors import InspectError

    from .session import element_limit, program_in

    target, pointer = value.GetTarget(), value.GetValueAsUnsigned()
    try:
        return summarise(program_in(target), pointer, element_limit(target.GetDebugger())) if pointer else ""
    except InspectError:
        return ""


class ClosureChildren:
    def __init__(self, value: lldb.SBValue, _namespace: dict[str, object]) -> None:
        self._value = value
        self._read: list[lldb.SBValue] | None = None

    def update(self) -> bool:
        self._read = None
        return False

    def has_children(self) -> bool:
        return True

    def num_children(self) -> int:
        return len(self._children())

    def get_child_at_index(self, index: int) -> lldb.SBValue:
        return self._children()[index]

    def get_child_index(self, name: str) -> int:
        return next((n for n, child in enumerate(self._children()) if child.GetName() == name), -1)

    def _children(self) -> list[lldb.SBValue]:
        from ghc_common import log
        from ghc_common.debugger.summary import variables
        from ghc_common.errors import InspectError

        from .session import element_limit, program_in

        if self._read is None:
            self._read, target = [], self._value.GetTarget()
            with log.skipping("a variable's fields", InspectError):
                pointer, limit = self._value.GetValueAsUnsigned(), element_limit(target.GetDebugger())
                self._read = [self._child(*each) for each in variables(program_in(target), pointer, limit)]
        return self._read

    def _child(self, label: str, variable: tuple[int] | int | float | str) -> lldb.SBValue:
        target = self._value.GetTarget()
        basic, order = target.GetBasicType, ">" if target.GetByteOrder() == lldb.eByteOrderBig else "<"
        if isinstance(variable, str):
            raw = variable.encode(errors="replace") + b"\0"
            kind = basic(lldb.eBasicTypeChar).GetArrayType(len(raw))
        elif isinstance(variable, tuple):
            kind = self._value.GetType()
            raw = struct.pack(order + "IQ"[kind.GetByteSize() == 8], *variable)
        elif isinstance(variable, float):
            kind, raw = basic(lldb.eBasicTypeDouble), struct.pack(f"{order}d", variable)
        else:
            kind = basic(lldb.eBasicTypeLongLong if variable < 0 else lldb.eBasicTypeUnsignedLongLong)
            raw = struct.pack(f"{order}Q", variable % (1 << 64))
        data = lldb.SBData()
        data.SetData(lldb.SBError(), raw, target.GetByteOrder(), target.GetAddressByteSize())
        return self._value.CreateValueFromData(label, data, kind)
