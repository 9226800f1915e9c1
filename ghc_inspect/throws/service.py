"""The throws of a process that is already running, for a while."""

import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from ghc_common.exceptions.throw import sites_of
from ghc_common.loaded import Binary
from ghc_common.render.text import Report
from ghc_common.target import proc

from ..live import ptrace
from ..live.breakpoints import Breakpoints, Trigger
from ..live.process import LiveProcess
from .follower import Budget, Follower, ThreadState
from .journal import Journal

_BUDGET = (1.0, 0.05)  # seconds that stops may take at once, and their share of the time after that
_NEW_THREADS = 0.05  # seconds between looks for them
_WRITE = 3


def watch_service(pid: int, seconds: float, handled: str, *, values: bool) -> list[Report]:
    """Ctrl-C ends the watch early."""
    running = LiveProcess(pid).running
    binary = Binary(running)
    journal = Journal(running, sites_of(binary), handled, values=values)
    journal.binary = binary
    len(binary.ipe)  # It cannot be read once the process has ended.
    watch = _Watch(pid, Follower(journal, Budget(*_BUDGET)))
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    with ThreadPoolExecutor(1) as pool:  # Threads that sleep are let go only as their tracer ends.
        watching = pool.submit(watch.run, seconds)
        with suppress(KeyboardInterrupt):
            watching.exception()
        watch.is_over.set()
    return watching.result() or list(journal.reports(has_failed=False))


class _Watch:
    def __init__(self, pid: int, follower: Follower) -> None:
        self._pid = pid
        self._follower = follower
        self._breakpoints = Breakpoints()
        self._states: dict[int, ThreadState] = {}
        self.is_over = threading.Event()

    def run(self, seconds: float) -> list[Report]:
        """The result is the reports, if an exception ended the process: they cannot be made afterwards."""
        follower, now = self._follower, time.monotonic()
        deadline, due = now + seconds, now
        with self._breakpoints as breakpoints:
            while (now := time.monotonic()) < deadline and not self.is_over.is_set():
                if now >= due:
                    due = now + _NEW_THREADS
                    if not self._refresh():
                        break
                if hit := breakpoints.wait(min(due, deadline) - now):
                    state = self._states[hit.thread]
                    try:
                        if work := follower.hit(hit.thread, hit.registers, state):
                            work()
                        self._arm(hit.thread)
                        if follower.journal.fatal and not state.awaited:
                            return list(follower.journal.reports(has_failed=True))
                    finally:
                        ptrace.resume(hit.thread)
        return []

    def _refresh(self) -> bool:
        """False once the process has ended."""
        threads = list(filter(proc.is_alive, proc.threads_of(self._pid)))
        self._states = {thread: self._states.get(thread) or self._follower.awake() for thread in threads}
        for thread, state in self._states.items():
            self._follower.wake_if_rested(state)
            self._arm(thread)
        return bool(threads)

    def _arm(self, thread: int) -> None:
        state = self._states[thread]
        wanted = {slot: (address, Trigger.EXECUTE) for slot, address in enumerate(state.code) if address}
        wanted |= {_WRITE: (state.written, Trigger.WRITE)} if state.written else {}
        for slot in range(_WRITE + 1):
            if slot in wanted:
                self._breakpoints.place(self._pid, thread, slot, *wanted[slot])
            else:
                self._breakpoints.remove(thread, slot)
