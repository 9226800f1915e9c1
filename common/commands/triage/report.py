"""A verdict and its stacks, as JSON and as text."""

from __future__ import annotations

import os
import zlib
from itertools import groupby
from typing import TYPE_CHECKING

from ...layouts import format_version
from ...privacy import HIDDEN_WORD
from ...render.text import indented, spans
from ..backtraces import SCREEN_FRAMES, StackView, stack_json, stack_lines, thread_heading, thread_json

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from ...cstack.process import Process
    from ...diagnose.verdict import Verdict
    from ...privacy import Privacy
    from ...render.text import Line, Report
    from ...stop import Backtrace, Stop

MAX_RELATED = 5  # threads or throws whose stacks are shown
RELATED_FRAMES = 12
_MAX_LINES = 110  # and the notes that follow
_MAX_ITEMS = 16  # of each list
_FRAME_ALLOWANCES = (30, 18, 12, 8, 5, 3, 1)


def verdict_json(process: Process, verdict: Verdict, stacks: Callable[[int], list[Report]]) -> Report:
    """`stacks` is given the most frames that each may have."""
    runtime, images = process.stop.runtime if process.stop else None, process.images.all
    parts = [str(part) for part in verdict.signature if part]
    report: Report = {
        "verdict": {"kind": verdict.kind, "summary": verdict.summary},
        "signature": f"{verdict.kind}-{zlib.crc32(ascii(parts).encode()):08x}",
        "signature_parts": parts,
        "crashed": False,
        "signal": None,
        "program": {
            "executable": os.path.basename(images[0].path) if images else None,
            "ghc": format_version(runtime.version) if runtime else None,
            "way": runtime.way.name if runtime else None,
        },
        "facts": list(verdict.facts),
        "inferences": list(verdict.inferences),
        "next_steps": [*verdict.next_steps, *_rebuild_advice(process.stop)],
        "caveats": [],
    }
    for allowance in _FRAME_ALLOWANCES:
        report["stacks"] = stacks(allowance)
        if process.privacy.values or sum(1 for _ in report_lines(report)) <= _MAX_LINES:
            break
    return report


def _rebuild_advice(stop: Stop | None) -> list[str]:
    if stop is None or not stop.binary.has_started or len(stop.ipe) or stop.runtime.version < (9, 4, 0):
        return []
    return ["Build with -finfo-table-map to see source lines; `ghc runtime` says what other flags would add."]


def haskell_json(stop: Stop, backtrace: Backtrace, allowance: int, privacy: Privacy) -> Report:
    """Without what a stack tells of the contents of memory, unless the user has asked for those."""
    frames = None if allowance == SCREEN_FRAMES else allowance
    stack = stack_json(
        stop, backtrace, StackView(frames, short=True, value_depth=2 if privacy.values else None)
    )
    for frame in [] if privacy.values else stack["frames"]:
        frame.pop("arguments", None)
        if "pc" in frame and privacy.hides(int(frame["pc"], 16)):
            frame.update(pc=None, description=f"{HIDDEN_WORD}, which is not code")
    if backtrace.activation and privacy.hides(backtrace.activation.c_pc or 0):
        stack["in_c_function"] = HIDDEN_WORD
    if stack["problem"] and not privacy.values:  # It is told by quoting the frame's words.
        stack["problem"] = "a frame is damaged or missing; --values says how"
    thread = {**thread_json(backtrace.thread), "label": privacy.label(backtrace.thread.label)}
    return {"language": "haskell", "thread": thread, **stack}


def report_lines(report: Report) -> Iterator[Line]:
    verdict, program = report["verdict"], report["program"]
    yield [(f"{verdict['kind']}:", "problem"), f" {verdict['summary']}"]
    yield from _listed("Facts", report["facts"])
    yield from _listed("Inferences", report["inferences"])
    is_first = bool(report["stacks"]) and report["stacks"][0]["role"] == "related"
    titles = {"crash": "Calls, innermost first", "related": "Threads" if is_first else "Related threads"}
    for title, stacks in groupby(report["stacks"], lambda stack: stack.get("title") or titles[stack["role"]]):
        yield ""
        yield [(title, "heading")]
        for stack in stacks:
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
        yield from stack_lines(
            stack, "a debugger shows all" if "title" in stack else "`ghc stack -n 0` shows all"
        )
    else:
        searched = ", found by searching the stack" if stack["found_by"] == "search" else ""
        yield [("C", "heading"), (searched, "note")]
        yield from stack_lines(stack, "a debugger shows all")
    if omitted := stack.get("callbacks_omitted_after"):
        yield [(f"... {omitted:,} more callbacks not shown", "note")]
