"""`ghc step`, `ghc next` and `ghc finish`"""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...debugger.catching import throw_here
from ...debugger.returned_values import returned_value
from ...debugger.stepping import Finish, SourceStep, StepEnd
from ...errors import InspectError
from ...render.text import marked
from ...stacks.frame_names import FrameKind
from ..backtraces import StackView, field_line, stack_json, thread_json
from .catch import throw_json, throw_lines
from .places import frame_words, source_json, source_lines

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...debugger.stepping import Motion
    from ...render.text import Line, Report, Span
    from .session import DebuggerSession

WRAP = False

_SEARCHED_FRAMES = 12
_ARRIVALS = {StepEnd.ENTERED: "enters", StepEnd.RETURNED: "is back in"}


def run(session: DebuggerSession, options: Namespace) -> Report:
    motion = _plan(session, options)
    said = session.run_until(motion.addresses, motion.ends_at)
    report: Report = {"thread": {"id": motion.thread_id}, "frame": None, "caveats": motion.caveats}
    if said is not None:
        return {**report, "end": StepEnd.STOPPED if session.can_run else StepEnd.EXITED, "message": said}
    program = session.program
    thread = program.threads.with_id(motion.thread_id)
    report.update(end=motion.end, thread=thread_json(thread))
    if motion.end is StepEnd.THREW and (throw := throw_here(program)):
        report["exception"] = throw_json(session, program, throw)
    elif motion.end is not StepEnd.ENDED:
        view = StackView(_SEARCHED_FRAMES, short=True)
        frames = stack_json(program, program.backtrace(thread), view)["frames"]
        placed = (frame for frame in frames if frame["location"] and frame["kind"] != FrameKind.UPDATE)
        report["frame"] = frames[0] if motion.end in _ARRIVALS else next(placed, None)
        report["source"] = source_json(session, report["frame"])
    if isinstance(motion, Finish) and motion.has_returned:
        registers = program.backend.registers(program.backend.os_threads()[0])
        value = returned_value(program, motion.result_type, registers, session.float_register)
        report["value"] = value and value.text
        report["value_address"] = hex(value.address) if value and value.address else None
        report["value_inferred"] = bool(value and value.inferred)
    return report


def _plan(session: DebuggerSession, options: Namespace) -> Motion:
    program = session.program
    if not session.can_run:
        raise InspectError("there is no running program to step; start one, and stop it with `ghc break`")
    if not len(program.ipe):
        compiler = "" if program.runtime.version >= (9, 2, 0) else "GHC 9.2 or later and "
        raise InspectError(
            f"stepping needs provenance, which this program lacks; build it with {compiler}-finfo-table-map"
        )
    number, frame = session.selected_frame if options.thread is None else (options.thread, None)
    thread = program.threads.current() if number is None else program.threads.with_id(number)
    if thread.finished:
        raise InspectError(f"thread {thread.id} has ended; `ghc threads` lists the others, for --thread")
    backtrace = program.backtrace(thread)
    if backtrace.stack.problem:
        raise InspectError(f"thread {thread.id} cannot be stepped: {backtrace.stack.problem}")
    if options.invoked == "finish":
        return Finish(program, backtrace, frame)
    return SourceStep(program, backtrace, over=options.invoked == "next")


def text(report: Report, options: Namespace) -> Iterator[Line]:
    end, frame, thread = report["end"], report["frame"], report["thread"]
    if "message" in report:
        yield from report["message"].strip().splitlines()
        cause = "has exited" if end == StepEnd.EXITED else "stopped for another reason"
        yield [(f"The program {cause}, before thread {thread['id']} had finished its step.", "note")]
        return
    if "exception" in report:
        yield from throw_lines(report["exception"])
        return
    words = {**_ARRIVALS, StepEnd.BLOCKED: f"is {thread['status']}", StepEnd.ENDED: "has ended"}[end]
    place: list[Span] = [" " if end in _ARRIVALS else ", in ", *frame_words(frame)] if frame else []
    yield [(f"Thread {thread['id']}", "heading"), f" {words}", *place]
    yield from source_lines(report.get("source"))
    yield from map(field_line, frame.get("arguments", ()) if frame and end in _ARRIVALS else ())
    if report.get("value"):
        address: list[Span] = [(report["value_address"], "address"), " = "] if report["value_address"] else []
        inferred = marked(" (inferred)" * report["value_inferred"], "note")
        yield ["Value returned: ", *address, report["value"], *inferred]
    elif "value" in report:
        yield [("The value returned cannot be read: nothing records where this code puts it.", "note")]
