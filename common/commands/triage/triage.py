"""`ghc triage`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...cstack.process import Process
from ...diagnose.explain import explain
from ...exceptions.throw import current_throw
from ...privacy import HIDDEN_WORD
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
    if throw := current_throw(stop):
        from ...exceptions.story import story_at
        from .throws import story_json

        return story_json(story_at(stop, throw, options.values), options.values)
    process = Process(stop.backend, stop, options.values)
    return explanation_json(process, explain(process))


def explanation_json(process: Process, explanation: Explanation) -> Report:
    scene, fault, joined = explanation.scene, process.backend.fault(), JoinedStacks(process, explanation)
    report = verdict_json(process, explanation.verdict, joined.json)
    if fault:
        is_hidden = fault.address is None or (scene and scene.word(fault.address) == HIDDEN_WORD)
        address = None if is_hidden else hex(fault.address or 0)
        report["signal"] = {
            "name": fault.signal,
            "code": fault.code,
            "address": address,
            "os_thread": fault.thread,
        }
    caveats = [*(scene.problems if scene else ()), *joined.caveats, *process.backend.c_stack_caveats()]
    return {**report, "crashed": scene is not None, "caveats": caveats}


def text(report: Report, options: Namespace) -> Iterator[Line]:
    return report_lines(report)
