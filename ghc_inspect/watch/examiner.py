"""Triage of the processes that a supervisor holds, since their files may go as soon as they do."""

import os
import re
import signal
from argparse import Namespace
from collections.abc import Iterable
from functools import cache
lazy import tempfile
lazy from concurrent.futures import Future, ThreadPoolExecutor

from ghc_common.commands import dispatch
from ghc_common.errors import InspectError
from ghc_common.target import proc
lazy from ghc_common.target.observations import Observations

from ..ci.outcomes import Outcome
lazy from ..ci.triage import triage_core
lazy from ..live.backend import haskell_process
lazy from ..live.core_writer import OsThreads, new_core, write_core
lazy from ..live.mirror import Mirror
lazy from ..live.watching import watched

MAX_REPORTS = 50
_MAX_WATCHED = 16


@cache
def workers() -> ThreadPoolExecutor:
    """For work on a process that is held, while the supervisor keeps the others going."""
    return ThreadPoolExecutor(os.process_cpu_count())


def title_of(pid: int) -> str:
    return f"{proc.name_of(pid)} (process {pid})"


class Examiner:
    def __init__(self, options: Namespace) -> None:
        self._options = options
        self._outcomes: list[Future[Outcome]] = []
        self._reports = 0
        self._seen: dict[int, Future[Observations]] = {}
        self.failures: list[str] = []  # cores that could not be kept
        if options.keep_core:
            os.makedirs(options.keep_core, exist_ok=True)

    @property
    def outcomes(self) -> list[Outcome]:
        return [future.result() for future in self._outcomes]

    def choose(self, family: dict[int, int]) -> Iterable[int]:
        """Which processes to examine when time has run out, given the parent of each.

        Every Haskell program, the deepest first: cabal and stack only wait for the one below them.
        """

        def depth(pid: int) -> int:
            return 1 + depth(family[pid]) if pid in family else 0

        leaves = family.keys() - family.values()
        return sorted(list(filter(haskell_process, family)) or leaves, key=lambda pid: (-depth(pid), pid))

    def watch(self, family: dict[int, int]) -> list[Future[Observations]]:
        """Start to look at their progress; all at once, since each look is mostly sleep."""
        processes = [*filter(None, map(haskell_process, reversed(family)))][:_MAX_WATCHED]
        pool = ThreadPoolExecutor(_MAX_WATCHED)
        self._seen = {process.pid: pool.submit(watched, process) for process in processes}
        pool.shutdown(wait=False)
        return [*self._seen.values()]

    def examine(self, pid: int, threads: OsThreads, fatal: int | None) -> Future[Outcome]:
        """Start on a process, which is held until the future is done. `fatal` is its signal."""
        self._outcomes.append(workers().submit(self._examine, pid, threads, fatal))
        return self._outcomes[-1]

    def _examine(self, pid: int, threads: OsThreads, fatal: int | None) -> Outcome:
        title = title_of(pid)
        try:
            outcome = self._triage(pid, threads)
        except Exception as error:  # The command must go on, whatever becomes of its report.
            outcome = Outcome(title, None, dispatch.explain(error))
        cause = f"died of {signal.Signals(fatal).name}" if fatal else "was still running"
        return outcome if outcome.report else outcome._replace(error=f"{cause}; {outcome.error}")

    def _triage(self, pid: int, threads: OsThreads) -> Outcome:
        if not threads.registers:
            raise InspectError("it ended before it could be read")
        process = haskell_process(pid)
        if process is None:
            raise InspectError("found no GHC runtime in it")
        self._reports += 1
        if self._reports > MAX_REPORTS:
            raise InspectError(f"only the first {MAX_REPORTS} failures are examined")
        name = os.path.basename(process.images()[0].path)
        source, mirror = f"{name} (process {pid})", Mirror(process.pid)
        mirror.copy_all()
        if (seen := self._seen.get(process.pid)) and not threads.signal and not seen.exception():
            threads = threads._replace(seen=seen.result())

        def triage(core: str, source: str) -> Outcome:
            return triage_core(source, self._options, core=core, sysroot=process.sysroot)

        if self._options.keep_core:
            path = os.path.join(self._options.keep_core, re.sub(r"[^\w.+-]", "_", f"core.{name}.{pid}"))
            while os.path.lexists(path):  # In containers, process ids repeat from run to run.
                path += "+"
            try:
                with new_core(path) as core:
                    write_core(core, process.pid, mirror, threads)
                return triage(path, f"{source}, kept as {path}")
            except InspectError as error:
                self.failures.append(str(error))
        with tempfile.TemporaryFile() as core:
            write_core(core, process.pid, mirror, threads)
            return triage(f"/proc/{os.getpid()}/fd/{core.fileno()}", source)
