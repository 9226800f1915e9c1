"""The runtime's fatal errors, which end in `exit` and leave no core."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ..verdict import CrashKind, Verdict

if TYPE_CHECKING:
    from ...cstack.c_stack import CStack
    from ...cstack.process import Process
    from ..crash_site import CrashWords, Signatures

_EXIT_HEAPOVERFLOW = 251
_CALL_SITE_BYTES = 64


def runtime_exit(
    process: Process, stack: CStack, say: CrashWords, signs: Signatures, status: int
) -> Verdict | None:
    """For a thread that is exiting. The summary of `OUT_OF_MEMORY` is left for the heap to complete."""
    exit_frame, frames = stack.frame_in("stg_exit"), stack.frames
    caller = next(iter(frames[frames.index(exit_frame) + 1 :]), None) if exit_frame else None
    is_orderly = caller and re.fullmatch(r"shutdownHaskellAnd\w+|hs_main", caller.function(process))
    if is_orderly or stack.frame_in("hs_init*") or not exit_frame:
        return None
    site = range(caller.pc - _CALL_SITE_BYTES, caller.pc) if caller else range(0)
    message = " ".join(next(reversed(list(process.strings_used_in(site))), "").split())
    facts = [f"The runtime exited with status {status}" + (f', saying "{message}".' if message else ".")]
    if status == _EXIT_HEAPOVERFLOW:
        steps = ["Set +RTS -M below the system's limit, so that the program gets an exception instead."]
        return Verdict(CrashKind.OUT_OF_MEMORY, "The runtime ran out of memory", facts, next_steps=steps)
    if caller is None:
        return None
    own = [frame for frame in frames[frames.index(caller) :] if frame.function(process)]
    entry = next((n for n, frame in enumerate(own) if frame.function(process) == "rts_lock"), None)
    stub = own[entry + 1 :][:1] if entry is not None else []
    where = f"a call into Haskell through {say.title(stub[0])}" if stub else say.context_of(caller)
    return Verdict(
        CrashKind.RUNTIME_EXIT,
        f"The runtime gave up in {where}" + (f': "{message}"' if message else "."),
        facts,
        ["The call came before hs_init or after hs_exit, perhaps from an atexit handler or a destructor."]
        * bool(stub and not (process.stop and process.stop.binary.has_started)),
        signature=[message, *map(signs.of_frame, stub or [caller]), *signs.haskell],
    )
