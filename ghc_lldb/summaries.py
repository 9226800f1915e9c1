"""The Haskell value beside a `StgClosure *`."""

from __future__ import annotations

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
