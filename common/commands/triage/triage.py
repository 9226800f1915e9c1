"""`ghc triage`"""

from __future__ import annotations

import os
import zlib
from typing import TYPE_CHECKING

from ...cstack.process import Process
from ...diagnose.explain import explain
from ...layouts import format_version
from ...privacy import HIDDEN_WORD
from ...render.text import indented, spans
from ...target.backend import UndecodableError
from ..backtraces import stack_lines, thread_heading
from .joined_stacks import JoinedStacks

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...render.text import Line, Report
    from ..session import Session

_MAX_LINES = 120
_NOTE_LINES = 10
_MAX_ITEMS = 16  # of each list
_FRAME_ALLOWANCES = (30, 18, 12, 8, 5, 3, 1)
_SECTIONS = (("Facts", "facts"), ("Inferences", "inferences"))


def run(session: Session, options: Namespace) -> Report:
    try:
        process, caveats = Process(session.program.backend, session.program, options.values), []
    except UndecodableError as error:
        process, caveats = (
            Process(error.backend, None, options.values),
            [f"there are no Haskell frames: {error}"],
        )
    explanation = explain(process)
    verdict, fault = explanation.verdict, process.backend.fault()
    runtime, images = process.stop.runtime if process.stop else None, process.images.all
    parts = [str(part) for part in verdict.signature if part]
    scene = explanation.scene
    is_hidden = scene and scene.word(scene.ending.address or 0) == HIDDEN_WORD
    report = {
        "verdict": {"kind": verdict.kind, "summary": verdict.summary},
        "signature": f"{verdict.kind}-{zlib.crc32(ascii(parts).encode()):08x}",
        "signature_parts": parts,
        "crashed": explanation.scene is not None,
        "signal": fault
        and {
            "name": fault.signal,
            "code": fault.code,
            "address": None if fault.address is None or is_hidden else hex(fault.address),
            "os_thread": fault.thread,
        },
        "program": {
            "executable": os.path.basename(images[0].path) if images else None,
            "ghc": format_version(runtime.version) if runtime else None,
            "way": runtime.way.name if runtime else None,
        },
        "facts": list(verdict.facts),
        "inferences": list(verdict.inferences),
        "next_steps": [*verdict.next_steps, *_rebuild_advice(process)],
    }
    joined = JoinedStacks(process, explanation)
    for allowance in _FRAME_ALLOWANCES:
        report["stacks"] = joined.json(allowance)
        report["caveats"] = [
            *caveats,
            *(explanation.scene.problems if explanation.scene else ()),
            *joined.caveats,
            *process.backend.c_stack_caveats(),
        ]
        if options.values or sum(1 for _ in text(report, options)) <= _MAX_LINES - _NOTE_LINES:
            break
    return report


def _rebuild_advice(process: Process) -> list[str]:
    program = process.stop
    if program is None or len(program.ipe) or program.runtime.version < (9, 4, 0):
        return []
    return ["Build with -finfo-table-map to see source lines; `ghc runtime` says what other flags would add."]


def text(report: Report, options: Namespace) -> Iterator[Line]:
    verdict, program = report["verdict"], report["program"]
    yield [(f"{verdict['kind']}:", "problem"), f" {verdict['summary']}"]
    for heading, key in _SECTIONS:
        yield from _listed(heading, report[key])
    role = None
    for stack in report["stacks"]:
        if stack["role"] != role:
            role = stack["role"]
            first = stack is report["stacks"][0]
            yield ""
            yield [
                (
                    "Calls, innermost first"
                    if role == "crash"
                    else "Threads"
                    if first
                    else "Related threads",
                    "heading",
                )
            ]
        yield from indented(_stack_lines(stack))
    yield from _listed("Next steps", [[(step, "advice")] for step in report["next_steps"]])
    yield ""
    built = f", GHC {program['ghc']} ({program['way']})" if program["ghc"] else ""
    yield [("Signature: ", "heading"), report["signature"], (f"  {program['executable']}{built}", "note")]


def _listed(heading: str, items: list[Line]) -> Iterator[Line]:
    if items:
        yield ""
        yield [(heading, "heading")]
        yield from (["  - ", *spans(item)] for item in items[:_MAX_ITEMS])
        if len(items) > _MAX_ITEMS:
            yield [(f"  ... {len(items) - _MAX_ITEMS:,} more; --json has them", "note")]


def _stack_lines(stack: Report) -> Iterator[Line]:
    if stack["language"] == "haskell":
        yield thread_heading(stack["thread"], {"in_c_function": None})
        yield from stack_lines(stack, "`ghc stack -n 0` shows all")
    else:
        searched = ", found by searching the stack" if stack["found_by"] == "search" else ""
        yield [("C", "heading"), (searched, "note")]
        yield from stack_lines(stack, "`bt` in a debugger shows all")
    if omitted := stack.get("callbacks_omitted_after"):
        yield [(f"... {omitted:,} more callbacks not shown", "note")]
