"""The diagnoses. Each is a function that gives a Verdict, or None where it does not apply.

To add one, write the function, put it in `diagnoses` before any that is more general, and list it in
docs/triage.md.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

from ...target.signals import was_sent
from ..messages import find_barf
from . import aborts, c_code, calls, collector, haskell_code, linker, signals

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from ...cstack.process import Process
    from ..crash_site import CrashWords, Signatures
    from ..scene import Scene
    from ..verdict import Verdict


def diagnoses(
    process: Process, scene: Scene, say: CrashWords, signs: Signatures
) -> Iterator[Callable[[], Verdict | None]]:
    """Those that may apply, in the order in which to try them."""
    crash, stack, callers = scene
    stop, fault, access, threads = process.stop, crash.fault, crash.access, callers.threads
    barf = find_barf(process, stack) if fault.signal == "SIGABRT" else None
    yield partial(c_code.stack_overflow, process, scene, say, signs)
    if stop and barf:
        yield partial(aborts.applied_non_function, process, stop, crash.r1, threads, barf, say, signs)
        yield partial(aborts.entered_non_value, process, stop, barf, say, signs)
    yield partial(c_code.finalizer, process, scene, say, signs)
    if stop:
        yield partial(collector.heap_corruption, process, stop, scene, barf, signs)
    if barf:
        yield partial(aborts.runtime_abort, process, barf, say, signs)
    yield partial(linker.initializer, process, crash, stack, say, signs)
    if fault.signal == "SIGABRT":
        yield partial(c_code.abort, process, stack, threads, say, signs)
    if was_sent(fault):
        yield partial(signals.sent, fault, stack, say, signs)
    if not stack.in_haskell:
        yield partial(calls.freed_function_pointer, process, crash, stack, say, signs)
        yield partial(calls.bad_function_pointer, process, crash, stack, say, signs)
    elif stop and access:
        yield partial(calls.freed_stable_pointer, stop, crash.r1, callers, say, signs)
        yield partial(haskell_code.bad_closure, process, stop, crash, access, say, signs)
    match fault.signal:
        case "SIGBUS":
            yield partial(signals.truncated_mapping, process, fault, say, signs)
        case "SIGILL":
            yield partial(signals.illegal_instruction, process, crash.pc, say, signs)
        case "SIGTRAP":
            yield partial(signals.breakpoint_trap, say, signs)
        case "SIGFPE":
            yield partial(signals.arithmetic, fault, stack.in_haskell, say, signs)
    if access and stack.in_haskell:
        yield partial(haskell_code.bad_access, process, crash, access, say, signs)
    elif access:
        yield partial(c_code.runtime_fault, process, crash, stack, say, signs)
        yield partial(c_code.fault, process, scene, say, signs)
