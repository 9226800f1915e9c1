"""The facts of a crash, each read once: the signal, the C frames, and the Haskell code that led there."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from .. import log
from ..binary.code_name import NamedBy
from ..cstack.c_stack import CStack
from ..cstack.frames import CRun, c_runs
from ..errors import InspectError
from .haskell_site import stack_names

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..binary.code_name import Name
    from ..cstack.frames import CFrame
    from ..cstack.process import Process
    from ..rts.threads import Thread
    from ..stackwalk import Stack
    from ..stop import Stop
    from .crash import Crash

_MAX_CALLBACKS = 10_000


class Callers(NamedTuple):
    """The Haskell side of a crash."""

    threads: Sequence[Thread] = ()  # the one that led to the fault, then those that it is a callback of
    stack: Stack | None = None  # of the first
    names: Sequence[Name] = ()  # of the code that led to the fault, innermost first
    bystander: Thread | None = None  # if no thread led to the fault, the one most likely of interest
    problem: str | None = None  # why a thread is missing


class Scene(NamedTuple):
    crash: Crash
    stack: CStack
    callers: Callers


def c_stack_of(process: Process, crash: Crash) -> CStack:
    runs = c_runs(process, crash.ending.thread, crash.registers)
    if crash.has_lost_callers and runs[0].frames:
        runs = [CRun(runs[0].frames[:1], None)]
    return CStack(process, runs)


def callers_of(process: Process, crash: Crash, stack: CStack) -> Callers:
    stop, os_thread = process.stop, crash.ending.thread
    if stop is None:
        return Callers()
    # Only the threaded runtime records its OS threads. Otherwise the C stack has to show the link.
    may_run_haskell = (
        stop.runtime.way.threaded
        or stack.haskell_caller
        or stack.frame_in("interpretBCO", "ffi_call")
        or (crash.has_lost_callers and os_thread == min(process.stack_pointers))
    )
    return _callers(stop, os_thread if may_run_haskell else None, stack.haskell_caller)


def _callers(stop: Stop, os_thread: int | None, caller: CFrame | None) -> Callers:
    threads: list[Thread] = []
    names: list[Name] = []
    stack = bystander = problem = None
    try:
        thread = None if os_thread is None else stop.threads.on_os_thread(os_thread)
        while thread and len(threads) < _MAX_CALLBACKS:
            threads.append(thread)
            thread = stop.threads.caller_of(thread)
        if caller and not threads:
            problem = "the Haskell thread cannot be read, so its frames are missing"
    except InspectError as error:
        problem = f"the Haskell thread cannot be read: {error}"
    # What is executing needs no thread.
    if caller and not (threads and threads[0].in_foreign_call) and stop.runtime.is_code(caller.instruction):
        name = stop.names.of_code(caller.instruction)
        if name.source is not NamedBy.RUNTIME:
            names.append(name._replace(location=f"near {name.location}") if name.approximate else name)
    with log.skipping("the thread's frames", InspectError):
        if threads:
            stack = stop.backtrace(threads[0]).stack
            names += stack_names(stop, stack)
        else:
            bystander = stop.threads.current()
    return Callers(threads, stack, names, bystander, problem)
