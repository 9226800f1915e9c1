"""Why a process that has not crashed is not getting on."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..verdict import Verdict
from .activity import blocked_forever, busy, idle
from .deadlock import deadlock, mutual_wait
from .scheduler import blocking_call, hogged
from .wait_graph import WaitGraph

if TYPE_CHECKING:
    from ...stop import Stop


def explain_hang(stop: Stop) -> Verdict:
    graph = WaitGraph(stop)
    if not graph.threads:
        return Verdict(
            "idle", "The program has no Haskell threads of its own: it is starting, ending, or in C."
        )
    explanations = (hogged, deadlock, blocking_call, busy, blocked_forever, mutual_wait)
    verdict = next(filter(None, (explain(stop, graph) for explain in explanations)), None)
    verdict = verdict or idle(stop, graph)
    problems = [f"Some threads may be missing: {problem}." for problem in stop.threads.problems]
    return verdict._replace(facts=[*verdict.facts, *problems])
