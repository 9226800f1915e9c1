"""What filled the heap, and who holds it."""

from __future__ import annotations

from typing import TYPE_CHECKING, cast

from ...diagnose.haskell_site import with_location
from ...diagnose.objects import heap_bytes
from ...diagnose.throws import deep_stack, thread_title
from ...errors import InspectError
from ...render.text import size

if TYPE_CHECKING:
    from ...diagnose.verdict import Verdict
    from ...privacy import Privacy
    from ...program import Program
    from ...stop import Stop

_MAX_READ_BYTES = 4 << 30
_SHOWN_ROWS = 3
_STACK_SHARE = 0.4


def with_heap(stop: Stop, verdict: Verdict, privacy: Privacy) -> Verdict:
    """`verdict` has the start of a sentence for its summary."""
    try:
        total = heap_bytes(stop)
        facts = [*verdict.facts, f"The heap has {size(total)}."]
        stacks = {stop.runtime.field(t.address, "StgTSO.tot_stack_size"): t for t in stop.threads.all}
        if stacks and max(stacks) * stop.runtime.word_size > total * _STACK_SHARE:
            thread = stacks[max(stacks)]
            lead = f"{verdict.summary}, with the stack of {thread_title(thread, privacy)}"
            deep = deep_stack(stop, thread, stop.backtrace(thread).stack, lead)
            return deep._replace(kind=verdict.kind, facts=[*facts, *deep.facts])
        if total > _MAX_READ_BYTES:
            raise InspectError(f"it is larger than {size(_MAX_READ_BYTES)}; run with a smaller +RTS -M")
        return _with_contents(stop, verdict._replace(facts=facts), privacy)
    except InspectError as error:
        facts = [*verdict.facts, f"What fills the heap was not read: {error}."]
        return verdict._replace(summary=f"{verdict.summary}.", facts=facts)


def _with_contents(stop: Stop, verdict: Verdict, privacy: Privacy) -> Verdict:
    from ...heap.census import census
    from ...heap.retention import Retention
    from ..heap.paths import shortest_path_json

    rows, retention = census(stop, "site")[:_SHOWN_ROWS], stop.shared(Retention)
    group, live = retention.top, retention.top.bytes
    for _ in range(_SHOWN_ROWS**2):  # Down to where the bulk is.
        largest = retention.children(group, 1, live / 2).groups
        group = largest[0] if largest else group
    if group is retention.top:
        group = retention.children(group, 1, 0).groups[0]
    path = shortest_path_json(cast("Program", stop), group.node, privacy)
    root, frame = path["root"], path["root"].get("frame")
    threads = [stop.threads.with_id(root["thread"]["id"])] if "thread" in root else []
    holder = thread_title(threads[0], privacy) if threads else root["description"]
    if path["caf"]:
        holder = f"the top-level value {path['caf']}"
    elif frame:
        holder = f"{with_location(frame['description'], frame['location'])}, in {holder}"
    through = list(dict.fromkeys(step["name"] for step in path["steps"]))[: 2 * _SHOWN_ROWS]
    contents = [
        f"{row.objects:,} {with_location(row.name, row.location)}, {size(row.bytes)}"
        for row in rows
        if row is rows[0] or row.bytes > live / 50
    ]
    most = with_location(rows[0].name, rows[0].location)
    return verdict._replace(
        summary=f"{verdict.summary}: most of all {most}, held by {holder}.",
        facts=[
            *verdict.facts,
            f"Of that, {size(live)} is live: {'; '.join(contents)}.",
            f"{size(group.bytes)} is held by {holder}, through {' > '.join(through)}.",
        ],
        threads=threads,
        signature=[rows[0].name],
    )
