"""Why a process stopped, in the terms of Linux's signals, whose numbers all supported CPUs share."""

from __future__ import annotations

from .backend import Fault

_NAMES = (
    "HUP INT QUIT ILL TRAP ABRT BUS FPE KILL USR1 SEGV USR2 PIPE ALRM TERM STKFLT "
    "CHLD CONT STOP TSTP TTIN TTOU URG XCPU XFSZ VTALRM PROF WINCH IO PWR SYS"
).split()
_WITH_ADDRESS = ("SIGILL", "SIGBUS", "SIGFPE", "SIGSEGV")
_ACCESS_VIOLATION = 0xC0000005
_EXCEPTIONS = {
    _ACCESS_VIOLATION: "SIGSEGV",
    0xC00000FD: "SIGSEGV",  # stack overflow
    0xC000001D: "SIGILL",
    0xC0000096: "SIGILL",  # privileged instruction
    0xC0000094: "SIGFPE",  # division by zero
    0xC0000095: "SIGFPE",  # overflow
    0xC0000409: "SIGABRT",  # a fast failure, as `abort` makes
    0x80000003: "SIGTRAP",
}


def exception_fault(thread: int, code: int, address: int | None) -> Fault:
    """A Windows exception."""
    code &= 0xFFFFFFFF
    name = _EXCEPTIONS.get(code, f"exception {code:#x}")
    return Fault(thread, name, None, address if code == _ACCESS_VIOLATION else None)


def signal_fault(thread: int, number: int, code: int | None, address: int | None) -> Fault:
    name = f"SIG{_NAMES[number - 1]}" if 1 <= number <= len(_NAMES) else f"signal {number}"
    # A signal that a process sent has a code of zero or less, and its sender where the address would be.
    from_kernel = code is None or code > 0
    return Fault(thread, name, code, address if from_kernel and name in _WITH_ADDRESS else None)
