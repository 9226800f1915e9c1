"""What a stop does to the system call that a thread is in, and how to undo that.

The kernel restarts most calls after a stop. A few fail with EINTR instead (signal(7) lists them), and a
transfer that was partly done returns a short count.
"""

import errno
import os
from array import array
from enum import Enum, auto
from typing import NamedTuple

from ghc_common.target import proc
lazy from ghc_common.target.system_calls import CallKind, call_kind

from . import ptrace

_RESTART_UNLESS_HANDLED = -514  # ERESTARTNOHAND
_MSG_WAITALL = 0x100
_SYSCALL_BYTES = 2  # of x86's `syscall` and `int $0x80`


class Stopping(Enum):
    """What stopping a sleeping thread would do."""

    HARMLESS = auto()
    RESTARTS = auto()  # its call must be restarted by hand, and a timeout then starts afresh
    SHORTENS = auto()  # its call may return a short count


class _Calls(NamedTuple):
    """One CPU's numbers for the calls that can sleep, beyond those that have a `CallKind`."""

    harmless: set[int]  # restart_syscall, pause, sigsuspend, and the sleeps and polls
    epolls: set[int]
    transfers: set[int]  # sendfile, splice and socketcall
    receive_flags: dict[int, int]  # which argument of recvfrom and of recvmsg


_CALLS = {
    "x86_64": _Calls({219, 34, 130, 35, 230, 7, 271, 23, 270}, {232, 281, 441}, {40, 275}, {45: 3, 47: 2}),
    "i386": _Calls(
        {0, 29, 179, 162, 267, 407, 168, 309, 414, 142, 308, 413},
        {256, 319, 441},
        {187, 239, 313, 102},
        {371: 3, 372: 2},
    ),
    "aarch64": _Calls({128, 133, 101, 115, 73, 72}, {22, 441}, {71, 76}, {207: 3, 212: 2}),
}


def _is_harmless(number: int, cpu: str) -> bool:
    waits = CallKind.FUTEX, CallKind.WAIT_PID, CallKind.WAIT_ID
    return number in _CALLS[cpu].harmless or call_kind(cpu, number) in waits


def effect_of_stopping(thread: int, sleep: proc.Sleep, cpu: str) -> Stopping:
    calls, kind = _CALLS.get(cpu), call_kind(cpu, sleep.number)
    if calls is None or kind is CallKind.WRITE or sleep.number in calls.transfers:
        return Stopping.SHORTENS
    flags = calls.receive_flags.get(sleep.number)
    if flags and sleep.arguments[flags] & _MSG_WAITALL:
        return Stopping.SHORTENS
    if _is_harmless(sleep.number, cpu) or (kind is CallKind.READ and not _is_socket(thread, sleep)):
        return Stopping.HARMLESS
    return Stopping.RESTARTS if cpu != "aarch64" else Stopping.SHORTENS


def disturbed_sleep(thread: int, cpu: str) -> proc.Sleep | None:
    """The call that a thread is asleep in, if a stop would do it harm."""
    sleep = proc.sleep_of(thread)
    return sleep if sleep and effect_of_stopping(thread, sleep, cpu) is not Stopping.HARMLESS else None


def _is_socket(thread: int, sleep: proc.Sleep) -> bool:
    try:
        return os.readlink(f"/proc/{thread}/fd/{sleep.arguments[0]}").startswith("socket:")
    except OSError:
        return True


class _Places(NamedTuple):
    """Indexes in `user_regs_struct`."""

    code: str  # for `array`
    result: int
    number: int
    pc: int
    buffer: int  # the second argument
    length: int  # the third
    resumable: tuple[int, ...]  # write and sendto


_X86 = {216: _Places("q", 10, 15, 16, 13, 12, (1, 44)), 68: _Places("i", 6, 11, 12, 1, 2, (4, 369))}
_IS_X86 = os.uname().machine in ("x86_64", "i686")


class EndedCall:
    """The system call from which a stopped x86 thread is returning."""

    def __init__(self, thread: int, registers: bytes) -> None:
        self._thread = thread
        self._at = _X86[len(registers)]
        self._values = array(self._at.code, registers)
        self.number, self.result = self._values[self._at.number], self._values[self._at.result]

    @classmethod
    def of(cls, thread: int, registers: bytes | None) -> EndedCall | None:
        call = cls(thread, registers) if _IS_X86 and registers else None
        return call if call and call.number >= 0 else None

    @property
    def was_interrupted(self) -> bool:
        return self.failed or -516 <= self.result <= -512  # ERESTART_RESTARTBLOCK to ERESTARTSYS

    @property
    def failed(self) -> bool:
        return self.result == -errno.EINTR

    @property
    def fell_short(self) -> bool:
        return self.number in self._at.resumable and 0 < self.result < self._values[self._at.length]

    def restart(self, skip: int = 0) -> None:
        """Make the call again, for all but `skip` bytes. A signal handler still makes it fail."""
        self._move(skip, _RESTART_UNLESS_HANDLED)

    def restart_at_once(self) -> None:
        """The same at a syscall-exit-stop, after which the kernel may not look for signals."""
        self._values[self._at.pc] -= _SYSCALL_BYTES
        self._move(0, self.number)

    def account_for(self, skipped: int) -> None:
        """Put back the arguments that `restart` changed, and return the count for both parts."""
        self._move(-skipped, skipped + max(self.result, 0))

    def _move(self, by: int, result: int) -> None:
        self._values[self._at.buffer] += by
        self._values[self._at.length] -= by
        self._values[self._at.result] = result
        ptrace.set_registers(self._thread, self._values)


def restart_if_failed(thread: int, registers: bytes | None) -> None:
    if (call := EndedCall.of(thread, registers)) and call.failed:
        call.restart()


def was_waiting(registers: bytes, cpu: str) -> bool:
    """Whether a thread that was found ready to run is only on its way into or out of a sleep."""
    call = EndedCall.of(0, registers)
    return call is not None and (
        call.was_interrupted or call.number in _CALLS[cpu].epolls or _is_harmless(call.number, cpu)
    )
