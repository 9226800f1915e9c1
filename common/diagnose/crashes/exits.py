"""The runtime's fatal errors, which end in `exit` and leave no core."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ..verdict import CrashKind, Verdict

if TYPE_CHECKING:
    from ..scene import Scene

_EXIT_HEAPOVERFLOW = 251
_CALL_SITE_BYTES = 64


def runtime_exit(scene: Scene, status: int) -> Verdict | None:
    """For a thread that is exiting. The summary of `OUT_OF_MEMORY` is left for the heap to complete."""
    exit_frame, frames = scene.frame_in("stg_exit"), scene.c_frames
    caller = next(iter(frames[frames.index(exit_frame) + 1 :]), None) if exit_frame else None
    is_orderly = caller and re.fullmatch(r"shutdownHaskellAnd\w+|hs_main", caller.function(scene.process))
    if is_orderly or scene.frame_in(r"hs_init\w*") or not exit_frame:
        return None
    site = range(caller.pc - _CALL_SITE_BYTES, caller.pc) if caller else range(0)
    message = " ".join(next(reversed(list(scene.process.strings_used_in(site))), "").split())
    facts = [f"The runtime exited with status {status}" + (f', saying "{message}".' if message else ".")]
    if status == _EXIT_HEAPOVERFLOW:
        steps = ["Set +RTS -M below the system's limit, so that the program gets an exception instead."]
        return Verdict(CrashKind.OUT_OF_MEMORY, "The runtime ran out of memory", facts, next_steps=steps)
    if caller is None:
        return None
    own = [frame for frame in frames[frames.index(caller) :] if frame.function(scene.process)]
    entry = next((n for n, frame in enumerate(own) if frame.function(scene.process) == "rts_lock"), None)
    stub = own[entry + 1 :][:1] if entry is not None else []
    where = f"a call into Haskell through {scene.c_title(stub[0])}" if stub else scene.context_of(caller)
    return Verdict(
        CrashKind.RUNTIME_EXIT,
        f"The runtime gave up in {where}" + (f': "{message}"' if message else "."),
        facts,
        ["The call came before hs_init or after hs_exit, perhaps from an atexit handler or a destructor."]
        * bool(stub and not (scene.stop and scene.stop.binary.has_started)),
        signature=[message, *map(scene.c_signature, stub or [caller]), *scene.haskell_signature()],
    )
