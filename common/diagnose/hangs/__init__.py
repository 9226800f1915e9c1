"""Why a process that has not crashed is not getting on."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...privacy import Privacy
from ..verdict import Verdict
from .activity import blocked_forever, busy, idle
from .deadlock import deadlock, mutual_wait
from .scheduler import blocking_call, kept_capability
from .wait_graph import WaitGraph
from .wording import HangKind, Wording

if TYPE_CHECKING:
    from ...stop import Stop


_PUBLIC = Privacy()


def explain_hang(stop: Stop, privacy: Privacy = _PUBLIC) -> Verdict:
    graph = WaitGraph(stop)
    say = Wording(stop, privacy, graph)
    verdict = (
        kept_capability(stop, graph, say)
        or deadlock(stop, graph, say)
        or blocking_call(stop, graph, say)
        or busy(stop, graph, say)
        or blocked_forever(graph, say)
        or mutual_wait(graph, say)
        or idle(graph, say)
    )
    problems = [f"Some threads may be missing: {problem}." for problem in stop.threads.problems]
    if problems and verdict.kind == HangKind.IDLE:
        summary = "The process has not crashed, and not all of its threads can be read."
        verdict = verdict._replace(kind=HangKind.UNKNOWN, summary=summary)
    return verdict._replace(facts=[*verdict.facts, *problems])
