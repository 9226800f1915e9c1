"""What the heap commands' reports have in common."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from ...errors import InspectError
from ...heap.build import graph_of
from ...heap.verify import count_skipped
from ...render.text import plural, size
from ...rts.collector import Phase, collector_phase

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ...heap.account import Account
    from ...program import Program
    from ...render.text import Line, Report, Span
    from ..session import Session

ACCOUNT = {
    "live_bytes": "live",
    "garbage_bytes": "garbage",
    "nursery_bytes": "nursery",
    "fragmentation_bytes": "fragmentation",
    "free_bytes": "free blocks",
    "outside_bytes": "outside the Haskell heap",
}


def named(entry: Report) -> list[Span]:
    place: list[Span] = ["  ", (entry["location"], "location")] if entry["location"] else []
    return [(entry["name"], "name"), *place]


def earlier_program(session: Session, core: str) -> Program:
    earlier = session.open_core(core)
    if earlier.runtime.machine != session.program.runtime.machine:
        raise InspectError(f"{core} is from another kind of machine; give a core of the same program")
    return earlier


def limits_json(program: Program, earlier: Program | None = None) -> Report:
    """What an answer leaves out."""
    skipped, caveats = program.shared(count_skipped), list(graph_of(program).roots.caveats)
    if collector_phase(program.runtime) is Phase.COMPACTING:
        caveats.append("the compacting collector is rewriting the heap, so much of it cannot be read")
    if earlier:
        limits = limits_json(earlier)
        skipped += limits["skipped"]
        caveats[:0] = (
            f"in the earlier core, {caveat}" for caveat in (*earlier.caveats(), *limits["caveats"])
        )
        # Comparing a build with its fix is useful, but names and lines may no longer mean the same.
        before, after = (each.runtime.images.all[0] for each in (earlier, program))
        if [s.end - s.start for s in before.segments] != [s.end - s.start for s in after.segments]:
            caveats.insert(
                0, f"the earlier core is of another program or build, {os.path.basename(before.path)}"
            )
    return {"skipped": skipped, "caveats": caveats}


def account_json(account: Account) -> Report:
    return {
        "total_bytes": sum(account),
        **{f"{name}_bytes": part for name, part in account._asdict().items()},
    }


def account_text(memory: Report) -> Iterator[Line]:
    parts = sorted(ACCOUNT, key=lambda name: -memory[name])
    shown = (
        f"{size(memory[name])} {ACCOUNT[name]}" for name in parts if memory[name] or name == "live_bytes"
    )
    yield f"The process has about {size(memory['total_bytes'])}: {', '.join(shown)}."


def limits_text(report: Report) -> Iterator[Line]:
    if report["skipped"]:
        yield [
            (f"Skipped {plural(report['skipped'], 'damaged pointer')}; `heap verify` says where.", "problem")
        ]


def rest_text(shown: int, total: int, noun: str) -> Iterator[Line]:
    if total > shown:
        yield [(f"... and {plural(total - shown, f'more {noun}')}; --limit 0 shows all", "note")]


def node_named(program: Program, expression: str) -> int:
    """The node of the object at an address that the user typed."""
    address = program.address(expression)
    closure = program.closures.at(address)
    node = graph_of(program).node_at(closure.address)
    if not node:
        raise InspectError(f"nothing live points to {address:#x}: it is garbage, or an unused static closure")
    return node
