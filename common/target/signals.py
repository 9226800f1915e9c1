"""Linux's signal numbers and `siginfo_t`, which are the same on every supported CPU."""

from __future__ import annotations

from .backend import Fault

_NAMES = [
    "HUP",
    "INT",
    "QUIT",
    "ILL",
    "TRAP",
    "ABRT",
    "BUS",
    "FPE",
    "KILL",
    "USR1",
    "SEGV",
    "USR2",
    "PIPE",
    "ALRM",
    "TERM",
    "STKFLT",
    "CHLD",
    "CONT",
    "STOP",
    "TSTP",
    "TTIN",
    "TTOU",
    "URG",
    "XCPU",
    "XFSZ",
    "VTALRM",
    "PROF",
    "WINCH",
    "IO",
    "PWR",
    "SYS",
]
_WITH_ADDRESS = ("SIGILL", "SIGBUS", "SIGFPE", "SIGSEGV")


def signal_fault(thread: int, number: int, code: int | None, address: int | None) -> Fault:
    name = f"SIG{_NAMES[number - 1]}" if 1 <= number <= len(_NAMES) else f"signal {number}"
    # A signal that a process sent has a code of zero or less, and its sender where the address would be.
    from_kernel = code is None or code > 0
    return Fault(thread, name, code, address if from_kernel and name in _WITH_ADDRESS else None)
