"""Threads that are known to be in the middle of something, so that any long wait of theirs is a fault."""

from __future__ import annotations

from enum import Enum, auto
from typing import TYPE_CHECKING

from ...stacks.frame_names import describe_frame

if TYPE_CHECKING:
    from ...rts.threads import Thread
    from ...stop import Stop
    from ..waiting.resources import Resources

_OUTER_FRAMES = 8
_OUTER_VALUES = 256
_FINALIZER_LABEL = "weak finalizer thread"


class Duty(Enum):
    REQUEST = auto()
    FINALIZER = auto()
    EXIT = auto()  # The runtime is flushing stdout and stderr.
    SERVER = auto()  # none: it accepts connections, or keeps one alive


_BY_FUNCTION = {"runFinalizerBatch": Duty.FINALIZER, "flushStdHandles": Duty.EXIT}
# By a constructor that the thread's outer frames hold; the first that applies.
_BY_VALUE = {
    "Network.Wai.Internal.Request": Duty.REQUEST,
    "Network.Wai.Handler.Warp.Settings.Settings": Duty.SERVER,
}


def duty_of(stop: Stop, resources: Resources, thread: Thread) -> Duty | None:
    if thread.label == _FINALIZER_LABEL:
        return Duty.FINALIZER
    for frame in stop.backtrace(thread).stack.frames(-_OUTER_FRAMES):
        name = describe_frame(stop, frame).name
        if not name.is_users and (duty := _BY_FUNCTION.get((name.name or "").rstrip("0123456789"))):
            return duty
    roots = resources.references.roots(thread)
    values = resources.mentions.of([*roots.values[-_OUTER_VALUES:], *roots.handlers[-_OUTER_VALUES:]], 0)
    values += resources.mentions.of(roots.handlers[-_OUTER_VALUES:], 1)
    held = {value.constructor.qualified for value in values if value.constructor}
    return next((duty for constructor, duty in _BY_VALUE.items() if constructor in held), None)
