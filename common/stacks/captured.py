"""Frames that have been copied off a stack: a continuation's, or those of a thunk that was interrupted."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import log
from ..binary.closure_shapes import Tail
from ..errors import DamageError
from ..stackwalk import Stack
from .chunks import Chunk

if TYPE_CHECKING:
    from ..closure_decode import Closure
    from ..stop import Stop


def captured_frames(stop: Stop, closure: Closure) -> Stack:
    """Those of an AP_STACK or a CONTINUATION, which end with no stop frame."""
    chunk = Chunk(*stop.frames.extent(closure))
    try:
        for frame in stop.frames.inside(closure):
            if frame.thunk is None:  # The update frame that it named has been carried out.
                chunk.keys.append(frame.table.address)
                chunk.offsets.append((frame.address - chunk.start) // stop.memory.word_size)
    except DamageError as error:
        chunk.problem = str(error)
    stack = Stack(stop.walker.chunks)
    stack.add(closure.address, chunk)
    return stack


def frames_held_by(stop: Stop, pointer: int) -> Stack | None:
    """If the value is such a closure, or a partial application of one."""
    with log.skipping("the frames of a continuation", DamageError):
        closure = stop.closures.unapplied(pointer)
        return captured_frames(stop, closure) if closure.shape.tail is Tail.FRAMES else None
    return None
