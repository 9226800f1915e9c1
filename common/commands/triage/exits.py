"""The report of a process whose runtime has called `exit`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...cstack.process import Process
from ...diagnose.crash import Crash
from ...diagnose.crash_site import CrashWords, Signatures
from ...diagnose.crashes.exits import runtime_exit
from ...diagnose.explain import Explanation
from ...diagnose.scene import Scene, c_stack_of, callers_of
from ...diagnose.verdict import CrashKind
from ...target.backend import Fault
from .full_heap import with_heap
from .triage import explanation_json

if TYPE_CHECKING:
    from ...render.text import Report
    from ...stop import Stop


def exit_json(stop: Stop, status: int, *, values: bool) -> Report | None:
    """For the selected OS thread. None if the program itself chose to exit."""
    process = Process(stop.backend, stop, values)
    crash = Crash(process, Fault(stop.backend.os_threads()[0], "exit"))
    stack = c_stack_of(process, crash)
    callers = callers_of(process, crash, stack)
    say, signs = CrashWords(process, stack, callers), Signatures(process, stack, callers)
    verdict = runtime_exit(process, stack, say, signs, status)
    if verdict is None:
        return None
    if verdict.kind is CrashKind.OUT_OF_MEMORY:
        verdict = with_heap(stop, verdict, process.privacy)
    return explanation_json(process, Explanation(verdict, Scene(crash, stack, callers)))
