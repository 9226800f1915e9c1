"""A stack as JSON and as text, for every command that shows one."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ..binary.closure_types import THUNKS, ClosureType
from ..errors import DamageError
from ..render.text import columns, plural
from ..stacks.arguments import arguments_at_entry
from ..stacks.folding import Run, fold, fold_both_ends
from ..stacks.frame_names import describe_frame

if TYPE_CHECKING:
    from array import array
    from collections.abc import Iterator

    from ..binary.names import Name
    from ..closure_decode import Field
    from ..cstack.live_sp import Activation
    from ..render.text import Line, Report, Span
    from ..rts.threads import Thread
    from ..stacks.frames import Frame
    from ..stackwalk import Stack
    from ..stop import Backtrace, Stop

SCREEN_FRAMES = 30


class StackView(NamedTuple):
    """How much of a stack to show."""

    frames: int | None = None  # the innermost so many, 0 for all; None fits a screen and keeps both ends
    fold: bool = True
    value_depth: int | None = None  # None leaves out what the frames hold


def thread_json(thread: Thread) -> Report:
    return {"id": thread.id, "label": thread.label, "status": thread.status, "address": hex(thread.address)}


def name_json(name: Name) -> Report:
    return {
        "name": name.name,
        "module": name.module,
        "package": name.package,
        "location": name.location,
        "type": name.type,
        "symbol": name.symbol,
        "named_by": name.source,
    }


def stack_json(program: Stop, backtrace: Backtrace, view: StackView) -> Report:
    return frames_json(program, backtrace.stack, view, backtrace.activation)


def frames_json(program: Stop, stack: Stack, view: StackView, activation: Activation | None = None) -> Report:
    frames = [_running_json(program, activation, view)] if activation else []
    # A continuation that is executing still has its frame at Sp. It is one activation, not two.
    merged = bool(activation and len(stack) and is_executing(program, activation, stack[0]))
    if merged:
        frames[0].update(address=hex(stack[0].address), **_fields_json(program, stack[0], view))
    keys, shift = stack.keys[merged:], len(frames) - merged
    certain_from = activation.certain_from if activation and activation.sp else 0
    runs = _runs(keys, view, len(frames))
    for run, after in zip(runs, [*(run.start for run in runs[1:]), len(keys)]):
        for position in range(run.start + merged, run.start + merged + run.period):
            frames.append(_frame_json(program, stack[position], position + shift, view))
            if (position == 0 and stack.skipped_words) or stack[position].address < certain_from:
                frames[-1]["uncertain"] = True
        if run.times > 1:
            shown = zip(frames[-run.period :], map(stack.__getitem__, range(run.start + merged, len(stack))))
            same = not any(_named_by_contents(report, frame) for report, frame in shown)
            frames[-1]["repeat"] = {"frames": run.period, "times": run.times, "same_names": same}
        if after > run.end:
            frames[-1]["omitted_after"] = after - run.end
    if keys and not runs:
        frames[-1]["omitted_after"] = len(keys)
    c_pc = (activation.handler_pc or activation.c_pc) if activation else None
    return {
        "frames": frames,
        "frame_count": len(stack) + shift,
        "complete": stack.complete,
        "problem": stack.problem,
        "chunks": len(stack.chunk_starts),
        "skipped_words": stack.skipped_words,
        "sp_found_by": activation.found_by if activation and activation.sp else "saved",
        "in_c_function": program.names.of_code(c_pc).title(c_pc) if c_pc is not None else None,
    }


def _named_by_contents(report: Report, frame: Frame) -> bool:
    """Such a frame folds with others of its kind, whose thunks or handlers may be different ones."""
    return report["kind"] not in ("return", "runtime") and not frame.thunk and bool(report["named_by"])


def _runs(keys: array[int], view: StackView, already_shown: int) -> list[Run]:
    if view.frames is None and view.fold:
        return fold_both_ends(keys, SCREEN_FRAMES - already_shown)
    limit = view.frames - already_shown if view.frames else None
    return fold(keys, limit) if view.fold else fold(keys, limit, max_period=0)


def _code_address(activation: Activation) -> int:
    return activation.pc if activation.c_pc is None else activation.pc - 1


def is_executing(program: Stop, activation: Activation, top: Frame) -> bool:
    running = program.names.table_before(_code_address(activation))
    return top.address == activation.sp and top.table == running and top.thunk is None


def _running_json(program: Stop, activation: Activation, view: StackView) -> Report:
    pc = _code_address(activation)
    name, table = program.names.of_code(pc), program.names.table_before(pc)
    title = name.title(activation.pc)
    if not program.runtime.is_code(pc):
        title = f"{activation.pc:#x}, which is not code"
    elif table and table.type in THUNKS:
        title = f"{'CAF' if table.type == ClosureType.THUNK_STATIC else 'thunk in'} {title}"
    report = {
        "index": 0,
        "kind": "running",
        "description": title,
        "pc": hex(activation.pc),
        **name_json(name),
    }
    if name.approximate:
        report["approximate"] = True
    if table and (arguments := arguments_at_entry(program, activation, table)):
        report["arguments"] = [field_json(program, field, view.value_depth or 2) for field in arguments]
    return report


def _frame_json(program: Stop, frame: Frame, index: int, view: StackView) -> Report:
    described = describe_frame(program, frame)
    return {
        "index": index,
        "kind": described.kind,
        "description": described.text,
        "address": hex(frame.address),
        "info": hex(frame.table.address),
        "frame_type": frame.table.type.name,
        **name_json(described.name),
        **_fields_json(program, frame, view),
    }


def _fields_json(program: Stop, frame: Frame, view: StackView) -> Report:
    if view.value_depth is None:
        return {}
    try:
        return {
            "fields": [field_json(program, field, view.value_depth) for field in program.frames.fields(frame)]
        }
    except DamageError as error:
        return {"fields": [], "problem": str(error)}


def field_json(program: Stop, field: Field, depth: int) -> Report:
    from ..values import Limits, show

    report = {"name": field.name, "word": hex(field.value), "pointer": field.is_pointer}
    if field.is_pointer:
        report["value"] = show(program, field.value, Limits(depth=depth, elements=10, characters=200))
    return report


def thread_heading(thread: Report, stack: Report) -> Line:
    label = f' "{thread["label"]}"' if thread["label"] else ""
    inside: list[Span] = (
        [", in the C function ", (stack["in_c_function"], "name")] if stack["in_c_function"] else []
    )
    return [(f"Thread {thread['id']}{label}", "heading"), f", {thread['status']}", *inside]


def stack_lines(stack: Report, more: str = "-n 0 shows all") -> Iterator[Line]:
    rows: list[list[Line]] = []
    for frame in stack["frames"]:
        rows += _frame_rows(frame, more)
    yield from columns(rows)
    if stack["problem"]:
        yield [("The stack breaks off here", "problem"), f": {stack['problem']}."]


def _frame_rows(frame: Report, more: str) -> Iterator[list[Line]]:
    style = "note" if frame["named_by"] == "runtime" or frame["kind"] == "stop" else "name"
    title: list[Span] = [(frame["description"], style)]
    if frame.get("uncertain"):
        title.append((" (uncertain)", "note"))
    place: list[Span] = [(frame["location"], "location")] if frame["location"] else []
    if place and frame.get("approximate"):
        place.insert(0, ("near ", "note"))
    if frame["type"] and frame["kind"] == "update":
        place += ["  " if place else "", (f":: {frame['type']}", "type")]
    yield [f"#{frame['index']}", title, place] if place else [f"#{frame['index']}", title]
    for field in (*frame.get("arguments", ()), *frame.get("fields", ())):
        yield ["", field_line(field)]
    if "problem" in frame:
        yield ["", [(frame["problem"], "problem")]]
    if repeat := frame.get("repeat"):
        others = "" if repeat.get("same_names", True) else ", perhaps with other thunks or handlers"
        what = "frame above occurs" if repeat["frames"] == 1 else f"{repeat['frames']} frames above occur"
        yield ["", [(f"... the {what} {repeat['times']:,} times in a row{others}", "note")]]
    if omitted := frame.get("omitted_after"):
        yield ["", [(f"... {plural(omitted, 'frame')} not shown; {more}", "note")]]


def field_line(field: Report) -> Line:
    if field["pointer"]:
        return [f"  {field['name']}: ", (field["word"], "address"), f" = {field['value']}"]
    word = int(field["word"], 16)
    return [
        f"  {field['name']}: {field['word']} ",
        (f"(raw word{f', {word}' if 9 < word < 1 << 32 else ''})", "note"),
    ]
