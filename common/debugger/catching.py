"""Which throws a catchpoint stops at, and where they come from."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from ..errors import InspectError
from ..exceptions.throw import is_uncaught, sites_of, throw_at
from ..exceptions.value import thrown_value
from ..stacks.folding import USERS, FrameRole, fold
from ..stacks.frame_names import describe_frame

if TYPE_CHECKING:
    from ..exceptions.throw import Throw
    from ..stacks.frame_names import FrameName
    from ..stop import Stop

ANY_TYPE = "SomeException"
THROW_SYMBOL = "stg_raisezh"  # for a runtime whose library is not loaded yet

_TYPE = re.compile(r"(?:[^\W\d_a-z][\w']*\.)*[^\W\d_a-z][\w']*")
_SEARCHED_FRAMES = 400


class Catch(NamedTuple):
    type: str = ANY_TYPE
    only_uncaught: bool = False

    def stops(self, stop: Stop) -> bool:
        throw = throw_here(stop)
        if throw is None or (self.only_uncaught and not is_uncaught(stop, throw)):
            return False
        if self.only_uncaught:
            thrown = thrown_value(stop, throw.exception)
            # The handler that a thread starts with takes these for a normal end.
            return not thrown.matches("ExitCode") and not thrown.matches("ThreadKilled")
        return self.type == ANY_TYPE or thrown_value(stop, throw.exception).matches(self.type)


def catch_of_type(name: str | None) -> Catch:
    if name and not _TYPE.fullmatch(name):
        raise InspectError(f"{name!r} is not the name of a type or a constructor, such as ErrorCall")
    return Catch(name or ANY_TYPE)


def throw_here(stop: Stop) -> Throw | None:
    """That of the selected OS thread."""
    return throw_at(stop, stop.backend.os_threads()[0], stop.binary.shared(sites_of))


def nearest_own_frame(stop: Stop, throw: Throw) -> tuple[int, FrameName] | None:
    """With its index. After a tail call, a handler may be all that is left of the user's code."""
    runs = fold(throw.stack.keys, _SEARCHED_FRAMES)
    indices = (index for run in runs for index in range(run.start, run.start + run.period))
    frames = [(index, describe_frame(stop, throw.stack[index])) for index in indices]
    for roles in (USERS, (FrameRole.HANDLER,), (FrameRole.PACKAGE,)):
        if found := next((pair for pair in frames if pair[1].role in roles), None):
            return found
    return None
