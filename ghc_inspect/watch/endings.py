"""What is said of a Haskell process that ends by itself: its exceptions, and the runtime's fatal errors."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING

from ghc_common.commands import dispatch
from ghc_common.target import proc
lazy from ghc_common.commands.triage.exits import exit_json
lazy from ghc_common.stop import Stop

from ..ci.outcomes import Outcome
from ..live import ptrace
from ..live.backend import haskell_process
from .throws import Throws
lazy from ..throws.recording import Recording

if TYPE_CHECKING:
    from ghc_common.render.text import Report

    from ..throws.journal import Journal

_EXITS = {"x86_64": (60, 231, 252), "i686": (1, 252)}.get(os.uname().machine, (93, 94))  # and exit_group
_MAX_REPORTS = 50


class Endings:
    """A thread that is given to it stays stopped until `advance` lets it go."""

    def __init__(self, throws: Throws, *, values: bool) -> None:
        self._throws = throws
        self._values = values
        self._pool = ThreadPoolExecutor(os.process_cpu_count())
        self._exiting: dict[int, dict[int, bytes]] = {}  # the registers of each stopped thread, by process
        self._work: list[tuple[int, list[int], Future[None]]] = []  # on a process, and the threads that wait
        self.outcomes: list[Outcome] = []
        self.notes: list[str] = []

    def is_busy(self, pid: int | None = None) -> bool:
        return any(pid in (None, each) for each, _, _ in self._work)

    def start(self, pid: int, threads: list[int], job: Callable[[], None]) -> None:
        name = proc.name_of(pid)

        def guarded() -> None:
            try:
                job()
            except Exception as error:  # The command must go on, whatever becomes of its report.
                self.notes.append(f"{name} (process {pid}) could not be explained: {dispatch.explain(error)}")

        self._work.append((pid, threads, self._pool.submit(guarded)))

    def advance(self) -> None:
        for work in [work for work in self._work if work[2].done()]:
            self._work.remove(work)
            for thread in work[1]:
                ptrace.resume(thread)

    def at_failure(self, pid: int) -> None:
        """Of a process that is held, for a crash or because time has run out."""
        if journal := self._throws.take_journal(pid):
            self.start(pid, [], lambda: self._add(pid, journal.reports(has_failed=True)))

    def at_exit(self, thread: int) -> None:
        """Memory is read through the first thread, and the C stack that matters is that which called exit."""
        status = ptrace.event_message(thread)
        has_status = os.WIFEXITED(status) and status != 0
        is_caller = has_status and (call := proc.sleep_of(thread)) is not None and call.number in _EXITS
        pid = proc.process_of(thread) if is_caller else thread
        if not self._throws.knows(pid) or not proc.is_alive(pid):
            ptrace.resume(thread)
            return
        stopped = self._exiting.setdefault(pid, {})
        stopped[thread] = ptrace.registers(thread) or b"" if is_caller else b""
        caller = next(filter(stopped.get, stopped), None)
        if pid in stopped and (caller or not has_status):
            del self._exiting[pid]
            unwatched, journal = self._throws.why_unwatched(pid), self._throws.take_journal(pid)
            if status or (journal and journal.counts_handled):
                exit_call = (caller, stopped[caller]) if caller and has_status else None
                self.start(
                    pid, list(stopped), lambda: self._conclude(pid, journal, unwatched, status, exit_call)
                )
            else:
                for each in stopped:
                    ptrace.resume(each)

    def _conclude(
        self,
        pid: int,
        journal: Journal | None,
        unwatched: str | None,
        status: int,
        exit_call: tuple[int, bytes] | None,
    ) -> None:
        running = journal.running if journal else unwatched and haskell_process(pid)
        if not running:
            return
        before = len(self.outcomes)
        if exit_call and not (journal and journal.explains_failure):
            thread, raw = exit_call
            backend = Recording(
                running, thread, dict(zip(running.machine.core_registers, running.machine.words(raw)))
            )
            backend.keeps = False
            report = exit_json(Stop(backend), os.WEXITSTATUS(status), values=self._values)
            self._add(pid, iter([report] if report else []))
        if journal:
            self._add(pid, journal.reports(has_failed=status != 0))
        elif exit_call and len(self.outcomes) == before:
            self.notes.append(
                f"{proc.name_of(pid)} (process {pid}) ended with status {os.WEXITSTATUS(status)}. "
                f"Whether an exception ended it or one of its threads could not be seen: {unwatched}"
            )

    def _add(self, pid: int, reports: Iterator[Report]) -> None:
        if len(self.outcomes) < _MAX_REPORTS:
            self.outcomes += [
                Outcome(f"{proc.name_of(pid)} (process {pid})", {"schema": dispatch.SCHEMA, **report})
                for report in reports
            ]
