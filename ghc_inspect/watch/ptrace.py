"""The few ptrace(2) requests that watching needs. None of them writes to a process."""

from __future__ import annotations

import ctypes
import os

_CONT, _GETSIGINFO, _GETREGSET, _SEIZE, _INTERRUPT, _LISTEN = 7, 0x4202, 0x4204, 0x4206, 0x4207, 0x4208
_TRACE_FORK, _TRACE_VFORK, _TRACE_CLONE, _EXIT_KILL = 1 << 1, 1 << 2, 1 << 3, 1 << 20
EVENT_STOP = 128
WAIT_ALL = 0x40000000  # __WALL: threads as well as processes
_SIGINFO_SIZE, _REGISTERS_ROOM = 128, 4096

_ptrace = ctypes.CDLL(None, use_errno=True).ptrace
_ptrace.argtypes = (ctypes.c_int, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
_ptrace.restype = ctypes.c_long


def seize(pid: int) -> None:
    """Trace a process and all that it starts. They die if this process does."""
    if _ptrace(_SEIZE, pid, 0, _TRACE_FORK | _TRACE_VFORK | _TRACE_CLONE | _EXIT_KILL):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


# The rest fail only for a thread that is not stopped, or was killed meanwhile.


def resume(thread: int, signal: int = 0) -> None:
    _ptrace(_CONT, thread, 0, signal)


def listen(thread: int) -> None:
    """Leave a thread stopped by job control, as it would be without a tracer."""
    _ptrace(_LISTEN, thread, 0, 0)


def interrupt(thread: int) -> None:
    _ptrace(_INTERRUPT, thread, 0, 0)


def signal_info(thread: int) -> bytes | None:
    buffer = ctypes.create_string_buffer(_SIGINFO_SIZE)
    return None if _ptrace(_GETSIGINFO, thread, 0, buffer) else buffer.raw


def registers(thread: int, note_type: int) -> bytes | None:
    """A set of registers, in the form that the core note of that type has."""
    buffer = ctypes.create_string_buffer(_REGISTERS_ROOM)
    vector = (ctypes.c_size_t * 2)(ctypes.addressof(buffer), _REGISTERS_ROOM)
    return None if _ptrace(_GETREGSET, thread, note_type, vector) else buffer.raw[: vector[1]]
