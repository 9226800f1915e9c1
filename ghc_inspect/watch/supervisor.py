"""Running a command, and holding any process of it that is about to die of a fault."""

import os
import signal
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
lazy from concurrent.futures import Future

from ghc_common import log
from ghc_common.errors import InspectError
from ghc_common.target import proc
from ghc_common.target.signals import CRASH_SIGNALS

from ..ci.outcomes import Outcome
from ..live import ptrace, syscalls
from .endings import Endings
from .examiner import Examiner
from .interruptions import Interruptions
from .launch import launch, let_go_of_descriptors
from .relay import SIGNALS, Relay, continue_in_child
from .sanitizers import checks_for_leaks
from .throws import Throws
lazy from ..live.core_writer import OsThreads

_CRASHES = {signal.Signals[name] for name in CRASH_SIGNALS}
_PATIENCE = 5.0  # seconds, for a thread that is in an uninterruptible call
_GRACE = 2.0  # seconds to act on SIGTERM, or to die of a fault
_POLL = 0.002
_WATCH = 0.8  # seconds before the time runs out, in which progress is told from standing still


class _Held:
    """A process that is kept stopped to be examined: for a thread's fatal signal, or as time has run out."""

    def __init__(self, faulting: int | None = None, number: int | None = None) -> None:
        self.faulting, self.number = faulting, number
        self.deadline = time.monotonic() + _PATIENCE
        self.registers: dict[int, bytes] = {}
        self.stops: dict[int, int] = {}  # the wait status of each thread, for later
        self.examination: Future[Outcome] | None = None
        self.is_dying = False

    def os_threads(self) -> OsThreads:
        registers = dict(sorted(self.registers.items(), key=lambda item: item[0] != self.faulting))
        floating = {t: ptrace.registers(t, ptrace.FLOATING_REGISTERS) or b"" for t in registers}
        return OsThreads(registers, floating, ptrace.signal_info(self.faulting) if self.faulting else None)


class Supervisor:
    def __init__(self, examiner: Examiner, throws: Throws, endings: Endings) -> None:
        self._throws = throws
        self._endings = endings
        self._examiner = examiner
        self._interruptions = Interruptions()
        self._held: dict[int, _Held] = {}
        self._job = os.getpid()  # the process that the user started, and may kill
        self._root = 0
        self._root_stopped = False
        self._root_fault: int | None = None
        self._code: int | None = None

    def run(self, argv: list[str], timeout: float | None, descriptors: Iterable[int]) -> int | None:
        """The command's exit code, negative for a signal, or None if time ran out and it was ended.

        It returns in a child of this process, since a tracer that is killed leaves its breakpoints behind.
        Of the inherited descriptors, that child keeps only those given. Its signals stay blocked.
        """
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
        continue_in_child()
        self._relay, started = Relay(self._job), time.monotonic()
        self._root = launch(argv, mask, _start_tracing, bound=True)
        let_go_of_descriptors(descriptors)
        self._serve(timeout and max(timeout - _WATCH, timeout / 2), lambda: self._code is not None)
        watches = self._examiner.watch(self._family()) if self._code is None else []
        self._serve(timeout and max(0, started + timeout - time.monotonic()), lambda: self._code is not None)
        code = self._code
        if code is None:
            while not all(watch.done() for watch in watches):
                self._serve(10 * _POLL, lambda: False)
            family = self._family()
            for pid in self._examiner.choose(family):
                self._hold(pid, self._held.get(pid) or _Held())
            self._serve(None, lambda: all(held.is_dying for held in self._held.values()))
            self._end_everything(family)
        self._serve(None, lambda: not (self._held or self._endings.is_busy()))
        self._leave_breakpoints()
        self._leave_restarted_calls()
        if self._is_killed:
            os._exit(1)
        return code

    @property
    def _is_killed(self) -> bool:
        return os.getppid() != self._job

    def _family(self) -> dict[int, int]:
        """The parent of the command, of every process that this one traces, and of their descendants."""
        parents, own = proc.parents(), str(os.getpid())
        roots = [pid for pid in parents if pid == self._root or proc.status_of(pid).get("TracerPid") == own]
        return {pid: parents[pid] for pid in sorted({*roots, *proc.descendants(roots, parents)})}

    def _serve(self, seconds: float | None, done: Callable[[], bool]) -> None:
        """Keep the processes going for so long, or until done."""
        deadline = time.monotonic() + (float("inf") if seconds is None else seconds)
        while True:
            thread = 0
            with suppress(ChildProcessError):
                thread, status = os.waitpid(-1, ptrace.WAIT_OWN | os.WNOHANG)
            if thread:
                self._handle(thread, status)
            for pid, held in list(self._held.items()):
                self._advance(pid, held)
            self._endings.advance()
            remaining = deadline - time.monotonic()
            if done() or remaining <= 0:
                return
            if self._code is None and self._is_killed:
                os.kill(self._root, signal.SIGKILL)
            elif self._code is None and self._relay.is_busy:
                self._relay.pass_on(self._root, is_stopped=self._root_stopped)
            busy = self._held or self._endings.is_busy() or self._relay.is_busy or self._code is not None
            pause = 0 if thread else min(remaining, _POLL if busy else self._throws.seconds_to_wake())
            if info := signal.sigtimedwait(SIGNALS, pause):
                self._relay.receive(info)

    def _handle(self, thread: int, status: int) -> None:
        if not os.WIFSTOPPED(status):
            self._interruptions.restarted.pop(thread, None)
            self._held.pop(thread, None)
            self._throws.forget(thread)
            if thread == self._root:
                # Another thread may have called exit in the instant before it could be stopped.
                self._code = -self._root_fault if self._root_fault else os.waitstatus_to_exitcode(status)
            return
        number, event = os.WSTOPSIG(status), status >> 16
        held = self._held.get(proc.process_of(thread)) if self._held else None
        if event == ptrace.EVENT_EXIT:
            self._endings.at_exit(thread)
        elif held:
            held.stops[thread] = status
        elif number == ptrace.SYSCALL_STOP:
            if self._interruptions.at_syscall(thread):
                self._interruptions.finish(thread)
                ptrace.resume(thread)
        else:
            self._interruptions.finish(thread)
            self._at_event(thread, event, number) if event else self._at_signal(thread, number)

    def _at_event(self, thread: int, event: int, number: int) -> None:
        suspended = event == ptrace.EVENT_STOP and number != signal.SIGTRAP
        if thread == self._root:
            self._root_stopped = suspended
        if suspended:
            self._throws.at_pause(thread)
            ptrace.listen(thread)
        elif event == ptrace.EVENT_EXEC:
            self._at_exec(thread)
        else:
            if event == ptrace.EVENT_STOP:
                syscalls.restart_if_failed(thread, ptrace.registers(thread))
                self._throws.at_pause(thread)
            ptrace.resume(thread)

    def _at_exec(self, pid: int) -> None:
        program = proc.program_id(pid)
        if checks_for_leaks(pid, program):
            ptrace.detach(pid)
        else:
            self._throws.at_exec(pid, program)
            ptrace.follow_exit(pid, self._throws.knows(pid))
            ptrace.resume(pid)

    def _at_signal(self, thread: int, number: int) -> None:
        if self._throws.is_ours(thread, number):
            work = self._throws.at_breakpoint(thread)
            self._endings.start(thread, [thread], work) if work else ptrace.resume(thread)
            return
        pid = proc.process_of(thread) if number in _CRASHES else None
        # For a fault that is blocked or ignored, the kernel has already put the default action back.
        if pid and number not in proc.signals(thread, "SigCgt", "SigIgn"):
            self._hold(pid, _Held(thread, number))
            self._root_fault = number if pid == self._root else self._root_fault
        elif not self._interruptions.at_signal(thread, number):
            ptrace.resume(thread, number)

    def _hold(self, pid: int, held: _Held) -> None:
        self._held[pid] = held
        for thread in proc.threads_of(pid):
            if thread != held.faulting and not ptrace.interrupt(thread):
                with log.skipping("a thread that was not being watched", OSError):
                    ptrace.seize(thread)
                    ptrace.interrupt(thread)

    def _advance(self, pid: int, held: _Held) -> None:
        if held.examination is None:
            waiting = [t for t in proc.threads_of(pid) if t not in held.registers]
            held.registers |= {t: values for t in waiting if (values := ptrace.registers(t))}
            is_still = not any(proc.is_alive(t) for t in waiting if t not in held.registers)
            if is_still or time.monotonic() > held.deadline:
                self._endings.at_failure(pid)
                held.examination = self._examiner.examine(pid, held.os_threads(), held.number)
        elif held.is_dying:
            if not proc.living_thread(pid):
                del self._held[pid]
            elif time.monotonic() > held.deadline:  # A container's first process can survive its own abort.
                self._root_fault = None if pid == self._root else self._root_fault
                self._release(pid)
        elif held.examination.done() and not self._endings.is_busy(pid):
            if held.faulting and held.number:
                # The others stay stopped. Traced, the first process of a container would fault for ever.
                held.is_dying, held.deadline = True, time.monotonic() + _GRACE
                ptrace.detach(held.faulting, held.number)
            else:
                self._release(pid)

    def _release(self, pid: int) -> None:
        for thread, status in self._held.pop(pid).stops.items():
            self._handle(thread, status)

    def _end_everything(self, family: dict[int, int]) -> None:
        numbers = [signal.SIGTERM, signal.SIGCONT]
        members = set(family)
        for _ in range(5):  # One may fork as it is being killed; one in the kernel may never die.
            members = set(filter(proc.living_thread, members)) | set(self._family())
            for pid in members:
                for number in numbers:
                    with suppress(OSError):
                        os.kill(pid, number)
            self._serve(_GRACE, lambda: not any(map(proc.living_thread, members)))  # noqa: B023
            numbers = [signal.SIGKILL]

    def _leave_breakpoints(self) -> None:
        """One that outlived this process would kill a descendant that outlives the command."""
        self._throws.stop_following()
        self._serve(_PATIENCE, lambda: not self._throws.is_armed)

    def _leave_restarted_calls(self) -> None:
        """What outlives the command is let go when this process ends, and must be as it was by then."""
        restarted = self._interruptions.restarted
        for thread in list(restarted):
            ptrace.interrupt(thread)
            _, status = os.waitpid(thread, ptrace.WAIT_OWN)
            if not os.WIFSTOPPED(status):
                continue
            is_exit = os.WSTOPSIG(status) == ptrace.SYSCALL_STOP and restarted[thread].has_entered
            self._interruptions.finish(thread)
            call = syscalls.EndedCall.of(thread, ptrace.registers(thread))
            if is_exit and call and call.failed:
                call.restart_at_once()
            ptrace.detach(thread, ptrace.signal_in(status >> 8))


def _start_tracing(pid: int) -> None:
    # The tracer leaves the job's group, so as not to be killed with it. The group of a session's leader
    # ignores Ctrl-Z, but would not if the command's parent were in another group of that session.
    os.setsid() if os.getsid(0) == os.getpgrp() else os.setpgid(0, 0)
    try:
        ptrace.seize(pid, ptrace.FOLLOW)
    except OSError:
        raise InspectError(f"cannot watch the command, so it was not run: {ptrace.advice(pid)}") from None
