"""Passing on to a command the signals that were sent to this process alone.

One that was sent to the whole process group has reached the command already, and GHC takes a second SIGINT
as final. To tell the two apart, an idle child stays in the group as a witness.
"""

import ctypes
import os
import signal
import time
from contextlib import suppress

from ..live import ptrace
from .launch import exit_as, let_go_of_descriptors, signal_at_parents_death

SIGNALS = signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP}
_SUSPENDS = {signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU}
_SI_QUEUE = -1
_SETTLE = 0.02  # seconds: timeout(1) signals its child first, and then the group
_HANDLERS, _SUSPENDING = 0.1, 2.0  # seconds for the command's other processes, and for itself, to stop


class Relay:
    """Make it with SIGNALS blocked, and before any thread. `job` is the process that the shell waits for."""

    def __init__(self, job: int) -> None:
        self._job, self._group = job, os.getpgrp()
        questions, self._ask = os.pipe()
        self._answers, answer = os.pipe()
        if os.fork() == 0:
            _witness(questions, answer)
        os.close(questions)
        os.close(answer)
        self._waiting: list[tuple[float, signal.struct_siginfo]] = []
        self._suspended_at: float | None = None

    @property
    def is_busy(self) -> bool:
        return bool(self._waiting) or self._suspended_at is not None

    def receive(self, info: signal.struct_siginfo) -> None:
        number = info.si_signo
        if _is_our_own(info):
            return
        if number in _SUSPENDS or number == signal.SIGCONT:
            self._suspended_at = time.monotonic() if number in _SUSPENDS else None
        if number >= signal.SIGRTMIN or all(number != other.si_signo for _, other in self._waiting):
            self._waiting.append((time.monotonic() + _SETTLE, info))

    def pass_on(self, command: int, *, is_stopped: bool) -> None:
        now = time.monotonic()
        while self._waiting and self._waiting[0][0] <= now:
            info = self._waiting.pop(0)[1]
            with suppress(ProcessLookupError, PermissionError):
                if not (self._reached_witness(info.si_signo) and os.getpgid(command) == self._group):
                    _send(command, info)
        # After Ctrl-Z, the shell waits for the job to stop.
        patience = _HANDLERS if is_stopped else _SUSPENDING
        if self._suspended_at is not None and now - self._suspended_at >= patience:
            self._suspended_at = None
            if is_stopped:
                with suppress(ProcessLookupError):
                    os.kill(self._job, signal.SIGSTOP)

    def _reached_witness(self, number: int) -> bool:
        try:
            os.write(self._ask, bytes([number]))
            return os.read(self._answers, 1) == b"\1"
        except OSError:
            return False


def continue_in_child() -> None:
    """Return in a child, which gets SIGCHLD if this process is killed, and so can tidy up even then.

    This process only passes signals on to it, and ends as it does. SIGNALS must be blocked.
    """
    child_action = signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    child = os.fork()
    if child == 0:
        signal.signal(signal.SIGCHLD, child_action)
        signal_at_parents_death(signal.SIGCHLD)
        return
    let_go_of_descriptors(keep=())
    while True:
        if not _is_our_own(info := signal.sigwaitinfo(SIGNALS)):
            _send(child, info)
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:  # A container's first process has orphans too.
            if ended[0] == child:
                exit_as(os.waitstatus_to_exitcode(ended[1]))


def _is_our_own(info: signal.struct_siginfo) -> bool:
    return info.si_pid == os.getpid() or (info.si_signo == signal.SIGCHLD and info.si_code > 0)


def _send(command: int, info: signal.struct_siginfo) -> None:
    if info.si_code == _SI_QUEUE:
        # si_value lies where SIGCHLD has its status.
        ptrace.libc.sigqueue(command, info.si_signo, ctypes.c_long(info.si_status))
    else:
        os.kill(command, info.si_signo)


def _witness(questions: int, answer: int) -> None:
    """Say of each signal whether it is pending here, until the parent ends."""
    try:
        low, high = sorted((questions, answer))
        for first, last in ((0, low), (low + 1, high), (high + 1, os.sysconf("SC_OPEN_MAX"))):
            os.closerange(first, last)
        while number := os.read(questions, 1):
            os.write(answer, bytes([signal.sigtimedwait(number, 0) is not None]))
    finally:
        os._exit(0)
