"""A catchpoint is an ordinary breakpoint with a condition, where threads throw.

The runtime throws to them elsewhere. A hidden breakpoint there does as the visible one would.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import gdb

from ghc_common.debugger.catching import THROW_SYMBOL

from .breakpoints import location_of
from .running import HiddenBreakpoint

if TYPE_CHECKING:
    from ghc_common.debugger.catching import Catch
    from ghc_common.exceptions.sites import ThrowSites
    from ghc_common.program import Program


class _Companion(HiddenBreakpoint):
    def __init__(self, location: str, catchpoint: gdb.Breakpoint) -> None:
        super().__init__(location, self._is_caught)
        self.catchpoint = catchpoint

    def _is_caught(self) -> bool:
        point = self.catchpoint
        return point.is_valid() and point.enabled and bool(gdb.parse_and_eval(point.condition or "1"))


_catchpoints: dict[gdb.Breakpoint, _Companion | None] = {}


def condition_of(catch: Catch) -> str:
    return "$ghc_uncaught()" if catch.only_uncaught else f'$ghc_throws("{catch.type}")'


def set_catchpoint(catch: Catch, program: Program | None, sites: ThrowSites | None) -> gdb.Breakpoint:
    # gdb may be going through its breakpoints when it announces a deletion, so these wait until now.
    for deleted in [point for point in _catchpoints if not point.is_valid()]:
        if companion := _catchpoints.pop(deleted):
            companion.delete()
    location = location_of(program, sites.synchronous) if program and sites else THROW_SYMBOL
    gdb.execute(f"with breakpoint pending on -- break {location}", to_string=True)
    point = gdb.breakpoints()[-1]
    point.condition = condition_of(catch)
    address = sites.asynchronous if sites else None
    _catchpoints[point] = _Companion(location_of(program, address), point) if program and address else None
    return point
