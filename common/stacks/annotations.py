"""The values that `annotateStack#` leaves on a stack, from GHC 9.14 on."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import log
from ..errors import DamageError

if TYPE_CHECKING:
    from ..closure_decode import Closures
    from ..discovery.runtime import Runtime
    from ..stop import Stop
    from .frames import Frame

# The library's wrappers, outermost first. Each holds its dictionaries, then the value.
_WRAPPERS = (("SomeStackAnnotation",), ("StringAnnotation", "ShowAnnotation"))


def annotation_text(stop: Stop, frame: Frame) -> str:
    from ..values import Limits, show

    value = annotation_at(stop.runtime, stop.closures, frame.address)
    return show(stop, value, Limits(depth=6, elements=10, characters=120))


def annotation_at(runtime: Runtime, closures: Closures, frame: int) -> int:
    pointer = runtime.field(frame, "StgAnnFrame.ann")
    with log.skipping("an annotation's wrapper", DamageError):
        for names in _WRAPPERS:
            closure = closures.value_at(pointer)
            if closure.constructor and closure.constructor.name in names and closure.pointers:
                pointer = closure.pointers[-1]
    return pointer
