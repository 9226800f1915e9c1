"""`ghc threads`"""

from __future__ import annotations

from itertools import chain
from operator import itemgetter
from typing import TYPE_CHECKING

from ...diagnose.waiting.words import ThreadWords, listing
from ...privacy import Privacy
from ...render.text import indented, plural
from ...rts.io_managers import Manager
from ...rts.thread_groups import MANY_FINISHED, group_threads
from ...rts.thread_records import ID
from ...rts.thread_status import Status
from ...rts.waits import LISTED, WaitKind, Waits
from ..backtraces import StackView, name_json, stack_json, stack_lines, thread_json

if TYPE_CHECKING:
    from argparse import Namespace
    from collections.abc import Iterator

    from ...diagnose.waiting.resource import Resource
    from ...render.text import Line, Report, Span
    from ...rts.threads import Thread
    from ...stop import Stop
    from ..session import Session

_SERVICES = {Manager.IO: "I/O manager", Manager.TIMER: "timer manager"}


def run(session: Session, options: Namespace) -> Report:
    """Text names only the first threads of each group, so without --json the others are left out."""
    stop, threads = session.program, session.program.threads
    if options.id is None:
        groups = stop.shared(group_threads)
    else:
        groups = [[threads.reader.at(threads.with_id(options.id).address)]]
    entries: list[Report] = []
    summaries: list[Report] = []
    finished, words = 0, ThreadWords(stop, Privacy(values=True))
    for records in groups:
        first = threads.of_record(records[0])
        finished += first.finished * len(records)
        hidden = (first.finished and not options.all) or (options.blocked and not first.blocked)
        if hidden and options.id is None:
            continue
        listed = records if options.json else records[:LISTED]
        shared = {"group": len(summaries), **_shared_json(stop, words, first, len(records), options)}
        waits = _GroupWaits(stop, words)
        entries += (
            {
                **thread_json(thread),
                "why_blocked": thread.why_blocked,
                "main": thread.id == threads.main_id,
                "bound": bool(thread.in_call),
                "wait": waits.json(thread) if shared["stack"] else None,
                **shared,
            }
            for thread in (threads.of_record(record, first) for record in listed)
        )
        summaries.append({"count": len(records), "threads": [record[ID] for record in listed]})
    entries.sort(key=itemgetter("id"))
    return {
        "threads": entries,
        "groups": summaries,
        "finished": finished,
        "problems": threads.problems,
        "caveats": stop.backend.c_stack_caveats(),
    }


def _shared_json(stop: Stop, words: ThreadWords, thread: Thread, count: int, options: Namespace) -> Report:
    backtrace = stop.backtrace(thread)
    service = stop.threads.managers.service(backtrace.stack)
    if service and not (options.json or options.all or options.id is not None):
        return {"service": service, "location": None, "stack": None}
    stack = stack_json(stop, backtrace, StackView(options.frames, short=True, annotations=True))
    for frame in stack["frames"] if count > 1 else ():
        frame.pop("address", None)  # It differs from thread to thread.
    name = words.place(thread)
    return {"service": service, "location": name and name.location, "stack": stack}


class _GroupWaits:
    """What the threads of one group wait for. Those that queue for one plain MVar share a report."""

    def __init__(self, stop: Stop, words: ThreadWords) -> None:
        self._stop, self._words, self._waits = stop, words, stop.shared(Waits)
        self._by_mvar: dict[int, Report] = {}

    def json(self, thread: Thread) -> Report | None:
        if thread.block_info in self._by_mvar:
            return self._by_mvar[thread.block_info]
        if thread.status is Status.RUNNING:
            from ...cstack.foreign_calls import unsafe_call

            call = unsafe_call(self._stop, thread)
            description = f"in an unsafe foreign call{call.text}" if call else ""
            return call and {"kind": "unsafe_call", "description": description, **call._asdict()}
        wait = self._waits.of(thread)
        if wait is None:
            return None
        report: Report = {"kind": wait.kind, "description": self._words.wait(thread, wait)}
        if wait.objects:
            report["objects"] = [*map(hex, wait.objects)]
        if resource := self._words.resource(thread, wait):
            report["resource"] = _resource_json(resource)
        if (left := self._waits.seconds_left(thread)) is not None:
            report["seconds_left"] = round(left, 3)
        if queue := self._waits.queue(thread, wait):
            report.update(queue=queue.first, queue_length=queue.length)
            if not resource:
                self._by_mvar[thread.block_info] = report
        if wait.thread:
            report["thread"] = wait.thread.id
        if wait.thunk:
            report["thunk"] = name_json(wait.thunk)
        if wait.descriptor is not None:
            report["descriptor"] = wait.descriptor
        return {**report, **wait.call._asdict()} if wait.call else report


def _resource_json(resource: Resource) -> Report:
    known = {"count": resource.amount, "size": resource.size, "process": resource.peer and resource.peer.pid}
    actors = [thread.id for thread in resource.actors[:LISTED]] if resource.has_known_actors else []
    return {"kind": resource.kind.name, "threads": actors} | {k: v for k, v in known.items() if v is not None}


def to_json(report: Report) -> str:
    """As `json.dumps`, but a group's stack is encoded once."""
    from json import dumps

    threads = report["threads"]
    stacks = {thread["group"]: thread["stack"] for thread in threads}
    encoded = {group: f'"stack": {dumps(stack)}' for group, stack in stacks.items()}
    bare = {**report, "threads": [{**thread, "stack": None} for thread in threads]}
    # No string can hold this, since the quotes in it would be escaped.
    *before, rest = dumps(bare, check_circular=False).split('"stack": null')
    pairs = zip(before, (encoded[thread["group"]] for thread in threads), strict=True)
    return "".join([*chain.from_iterable(pairs), rest])


def text(report: Report, options: Namespace) -> Iterator[Line]:
    by_id = {thread["id"]: thread for thread in report["threads"]}
    groups = [([by_id[number] for number in group["threads"]], group["count"]) for group in report["groups"]]
    after_stack = False
    for members, count in sorted(groups, key=lambda group: group[0][0]["service"] is not None):
        if after_stack:
            yield ""
        yield _heading(members, count)
        if after_stack := bool(members[0]["stack"]):
            yield from indented(_wait_lines(members, count))
            yield from indented(stack_lines(members[0]["stack"]))
    if not groups and not report["problems"]:
        yield "No thread is blocked." if options.blocked else "There are no Haskell threads."
    if report["finished"] >= MANY_FINISHED and not options.all:
        yield [(f"{report['finished']:,} more threads have finished, but are still in the heap.", "note")]
    for problem in report["problems"]:
        yield [(f"Some threads may be missing: {problem}.", "problem")]


def _name(thread: Report) -> str:
    if thread["label"]:
        return f'{thread["id"]} "{thread["label"]}"'
    return f"{thread['id']} (main)" if thread["main"] else str(thread["id"])


def _heading(members: list[Report], count: int) -> Line:
    first, names = members[0], listing([*map(_name, members)], count)
    who = f"Thread {names}" if count == 1 else f"{plural(count, 'thread')} ({names})"
    if first["service"]:
        return [(f"{who}: the runtime's {_SERVICES[first['service']]}, a service thread", "note")]
    where: list[Span] = [" at ", (first["location"], "location")] if first["location"] else []
    return [(who, "heading"), f", {first['status']}", *where]


def _wait_lines(members: list[Report], count: int) -> Iterator[Line]:
    waiting: dict[str, list[Report]] = {}
    for thread in members:
        if thread["wait"] and (thread["wait"]["kind"] != WaitKind.DELAY or "seconds_left" in thread["wait"]):
            waiting.setdefault(thread["wait"]["description"], []).append(thread)
    for description, threads in waiting.items():
        wait, numbers = threads[0]["wait"], [str(thread["id"]) for thread in threads]
        who = "waits" if count == 1 else f"{listing(numbers)} wait{'s' * (len(numbers) == 1)}"
        queue = ""
        if wait.get("queue_length", 0) > 1:
            queue = f"; its queue is threads {listing([*map(str, wait['queue'])], wait['queue_length'])}"
        yield f"{who} {description}{queue}"
