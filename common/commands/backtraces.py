"""A stack as JSON and as text, for every command that shows one."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ..binary.code_name import NamedBy
from ..errors import DamageError
from ..render.text import columns, indented, marked, plural
from ..stacks.annotations import annotation_at
from ..stacks.arguments import arguments_at_entry
from ..stacks.captured import frames_held_by
from ..stacks.folding import USERS, Run, fold, fold_both_ends, fold_plumbing
from ..stacks.frame_names import FrameKind, describe_frame, describe_running, holds_running_frame, instruction

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..binary.code_name import Name
    from ..closure_decode import Field
    from ..cstack.live_sp import Activation
    from ..render.text import Line, Report, Span
    from ..rts.threads import Thread
    from ..stacks.frames import Frame
    from ..stackwalk import Stack
    from ..stop import Backtrace, Stop

SCREEN_FRAMES = 30
_MAX_FOLDED_NAMED = 150
_MAX_TOPICS = 4
_CAPTURED_FRAMES = 10
_DETAILS = ("local", "inlined", "instance", "inferred", "approximate")


class StackView(NamedTuple):
    """How much of a stack to show."""

    frames: int | None = None  # the innermost so many, 0 for all; None fits a screen and keeps both ends
    fold: bool = True
    value_depth: int | None = None  # None leaves out what the frames hold
    short: bool = False  # fold plumbing, and always show the user's innermost frame
    annotations: bool = False  # their values, which are the program's data; `value_depth` implies it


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
        **{key: value for key in _DETAILS if (value := getattr(name, key))},
    }


def qualified(name: Report) -> str:
    return ".".join(filter(None, (name["module"], name["name"])))


def stack_json(stop: Stop, backtrace: Backtrace, view: StackView) -> Report:
    return frames_json(stop, backtrace.stack, view, backtrace.activation)


def frames_json(stop: Stop, stack: Stack, view: StackView, activation: Activation | None = None) -> Report:
    frames = [_running_json(stop, activation, view)] if activation else []
    merged = bool(activation and holds_running_frame(stop, activation, stack))
    if merged:
        frames[0].update(address=hex(stack[0].address), **_fields_json(stop, stack[0], view))
    shift, shown_to = len(frames) - merged, int(merged)
    certain_from = activation.certain_from if activation and activation.sp else 0
    for run in _runs(stop, stack, view, merged, len(frames)):
        if run.start > shown_to:
            frames[-1].update(_gap_json(stop, stack, range(shown_to, run.start), view))
        positions = range(run.start, run.start + run.period)
        for position in positions:
            frames.append(_frame_json(stop, stack[position], position + shift, view))
            if (position == 0 and stack.skipped_words) or stack[position].address < certain_from:
                frames[-1]["uncertain"] = True
        if run.times > 1:
            same = not any(_named_by_contents(stop, stack[position]) for position in positions)
            frames[-1]["repeat"] = {"frames": run.period, "times": run.times, "same_names": same}
        shown_to = run.end
    if len(stack) > shown_to:
        frames[-1]["omitted_after"] = len(stack) - shown_to
    c_pc = (activation.handler_pc or activation.c_pc) if activation else None
    return {
        "frames": frames,
        "frame_count": len(stack) + shift,
        "complete": stack.complete,
        "problem": stack.problem,
        "chunks": len(stack.chunk_starts),
        "skipped_words": stack.skipped_words,
        "sp_found_by": activation.found_by if activation and activation.sp else "saved",
        "in_c_function": stop.names.of_code(c_pc).title(c_pc) if c_pc is not None else None,
    }


def _named_by_contents(stop: Stop, frame: Frame) -> bool:
    """Such a frame folds with others of its kind, whose thunks, handlers or values may be different ones."""
    kind, _, name, _ = describe_frame(stop, frame)
    if kind is FrameKind.ANNOTATION:
        return True
    return kind not in (FrameKind.RETURN, FrameKind.RUNTIME) and not frame.thunk and bool(name.source)


def _runs(stop: Stop, stack: Stack, view: StackView, start: int, already_shown: int) -> list[Run]:
    """Which frames to show, of those from `start`."""
    keys, both_ends = stack.keys[start:], view.frames is None and view.fold
    limit = (view.frames or SCREEN_FRAMES) - already_shown
    if view.short and view.frames != 0:
        runs = fold_plumbing(
            keys,
            lambda position: describe_frame(stop, stack[position + start]).role,
            limit,
            both_ends=both_ends,
            keep_first=not already_shown,
        )
    elif both_ends:
        runs = fold_both_ends(keys, limit)
    else:
        room = limit if view.frames else None
        runs = fold(keys, room) if view.fold else fold(keys, room, max_period=0)
    return [run._replace(start=run.start + start) for run in runs]


def _gap_json(stop: Stop, stack: Stack, gap: range, view: StackView) -> Report:
    """A short view says whose frames it has folded, unless they are the middle of a long stack."""
    is_small = view.short and len(gap) <= _MAX_FOLDED_NAMED
    hidden = [describe_frame(stop, stack[position]) for position in gap] if is_small else []
    if not hidden or any(frame.role in USERS for frame in hidden):
        return {"omitted_after": len(gap)}
    return {"omitted_after": len(gap), "folded": list(dict.fromkeys(frame.topic for frame in hidden))}


def _running_json(stop: Stop, activation: Activation, view: StackView) -> Report:
    described = describe_running(stop, activation)
    report = {
        "index": 0,
        "kind": described.kind,
        "description": described.text,
        "pc": hex(activation.pc),
        **name_json(described.name),
    }
    table = stop.names.table_before(instruction(activation))
    if table and (arguments := arguments_at_entry(stop, activation, table)):
        report["arguments"] = [field_json(stop, field, view.value_depth or 2) for field in arguments.values()]
    return report


def _frame_json(stop: Stop, frame: Frame, index: int, view: StackView) -> Report:
    described = describe_frame(stop, frame)
    value = None
    if described.kind is FrameKind.ANNOTATION and (view.annotations or view.value_depth is not None):
        value = _shown(stop, annotation_at(stop.runtime, stop.closures, frame.address), 6)
    return {
        "index": index,
        "kind": described.kind,
        "description": f"{described.text}: {value}" if value else described.text,
        **({"annotation": value} if value else {}),
        "address": hex(frame.address),
        "info": hex(frame.table.address),
        "frame_type": frame.table.type.name,
        **name_json(described.name),
        **_fields_json(stop, frame, view),
    }


def _fields_json(stop: Stop, frame: Frame, view: StackView) -> Report:
    if view.value_depth is None:
        return {}
    try:
        fields = stop.frames.fields(frame)
        return {"fields": [field_json(stop, field, view.value_depth) for field in fields]}
    except DamageError as error:
        return {"fields": [], "problem": str(error)}


def _shown(stop: Stop, pointer: int, depth: int) -> str:
    from ..values import Limits, show

    return show(stop, pointer, Limits(depth=depth, elements=10, characters=200))


def field_json(stop: Stop, field: Field, depth: int) -> Report:
    report: Report = {"name": field.name, "word": hex(field.value), "pointer": field.is_pointer}
    if field.is_pointer:
        report["value"] = _shown(stop, field.value, depth)
        if captured := frames_held_by(stop, field.value):
            report["stack"] = frames_json(stop, captured, StackView(_CAPTURED_FRAMES, annotations=True))
    return report


def thread_heading(thread: Report, stack: Report) -> Line:
    label = f' "{thread["label"]}"' if thread["label"] else ""
    heading: list[Span] = [(f"Thread {thread['id']}{label}", "heading"), f", {thread['status']}"]
    if stack["in_c_function"]:
        heading += ", in the C function ", (stack["in_c_function"], "name")
    return heading


def stack_lines(stack: Report, more: str = "-n 0 shows all") -> Iterator[Line]:
    yield from columns([row for frame in stack["frames"] for row in _frame_rows(frame, more)])
    if stack["problem"]:
        yield [("The stack breaks off here", "problem"), f": {stack['problem']}."]


def _frame_rows(frame: Report, more: str) -> Iterator[list[Line]]:
    style = "note" if frame["named_by"] == NamedBy.RUNTIME or frame["kind"] == FrameKind.STOP else "name"
    title: list[Span] = [(frame["description"], style)]
    if frame.get("uncertain"):
        title.append((" (uncertain)", "note"))
    place = marked(frame["location"], "location")
    if place and frame.get("approximate"):
        place.insert(0, ("near ", "note"))
    if frame["type"] and frame["kind"] == FrameKind.UPDATE:
        place += ["  " if place else "", (f":: {frame['type']}", "type")]
    yield [f"#{frame['index']}", title, place] if place else [f"#{frame['index']}", title]
    for field in (*frame.get("arguments", ()), *frame.get("fields", ())):
        yield ["", field_line(field)]
        if "stack" in field:
            inner = stack_lines(field["stack"], f"`ghc closure {field['word']}` shows more")
            yield from (["", line] for line in indented(inner, 4))
    if "problem" in frame:
        yield ["", [(frame["problem"], "problem")]]
    if repeat := frame.get("repeat"):
        others = "" if repeat.get("same_names", True) else ", perhaps with other thunks, handlers or values"
        what = "frame above occurs" if repeat["frames"] == 1 else f"{repeat['frames']} frames above occur"
        yield ["", [(f"... the {what} {repeat['times']:,} times in a row{others}", "note")]]
    if omitted := frame.get("omitted_after"):
        topics = frame.get("folded", [])
        listed = ", ".join([*topics[:_MAX_TOPICS], *["and others"] * (len(topics) > _MAX_TOPICS)])
        reason = f"folded: {listed}" if topics else f"not shown; {more}"
        yield ["", [(f"... {plural(omitted, 'frame')} {reason}", "note")]]


def field_line(field: Report) -> Line:
    if field["pointer"]:
        return [f"  {field['name']}: ", (field["word"], "address"), f" = {field['value']}"]
    return [f"  {field['name']}: {field['word']} ", (f"({raw_word_note(field)})", "note")]


def raw_word_note(field: Report) -> str:
    word = int(field["word"], 16)
    return f"raw word, {word}" if 9 < word < 1 << 32 else "raw word"
