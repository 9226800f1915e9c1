"""An exception from its first throw to its end."""

from __future__ import annotations

from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

from ..values import Limits, show
from .throw import is_uncaught
from .value import makers, thrown_value

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..closure_decode import Closure
    from ..stop import Stop
    from .throw import Throw
    from .value import Thrown

VALUE_DEPTH = 4


class Fate(Enum):
    MAY_BE_CAUGHT = auto()
    UNCAUGHT = auto()  # as it is thrown
    ENDED_PROGRAM = auto()
    ENDED_THREAD = auto()
    HANDLED = auto()


class ThrowStep(NamedTuple):
    """One throw, at its own stop."""

    stop: Stop
    throw: Throw
    thrown: Thrown
    makers: Sequence[Closure] = ()
    value: str | None = None
    is_new: bool = True  # false for a rethrow of the step before


class Story(NamedTuple):
    steps: Sequence[ThrowStep]  # the first throw, and then each rethrow, or exception that took its place
    fate: Fate
    message: str | None = None  # that the program printed
    woken: Sequence[ThrowStep] = ()  # other threads that the runtime found to be stuck at the same time
    times: int = 1
    doubts: Sequence[str] = ()  # sentences


def value_text(stop: Stop, thrown: Thrown, values: bool, depth: int = VALUE_DEPTH) -> str | None:
    limits = Limits(depth, elements=8, characters=300, contents=values)
    return show(stop, thrown.payload, limits) if thrown.payload else None


def story_at(stop: Stop, throw: Throw, values: bool) -> Story:
    """As far as the moment of the throw tells it."""
    thrown = thrown_value(stop, throw.exception)
    step = ThrowStep(stop, throw, thrown, makers(stop, throw.exception), value_text(stop, thrown, values))
    return Story([step], Fate.UNCAUGHT if is_uncaught(stop, throw) else Fate.MAY_BE_CAUGHT)
