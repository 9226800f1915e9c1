"""Running to breakpoints of our own, which the user does not see."""

from __future__ import annotations

from typing import TYPE_CHECKING

import gdb

from ghc_common import log
from ghc_common.errors import InspectError

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable


class HiddenBreakpoint(gdb.Breakpoint):
    def __init__(self, location: str, is_wanted: Callable[[], bool]) -> None:
        super().__init__(location, internal=True)
        self.silent = True
        self._is_wanted = is_wanted

    def stop(self) -> bool:
        with log.skipping("a stop on the way", InspectError):
            return self._is_wanted()
        return False


def run_until(addresses: Iterable[int], is_wanted: Callable[[], bool]) -> str | None:
    """What gdb said, if the program stopped for another reason."""
    points: list[HiddenBreakpoint] = []
    stops: list[gdb.StopEvent] = []
    gdb.events.stop.connect(remember := stops.append)
    try:
        points.extend(HiddenBreakpoint(f"*{address:#x}", is_wanted) for address in addresses)
        said = gdb.execute("continue", to_string=True)
        hit = [point for stop in stops if isinstance(stop, gdb.BreakpointEvent) for point in stop.breakpoints]
        return None if any(point in points for point in hit) else said
    except gdb.error as error:
        raise InspectError(f"gdb cannot run the program: {error}") from None
    finally:
        gdb.events.stop.disconnect(remember)
        for point in points:
            point.delete()
