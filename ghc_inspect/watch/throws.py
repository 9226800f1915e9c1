"""Hardware breakpoints on the throws of every Haskell process that a supervisor traces."""

import signal
from collections.abc import Callable
from copy import copy

from ghc_common import log
from ghc_common.commands import dispatch
from ghc_common.errors import InspectError
from ghc_common.target import proc
lazy from ghc_common.binary.info_tables import InfoTables
lazy from ghc_common.exceptions.sites import ThrowSites, throw_sites
lazy from ghc_common.rts.releases import find_runtime

from ..live import ptrace, syscalls
from .debug_registers import DebugRegisters, is_hit
lazy from ..live.backend import RunningProcess
lazy from ..throws.follower import Budget, Follower, ThreadState
lazy from ..throws.journal import Journal

# Seconds that stops may take at once, and their share of the time after that.
_BUDGET, _COUNTING_BUDGET = (0.2, 0.01), (20.0, 0.25)
_SHORTEST_REST = 0.25


class _Thread:
    def __init__(self, pid: int, thread: int, state: ThreadState | None = None) -> None:
        self.pid = pid
        self.registers = DebugRegisters(thread)
        self.state = state  # None until the program's entry, when its libraries are there


class Throws:
    def __init__(self, handled: str | None, *, values: bool) -> None:
        self._handled = handled
        self._values = values
        self._threads: dict[int, _Thread] = {}
        self._followers: dict[int, Follower] = {}
        self._not_haskell: set[object] = set()
        self.unwatched: dict[int, str] = {}  # why, for a process that may be a Haskell one
        self._is_over = False

    def knows(self, pid: int) -> bool:
        """Whether it is a Haskell process, or may be."""
        return pid in self._followers or pid in self.unwatched

    def take_journal(self, pid: int) -> Journal | None:
        """Its throws are not followed after this."""
        self.unwatched.pop(pid, None)
        return self._followers.pop(pid).journal if pid in self._followers else None

    def at_exec(self, pid: int, program: object) -> None:
        for thread in [thread for thread, known in self._threads.items() if known.pid == pid]:
            self.forget(thread)
        if not self._is_over and program not in self._not_haskell:
            self._threads[pid] = known = _Thread(pid, pid)
            self.unwatched[pid] = "this machine gives no hardware breakpoints"
            known.registers.set([proc.entry_point(pid)])

    def at_pause(self, thread: int) -> None:
        """A new thread or process has no breakpoints, and one that rests has been stopped to wake it."""
        if self._is_over and thread in self._threads:
            self._threads[thread].registers.set([])
            if signal.SIGTRAP not in proc.signals(thread, "SigPnd"):  # or it must still be known as ours
                self.forget(thread)
        elif thread not in self._threads and self._followers:
            status = proc.status_of(thread)
            pid, parent = int(status.get("Tgid", 0)), int(status.get("PPid", 0))
            inherited = self._followers.get(parent) if pid == thread else None
            if inherited and proc.program_id(pid) == proc.program_id(parent):
                running = copy(inherited.journal.running)
                running.pid = pid
                self._follow(running, inherited.journal.sites)
            if pid in self._followers:
                self._threads[thread] = _Thread(pid, thread, self._followers[pid].awake())
                self._arm(thread)
        elif (known := self._threads.get(thread)) and known.state and known.pid in self._followers:
            self._followers[known.pid].wake_if_rested(known.state)
            self._arm(thread)

    def is_ours(self, thread: int, number: int) -> bool:
        return number == signal.SIGTRAP and thread in self._threads and is_hit(thread)

    def at_breakpoint(self, thread: int) -> Callable[[], None] | None:
        """The result is long work that must be done before the thread goes on."""
        known, work = self._threads[thread], None
        follower = self._followers.get(known.pid)
        try:
            if known.state is None and not self._is_over:
                self._at_entry(known)
            elif follower and known.state and (raw := ptrace.registers(thread)):
                work = follower.hit(thread, raw, known.state)
            else:
                known.state = None
        except Exception as error:  # The command must go on, whatever becomes of its report.
            log.skipped("the rest of a process's throws", repr(error))
            self.take_journal(known.pid)
            self.unwatched[known.pid], known.state = dispatch.explain(error), None
        self._arm(thread)
        return work

    def _at_entry(self, known: _Thread) -> None:
        try:
            running = RunningProcess(known.pid)
            unstarted = copy(running)
            unstarted.has_process = False  # There is nothing yet to check a layout against.
            runtime = find_runtime(unstarted)
        except InspectError, OSError:
            del self.unwatched[known.pid]
            self._not_haskell.add(proc.program_id(known.pid))
            return
        known.state = self._follow(running, throw_sites(runtime, InfoTables(runtime))).awake()

    def _follow(self, running: RunningProcess, sites: ThrowSites) -> Follower:
        journal = Journal(running, sites, self._handled, values=self._values)
        budget = Budget(*_COUNTING_BUDGET if self._handled else _BUDGET)
        self.unwatched.pop(running.pid, None)
        self._followers[running.pid] = Follower(journal, budget)
        return self._followers[running.pid]

    def _arm(self, thread: int) -> None:
        registers, state = self._threads[thread].registers, self._threads[thread].state
        registers.set(state.code if state else [], state.written if state else None)
        if state is None:
            del self._threads[thread]

    def seconds_to_wake(self) -> float:
        """Stops those that have rested enough, and says when to ask again."""
        waits = {
            thread: self._followers[known.pid].seconds_to_wake
            for thread, known in self._threads.items()
            if known.state and known.state.is_resting and known.pid in self._followers
        }
        for thread, seconds in waits.items():
            if not seconds and not syscalls.disturbed_sleep(thread, "x86_64"):
                ptrace.interrupt(thread)
        return max(_SHORTEST_REST, min(waits.values(), default=3600))

    def forget(self, thread: int) -> None:
        self.take_journal(thread)
        self._threads.pop(thread, None)

    @property
    def is_armed(self) -> bool:
        return bool(self._threads)

    def stop_following(self) -> None:
        """Each thread is interrupted, and loses its breakpoints as it stops."""
        self._is_over, self._followers, self.unwatched = True, {}, {}
        self._threads = {
            t: known for t, known in self._threads.items() if proc.is_alive(t) and ptrace.interrupt(t)
        }
