"""Watching a process for a moment, to tell progress from standing still. It is neither stopped nor woken."""

from collections.abc import Callable

from ghc_common import log
from ghc_common.diagnose.hangs import explain_hang
from ghc_common.diagnose.hangs.history import totals, watch
from ghc_common.diagnose.hangs.wording import NOTHING_WRONG
from ghc_common.errors import InspectError
from ghc_common.loaded import Binary
from ghc_common.rts.collector import Phase, collector_phase
from ghc_common.stop import Stop
from ghc_common.target.observations import ChildHang, Observations
from ghc_common.target.proc_state import clock_of, family_threads, observe

from .backend import RunningProcess, haskell_process

_MAX_CHILDREN = 4


def watched(process: RunningProcess, binary: Binary | None = None) -> Observations:
    pid, cpu, history = process.pid, process.machine.cpu, None
    with log.skipping("the process's progress", InspectError):
        known = binary or Binary(process)
        history = watch(lambda: Stop(process, known), family_threads(pid, cpu))
    seen = observe(pid, cpu, clock_of(pid))
    calls = (thread.call for thread in seen.processes[pid].threads.values() if thread.call)
    if any(call.child is not None for call in calls):
        children = [each for each, state in seen.processes.items() if state.parent == pid]
        for child in children[:_MAX_CHILDREN]:
            seen.processes[child] = seen.processes[child]._replace(hang=_hang_of(child, seen))
    return seen._replace(history=history)


def nothing_has_moved(process: RunningProcess, binary: Binary | None) -> Callable[[], bool]:
    """Until the next collection a blocked thread stays as it is, so it may be read while others run."""

    def collections() -> int | None:
        with log.skipping("the count of collections", InspectError):
            if binary and collector_phase(runtime := Stop(process, binary).runtime) is Phase.NONE:
                return totals(runtime).collections
        return None

    before = collections()
    return lambda: before is not None and collections() == before


def _hang_of(pid: int, seen: Observations) -> ChildHang | None:
    """Only a child that sleeps throughout can be read without stopping it."""
    is_asleep = all(thread.call for thread in seen.processes[pid].threads.values())
    if child := haskell_process(pid) if is_asleep else None:
        with log.skipping(f"the threads of child process {pid}", InspectError):
            child.seen = seen._replace(pid=pid)
            verdict = explain_hang(Stop(child, Binary(child)))
            if verdict.kind not in NOTHING_WRONG:
                return ChildHang(verdict.summary, [verdict.kind, *verdict.signature])
    return None
