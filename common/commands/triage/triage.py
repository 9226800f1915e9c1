"""`ghc triage`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...cstack.process import Process
from ...diagnose.explain import explain
from ...target.backend import UndecodableError
from .joined_stacks import JoinedStacks
from .report import report_lines, verdict_json

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...diagnose.explain import Explanation
    from ...render.text import Line, Report
    from ..session import Session


def run(session: Session, options: Namespace) -> Report:
    try:
        stop = session.program
    except UndecodableError as error:
        process = Process(error.backend, None, options.values)
        report = explanation_json(process, explain(process))
        return {**report, "caveats": [f"there are no Haskell frames: {error}", *report["caveats"]]}
    fault = stop.backend.fault()
    may_be_at_breakpoint = fault.signal == "SIGTRAP" if fault else stop.backend.has_expressions
    if may_be_at_breakpoint:
        from ...exceptions.throw import current_throw

        if throw := current_throw(stop):
            from ...exceptions.story import story_at
            from .throws import story_json

            return story_json(story_at(stop, throw, options.values), options.values)
    process = Process(stop.backend, stop, options.values)
    return explanation_json(process, explain(process))


def explanation_json(process: Process, explanation: Explanation) -> Report:
    verdict, scene, problems = explanation
    joined = JoinedStacks(process, scene, verdict.threads)
    report = verdict_json(process, verdict, joined.json)
    if fault := process.backend.fault():
        is_shown = fault.address is not None and not (scene and scene.crash.hides(fault.address))
        address = hex(fault.address or 0) if is_shown else None
        report["signal"] = {
            "name": fault.signal,
            "code": fault.code,
            "address": address,
            "os_thread": fault.thread,
        }
    caveats = [
        scene and scene.callers.problem,
        *problems,
        *joined.caveats,
        *process.backend.c_stack_caveats(),
    ]
    return {**report, "crashed": scene is not None, "caveats": [*dict.fromkeys(filter(None, caveats))]}


def text(report: Report, options: Namespace) -> Iterator[Line]:
    return report_lines(report)
