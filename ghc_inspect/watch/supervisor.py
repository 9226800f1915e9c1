"""Running a command as a shell would, while seeing each fatal signal before it kills."""

from __future__ import annotations

import errno
import os
import signal
import struct
import sys
import time
from contextlib import suppress
from signal import Signals
from typing import TYPE_CHECKING, NoReturn

from ghc_common.errors import InspectError

from . import proc, ptrace

if TYPE_CHECKING:
    from collections.abc import Callable

TIMED_OUT = 124
_CRASHES = {Signals[f"SIG{name}"] for name in ("SEGV", "BUS", "ILL", "FPE", "ABRT", "TRAP", "SYS")}
_SUSPENDS = {signal.SIGTSTP, signal.SIGTTIN, signal.SIGTTOU}
_RELAYED = _SUSPENDS | {
    Signals[f"SIG{name}"] for name in ("HUP", "INT", "QUIT", "TERM", "USR1", "USR2", "ALRM", "CONT", "WINCH")
}
_FROM_KERNEL = 0x80  # SI_KERNEL
_ECHO = 0.1  # seconds within which a signal that was sent to the whole group reaches the command too
_GRACE = 2.0  # seconds to finish, and again to act on SIGTERM


class Supervisor:
    """`on_crash(pid, thread, signal)` and `on_timeout()` are called while the processes can still be read."""

    def __init__(self, on_crash: Callable[[int, int, int], None], on_timeout: Callable[[], None]) -> None:
        self._on_crash = on_crash
        self._on_timeout = on_timeout
        self._root = 0
        self._root_stopped = False
        self._status: int | None = None
        self._crashed: set[int] = set()
        self._seen: dict[tuple[int, int], float] = {}  # when the command last got a signal from a sender
        self._received: dict[tuple[int, int], float] = {}  # the same for this process, until it is relayed
        self._suspend_until = 0.0
        self.timed_out = False
        self.left_behind: list[str] = []

    def run(self, argv: list[str], timeout: float | None) -> int:
        """The command's exit status, as a shell reports it. None of its descendants outlives this call."""
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGCHLD, *_RELAYED})
        try:
            self._root = _start(argv, mask)
            self._serve(timeout, lambda: self._status is not None)
            if self._status is None:
                self.timed_out = True
                self._on_timeout()
            elif self._serve(_GRACE):
                self.left_behind = [status["Name"] for status in proc.traced_here().values()]
            self._end_the_rest()
        finally:
            while signal.sigtimedwait(_RELAYED, 0):
                pass
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        return TIMED_OUT if self.timed_out or self._status is None else self._status

    def _end_the_rest(self) -> None:
        numbers = [signal.SIGTERM, signal.SIGCONT]
        for _ in range(5):  # One may fork as it is being killed; one in the kernel may never die.
            if not self._serve(0):
                return
            for pid in proc.traced_here():
                for number in numbers:
                    with suppress(OSError):
                        os.kill(pid, number)
            self._serve(_GRACE)
            numbers = [signal.SIGKILL]

    def _serve(self, seconds: float | None, done: Callable[[], bool] = lambda: False) -> bool:
        """Keep the processes going for so long, or until done. False when none is left."""
        deadline = time.monotonic() + (float("inf") if seconds is None else seconds)
        while True:
            try:
                thread, status = os.waitpid(-1, ptrace.WAIT_ALL | os.WNOHANG)
            except ChildProcessError:
                return False
            if thread:
                self._handle(thread, status)
            remaining = deadline - time.monotonic()
            if done() or remaining <= 0:
                return True
            self._relay()
            busy = self._received or time.monotonic() < self._suspend_until
            pause = 0 if thread else min(remaining, _ECHO if busy else 3600)
            info = signal.sigtimedwait({signal.SIGCHLD, *_RELAYED}, pause)
            if info and info.si_signo != signal.SIGCHLD:
                self._receive(info)

    def _handle(self, thread: int, status: int) -> None:
        if not os.WIFSTOPPED(status):
            self._crashed.discard(thread)
            if thread == self._root:
                code = os.waitstatus_to_exitcode(status)
                self._status = code if code >= 0 else 128 - code
            return
        number, event = os.WSTOPSIG(status), status >> 16
        suspended = event == ptrace.EVENT_STOP and number != signal.SIGTRAP
        if thread == self._root:
            self._root_stopped = suspended
        if suspended:
            ptrace.listen(thread)
        elif event:
            ptrace.resume(thread)
        else:
            try:
                if number in _CRASHES or number in _RELAYED:
                    self._notice(thread, number)
            finally:
                ptrace.resume(thread, number)

    def _notice(self, thread: int, number: int) -> None:
        status, info = proc.status_of(thread), ptrace.signal_info(thread)
        if not status or info is None:
            return
        pid = int(status["Tgid"])
        if number in _RELAYED:
            if pid == self._root:
                sender = struct.unpack_from("iii0Pi", info)[3]
                self._seen[number, sender] = time.monotonic()
            return
        # For a fault that is blocked or ignored, the kernel has already put the default action back.
        survives = (int(status["SigCgt"], 16) | int(status["SigIgn"], 16)) >> (number - 1) & 1
        if not survives and pid not in self._crashed and not self.timed_out:
            self._crashed.add(pid)
            self._on_crash(pid, thread, number)

    def _receive(self, info: signal.struct_siginfo) -> None:
        if info.si_signo in _SUSPENDS:
            self._suspend_until = time.monotonic() + _GRACE
        elif info.si_signo == signal.SIGCONT:
            self._suspend_until = 0
        # The terminal signals the whole group, except that it hangs up on the session's leader alone.
        if info.si_code != _FROM_KERNEL or info.si_signo in (signal.SIGHUP, signal.SIGALRM):
            self._received.setdefault((info.si_signo, info.si_pid), time.monotonic())

    def _relay(self) -> None:
        """Pass on the signals that were sent to this process alone; GHC takes a second SIGINT as final."""
        now = time.monotonic()
        for key, when in list(self._received.items()):
            if now - when >= _ECHO:
                del self._received[key]
                if self._seen.pop(key, 0) < when - _ECHO and self._status is None:
                    os.kill(self._root, key[0])
        # After Ctrl-Z, the shell waits for this process to stop. The command's handlers go first.
        if self._root_stopped and self._suspend_until - _GRACE + _ECHO <= now < self._suspend_until:
            self._suspend_until = 0
            os.kill(os.getpid(), signal.SIGSTOP)


def _start(argv: list[str], mask: set[int | Signals]) -> int:
    child_action = signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    wait_end, go_end = os.pipe()
    pid = os.fork()
    if pid == 0:
        os.close(go_end)
        if not os.read(wait_end, 1):
            os._exit(1)
        signal.signal(signal.SIGCHLD, child_action)
        _execute(argv, mask)
    try:
        ptrace.seize(pid)
        os.write(go_end, b"!")
    except OSError:
        raise InspectError(
            f"cannot watch the command, so it was not run: {proc.ptrace_advice(pid)}"
        ) from None
    finally:
        os.close(wait_end)
        os.close(go_end)
    return pid


def _execute(argv: list[str], mask: set[int | Signals]) -> NoReturn:
    """Become the command, undoing what Python did as it started: two ignored signals, and LC_CTYPE."""
    status = 126
    try:
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        entries = (entry.partition(b"=") for entry in proc.read("self", "environ").split(b"\0"))
        environment = {name: value for name, equals, value in entries if name and equals}
        try:
            os.execvpe(argv[0], argv, environment)
        except OSError as error:
            if error.errno != errno.ENOEXEC:
                raise
            # A script with no #! line, which execvp(3) and the shells give to sh.
            os.execve("/bin/sh", ["sh", "-c", 'exec "$0" "$@"', *argv], environment)
    except (OSError, ValueError) as error:
        status = 127 if isinstance(error, FileNotFoundError) else 126
        print(f"ghc-inspect: cannot run {argv[0]!r}: {getattr(error, 'strerror', error)}", file=sys.stderr)
        sys.stderr.flush()
    finally:
        os._exit(status)
