"""The values that `annotateStack#` leaves on a stack, from GHC 9.14 on."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import log
from ..closure_decode import name_of
from ..errors import DamageError

if TYPE_CHECKING:
    from ..closure_decode import Closures
    from ..discovery.runtime import Runtime

# The library's wrappers, outermost first. Each holds its dictionaries, then the value.
_WRAPPERS = (("SomeStackAnnotation",), ("StringAnnotation", "ShowAnnotation"))


def annotation_at(runtime: Runtime, closures: Closures, frame: int) -> int:
    """A pointer to what the program has annotated a frame with."""
    pointer = runtime.field(frame, "StgAnnFrame.ann")
    with log.skipping("an annotation's wrapper", DamageError):
        for names in _WRAPPERS:
            closure = closures.value_at(pointer)
            if name_of(closure) in names and closure.pointers:
                pointer = closure.pointers[-1]
    return pointer
