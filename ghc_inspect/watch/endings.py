"""What is said of a Haskell process that ends by itself: its exceptions, and the runtime's fatal errors."""

import os
from collections.abc import Callable, Iterable
lazy from concurrent.futures import Future

from ghc_common.commands import dispatch
from ghc_common.render.text import Report
from ghc_common.target import proc
lazy from ghc_common.commands.triage.exits import exit_json
lazy from ghc_common.stop import Stop

from ..ci.outcomes import Outcome
from ..live import ptrace
from .examiner import MAX_REPORTS, title_of, workers
from .throws import Throws
lazy from ..live.backend import ProcessView, haskell_process

_EXITS = {"x86_64": (60, 231, 252), "i686": (1, 252)}.get(os.uname().machine, (93, 94))  # and exit_group


class Endings:
    """A thread that is given to it stays stopped until `advance` lets it go."""

    def __init__(self, throws: Throws, *, values: bool) -> None:
        self._throws = throws
        self._values = values
        self._exiting: dict[int, dict[int, bytes]] = {}  # the registers of each stopped thread, by process
        self._work: list[tuple[int, list[int], Future[None]]] = []  # on a process, and the threads that wait
        self.outcomes: list[Outcome] = []
        self.notes: list[str] = []

    def is_busy(self, pid: int | None = None) -> bool:
        return any(pid in (None, each) for each, _, _ in self._work)

    def start(self, pid: int, threads: list[int], job: Callable[[], None]) -> None:
        title = title_of(pid)

        def guarded() -> None:
            try:
                job()
            except Exception as error:  # The command must go on, whatever becomes of its report.
                self.notes.append(f"{title} could not be explained: {dispatch.explain(error)}")

        self._work.append((pid, threads, workers().submit(guarded)))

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
        if pid not in stopped or (has_status and not caller):
            return
        del self._exiting[pid]
        unwatched, journal = self._throws.unwatched.get(pid), self._throws.take_journal(pid)

        def conclude() -> None:
            running, before = journal.running if journal else haskell_process(pid), len(self.outcomes)
            if running and caller and has_status and not (journal and journal.explains_failure):
                stop = Stop(ProcessView(running, {caller: stopped[caller]}))
                report = exit_json(stop, os.WEXITSTATUS(status), values=self._values)
                self._add(pid, [report] if report else [])
            if journal:
                self._add(pid, journal.reports(has_failed=status != 0))
            elif running and has_status and len(self.outcomes) == before:
                self.notes.append(
                    f"{title_of(pid)} ended with status {os.WEXITSTATUS(status)}. "
                    f"Whether an exception ended it or one of its threads could not be seen: {unwatched}"
                )

        if status or (journal and journal.handled is not None):
            self.start(pid, list(stopped), conclude)
        else:
            for each in stopped:
                ptrace.resume(each)

    def _add(self, pid: int, reports: Iterable[Report]) -> None:
        if len(self.outcomes) < MAX_REPORTS:
            self.outcomes += [Outcome(title_of(pid), {"schema": dispatch.SCHEMA, **each}) for each in reports]
