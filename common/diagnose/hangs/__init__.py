"""Why a process that has not crashed is not getting on."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...privacy import Privacy
from ..verdict import Verdict
from .activity import blocked_forever, busy, idle, livelock, thrashing
from .crowds import stalled
from .deadlock import ends_in_variable, held_in_cycle, mutual_wait, unbreakable_cycle
from .motion import Movement
from .scheduler import blocking_call, kept_capability, stuck_runtime
from .stalls import Stalls
from .wait_graph import WaitGraph
from .wording import HangKind, Wording

if TYPE_CHECKING:
    from ...stop import Stop


_PUBLIC = Privacy()


def explain_hang(stop: Stop, privacy: Privacy = _PUBLIC) -> Verdict:
    graph = WaitGraph(stop)
    say, motion, stalls = Wording(stop, privacy, graph), Movement(stop, graph), Stalls(graph)
    verdict = (
        kept_capability(stop, graph, motion, say)
        or held_in_cycle(stop, graph, stalls, motion, say)
        or thrashing(graph, motion.history, say)
        or stuck_runtime(stop, graph, motion, say)
        or livelock(graph, motion.history, say)
        or (ends_in_variable(graph, stalls) and unbreakable_cycle(graph, say))
        or stalled(graph, stalls, motion, say)
        or unbreakable_cycle(graph, say)
        or blocking_call(stop, graph, motion, say)
        or blocked_forever(graph, say)
        or busy(stop, graph, stalls, motion, say)
        or mutual_wait(graph, say)
        or idle(graph, motion, say)
    )
    problems = [f"Some threads may be missing: {problem}." for problem in stop.threads.problems]
    if problems and verdict.kind == HangKind.IDLE:
        summary = "The process has not crashed, and not all of its threads can be read."
        verdict = verdict._replace(kind=HangKind.UNKNOWN, summary=summary)
    return verdict._replace(facts=[*verdict.facts, *problems])
