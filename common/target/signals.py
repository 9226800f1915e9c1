"""Why a process stopped, in the terms of Linux's signals, whose numbers all supported CPUs share."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .backend import Fault
from .cpu import code_in
from .memory import Memory

if TYPE_CHECKING:
    from .backend import Backend

# These end a program for something that it did. SIGQUIT and SIGXCPU leave cores too, but of a hang.
CRASH_SIGNALS = frozenset(
    ("SIGSEGV", "SIGBUS", "SIGILL", "SIGFPE", "SIGABRT", "SIGTRAP", "SIGSYS", "SIGXFSZ")
)

# Values of si_code.
SI_USER = 0  # kill()
SI_TKILL = -6  # raise() and abort()
_DEBUGGER_TRAPS = (2, 4)  # a single step; a hardware breakpoint or watchpoint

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


def was_sent(fault: Fault) -> bool:
    """Whether a process sent the signal, as opposed to the CPU raising it."""
    return fault.code is not None and fault.code <= 0


def crash_of(backend: Backend) -> Fault | None:
    """The signal that stopped the process, if it is a crash. A debugger's own stop is none."""
    fault = backend.fault()
    if fault is None or fault.signal not in CRASH_SIGNALS:
        return None
    return fault if fault.signal != "SIGTRAP" or was_sent(fault) or _ran_trap(backend, fault) else None


def _ran_trap(backend: Backend, fault: Fault) -> bool:
    """A debugger takes its breakpoints out of the code when it stops; the program's own are still there."""
    pc = backend.registers(fault.thread).get(backend.machine.pc)
    if pc is None or fault.code in _DEBUGGER_TRAPS or not code_in(Memory(backend)).has_trapped(pc):
        return False
    # Some compilers pad with traps up to a function, where breakpoints are often set.
    functions = (image.function_around(pc) for image in backend.images() if image.start <= pc < image.end)
    return not any(function and function.start == pc for function in functions)
