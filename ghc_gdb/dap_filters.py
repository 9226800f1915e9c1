"""Haskell's exception filters, beside those for Ada and C++ in gdb's Debug Adapter Protocol server.

The server has no way to register one, so this wraps the two functions that turn a filter into a breakpoint.
"""

from __future__ import annotations

from importlib import import_module
from typing import Any

_THROW, _UNCAUGHT = "haskell-throw", "haskell-uncaught"
_FILTERS = (
    {
        "filter": _THROW,
        "label": "Haskell exceptions, when thrown",
        "supportsCondition": True,
        "conditionDescription": "A type, such as ErrorCall",
    },
    {"filter": _UNCAUGHT, "label": "Haskell exceptions without a handler"},
)


def offer_filters() -> None:
    server: Any = import_module("gdb.dap.server")
    breakpoints: Any = import_module("gdb.dap.breakpoint")
    rewrite, create = breakpoints._rewrite_exception_breakpoint, breakpoints._catch_exception

    def rewrite_ours(**spec: Any) -> Any:
        if spec.get("filterId") not in (_THROW, _UNCAUGHT):
            return rewrite(**spec)
        from ghc_common.debugger.catching import Catch, catch_of_type

        is_uncaught = spec["filterId"] == _UNCAUGHT
        catch = Catch(only_uncaught=True) if is_uncaught else catch_of_type(spec.get("condition"))
        return {"filterId": spec["filterId"], "catch": catch}

    def create_ours(**spec: Any) -> Any:
        if "catch" not in spec:
            return create(**spec)
        from ghc_common import log
        from ghc_common.errors import InspectError
        from ghc_common.exceptions.throw import sites_of

        from .catchpoints import set_catchpoint
        from .session import SESSION

        # An editor may ask before it has named the program, or while that runs.
        with log.skipping("where exceptions are thrown", InspectError):
            program = SESSION.debuggee.program()
            return set_catchpoint(spec["catch"], program, program.binary.shared(sites_of), is_filter=True)
        return set_catchpoint(spec["catch"], None, None, is_filter=True)

    breakpoints._rewrite_exception_breakpoint, breakpoints._catch_exception = rewrite_ours, create_ours
    server._capabilities["exceptionBreakpointFilters"] = (
        *_FILTERS,
        *server._capabilities["exceptionBreakpointFilters"],
    )
