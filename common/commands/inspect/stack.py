"""`ghc stack`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...errors import InspectError
from ...stacks.frame_names import FrameKind, may_have_orig_thunk_frames
from ...stop import Backtrace
from ..backtraces import StackView, stack_json, stack_lines, thread_heading, thread_json

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...program import Program
    from ...render.text import Line, Report
    from ..session import Session

_DEFAULT_DEPTH = 2
_MAX_CALLERS = 16


def run(session: Session, options: Namespace) -> Report:
    program = session.program
    depth = _DEFAULT_DEPTH if options.full and options.depth is None else options.depth
    view = StackView(options.frames, not options.no_fold, depth, annotations=True)
    if options.sp:
        backtrace = _from_sp(program, program.address(options.sp))
    else:
        thread = None if options.thread is None else program.threads.with_id(options.thread)
        backtrace = program.backtrace(thread)

    def described(backtrace: Backtrace) -> Report:
        return {"thread": thread_json(backtrace.thread), **stack_json(program, backtrace, view)}

    report = described(backtrace)
    callers: list[Report] = []
    caller = program.threads.caller_of(backtrace.thread)
    while caller and len(callers) < _MAX_CALLERS:
        callers.append(described(program.backtrace(caller)))
        caller = program.threads.caller_of(caller)
    caveats = program.backend.c_stack_caveats() if program.threads.is_executing(backtrace.thread) else []
    hints = _hints(program, report["frames"])
    return {**report, "callers": callers, "hints": hints, "caveats": caveats}


def _from_sp(program: Program, sp: int) -> Backtrace:
    for thread in program.threads.all:
        for stack_object in [] if thread.finished else program.backtrace(thread).stack.objects:
            if sp in program.walker.bounds(stack_object):
                aligned = sp - sp % program.runtime.word_size
                return Backtrace(thread, None, program.walker.walk(stack_object, aligned))
    raise InspectError(f"{sp:#x} is not inside the stack of any Haskell thread; `ghc threads` lists them")


def _hints(program: Program, frames: list[Report]) -> list[str]:
    version = program.runtime.version
    if not any(frame["location"] for frame in frames) and frames and not len(program.ipe):
        flag = "-finfo-table-map" if version >= (9, 4, 0) else "-g"
        return [f"Build with {flag} to see source lines."]
    updates = (frame for frame in frames if frame["kind"] == FrameKind.UPDATE)
    unknown = any(not frame["named_by"] and not frame["package"] for frame in updates)
    if unknown and not program.walker.met_orig_thunk_frame and may_have_orig_thunk_frames(program.runtime):
        compiler = "" if version >= (9, 10, 0) else "GHC 9.10 and "
        return [f"Build with {compiler}-forig-thunk-info to see which thunks these are."]
    return []


def text(report: Report, options: Namespace) -> Iterator[Line]:
    yield thread_heading(report["thread"], report)
    yield from stack_lines(report)
    for caller in report["callers"]:
        yield [("Called back from C, which was called by:", "note")]
        yield thread_heading(caller["thread"], caller)
        yield from stack_lines(caller)
    for hint in report["hints"]:
        yield [(hint, "note")]
