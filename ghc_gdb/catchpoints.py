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


class _Filter(gdb.Breakpoint):
    """An editor's. The adapter sets conditions in a way that makes gdb disable a pending breakpoint."""

    def __init__(self, location: str, condition: str) -> None:
        super().__init__(location)
        self.catchpoint, self._test = self, condition

    def stop(self) -> bool:
        return bool(gdb.parse_and_eval(self._test))


class _Companion(HiddenBreakpoint):
    def __init__(self, location: str, catchpoint: gdb.Breakpoint, condition: str) -> None:
        super().__init__(location, self._is_caught)
        self.catchpoint, self._first_condition = catchpoint, condition

    def _is_caught(self) -> bool:
        point = self.catchpoint
        is_set = point.is_valid() and point.enabled
        return is_set and bool(gdb.parse_and_eval(point.condition or self._first_condition))


_catchpoints: dict[gdb.Breakpoint, _Companion | None] = {}


def _condition(catch: Catch) -> str:
    return "$ghc_uncaught()" if catch.only_uncaught else f'$ghc_throws("{catch.type}")'


def set_catchpoint(
    catch: Catch, program: Program | None, sites: ThrowSites | None, *, is_filter: bool = False
) -> gdb.Breakpoint:
    # gdb may be going through its breakpoints when it announces a deletion, so these wait until now.
    for deleted in [point for point in _catchpoints if not point.is_valid()]:
        if companion := _catchpoints.pop(deleted):
            companion.delete()
    location = location_of(program, sites.synchronous) if program and sites else THROW_SYMBOL
    condition, address = _condition(catch), sites.asynchronous if sites else None
    if is_filter:
        _Filter(location, condition)
    else:
        gdb.execute(f"with breakpoint pending on -- break {location} if {condition}", to_string=True)
    point = gdb.breakpoints()[-1]
    _catchpoints[point] = (
        _Companion(location_of(program, address), point, condition) if program and address else None
    )
    return point
