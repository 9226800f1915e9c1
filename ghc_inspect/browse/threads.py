"""Threads, their frames, and what those hold."""

from collections.abc import Iterator
from functools import partial

from ghc_common.commands.backtraces import StackView, field_line, stack_json, stack_lines
from ghc_common.program import Program
from ghc_common.render.text import Report, Span, plural
from ghc_common.stop import Backtrace
from ghc_common.values.tree import Value

from .items import Item, in_growing_batches
from .objects import holders_of, value_item
from .reports import ask, caveats


def thread_items(program: Program) -> Iterator[Item]:
    report = ask(program, "threads", "--all", "-n", "1")
    by_id = {thread["id"]: thread for thread in report["threads"]}
    groups = [[by_id[number] for number in group["threads"]] for group in report["groups"]]
    groups.sort(key=lambda members: members[0]["service"] is not None)
    for members in groups:
        first = members[0]
        if len(members) == 1:
            yield _thread_item(program, first, is_open=members is groups[0])
        else:
            line = _heading(plural(len(members), "thread"), first)
            yield Item(
                line, partial(map, partial(_thread_item, program), members), location=first["location"]
            )
    yield from (Item([(f"Some threads may be missing: {each}", "problem")]) for each in report["problems"])
    yield from caveats(report)


def _heading(who: str, thread: Report) -> list[Span]:
    where: list[Span] = [" at ", (thread["location"], "location")] if thread["location"] else []
    if thread["service"]:
        return [(f"{who}, a service of the runtime", "note")]
    return [(who, "heading"), f", {thread['status']}", *where]


def _thread_item(program: Program, thread: Report, is_open: bool = False) -> Item:
    who = f"Thread {thread['id']}" + (
        f' "{thread["label"]}"' if thread["label"] else " (main)" * thread["main"]
    )
    address = int(thread["address"], 16)
    frames, holders = partial(_frame_items, program, thread), partial(holders_of, program, address)
    return Item(_heading(who, thread), frames, holders, address, thread["location"], is_open)


def _frame_items(program: Program, thread: Report) -> Iterator[Item]:
    if wait := thread["wait"]:
        objects = [Value(int(address, 16)) for address in wait.get("objects", ())]
        opened = partial(map, partial(value_item, program), objects) if objects else None
        holders = partial(holders_of, program, objects[0].pointer) if objects else None
        yield Item(
            f"waits {wait['description']}" if thread["status"] != "running" else wait["description"],
            opened,
            holders,
        )
    address = int(thread["address"], 16)
    backtrace = program.backtrace(program.threads.at(address))
    stack = stack_json(program, backtrace, StackView(1))
    extra = stack["frame_count"] - len(backtrace.stack)  # Running code may have no frame yet.

    def frames(limit: int) -> list[Report]:
        return list(stack_json(program, backtrace, StackView(limit))["frames"])

    for frame in in_growing_batches(frames, "index"):
        bare = {key: value for key, value in frame.items() if key not in ("arguments", "omitted_after")}
        line, *notes = stack_lines({**stack, "frames": [bare], "problem": None})
        fields = [*frame.get("arguments", ())]
        if "address" in frame:
            fields += _fields(program, backtrace, frame["index"] - extra)
        held = partial(map, partial(_field_item, program), fields) if fields else None
        yield Item(line, held, partial(holders_of, program, address), location=frame["location"])
        yield from map(Item, notes)
    yield from map(Item, stack_lines({**stack, "frames": []}))


def _fields(program: Program, backtrace: Backtrace, index: int) -> list[Report]:
    fields = program.frames.fields(backtrace.stack[index])
    return [{"name": field.name, "word": hex(field.value), "pointer": field.is_pointer} for field in fields]


def _field_item(program: Program, field: Report) -> Item:
    if field["pointer"]:
        return value_item(program, Value(int(field["word"], 16), label=field["name"]))
    return Item(field_line(field))
