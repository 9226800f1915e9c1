"""ptrace(2) and process_vm_readv(2). Nothing here writes to a process's memory."""

import ctypes
import os
import signal
from array import array
from collections.abc import Sequence
lazy from threading import get_native_id

from ghc_common.errors import InspectError
from ghc_common.target import proc

_POKEUSER, _CONT, _DETACH, _SYSCALL = 6, 7, 17, 24
_SETOPTIONS, _GETEVENTMSG, _GETSIGINFO, _GETREGSET, _SETREGSET = 0x4200, 0x4201, 0x4202, 0x4204, 0x4205
_SEIZE, _INTERRUPT, _LISTEN, _GETSIGMASK, _SETSIGMASK = 0x4206, 0x4207, 0x4208, 0x420A, 0x420B
# PTRACE_O_TRACESYSGOOD, TRACEFORK, TRACEVFORK, TRACECLONE and TRACEEXEC; and TRACEEXIT
FOLLOW, _TRACE_EXIT = 0b11111, 0b1000000
EVENT_EXEC, EVENT_EXIT, EVENT_STOP = 4, 6, 128
SYSCALL_STOP = signal.SIGTRAP | 0x80
# __WALL and __WNOTHREAD: threads as well as processes, but only those of the calling thread.
WAIT_OWN = 0x60000000
GENERAL_REGISTERS, FLOATING_REGISTERS = 1, 2  # NT_PRSTATUS, NT_FPREGSET
MAX_PARTS = 1024  # of one read
_SIGINFO_SIZE = 128
_REGISTERS_ROOM = array("B", bytes(1024))

libc = ctypes.CDLL(None, use_errno=True)
_ptrace = libc.ptrace
_ptrace.argtypes = (ctypes.c_int, ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)
_ptrace.restype = ctypes.c_long
_readv = libc.process_vm_readv
_readv.argtypes = (ctypes.c_int, *(ctypes.c_void_p, ctypes.c_ulong) * 2, ctypes.c_ulong)
_readv.restype = ctypes.c_ssize_t


def last_error() -> OSError:
    return OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def read_into(pid: int, ours: Sequence[int], theirs: Sequence[int]) -> int:
    """Copy between two lists of address, size, address, size... The bytes copied before the first hole."""
    local, remote = array("L", ours), array("L", theirs)
    count = _readv(pid, local.buffer_info()[0], len(local) // 2, remote.buffer_info()[0], len(remote) // 2, 0)
    return max(int(count), 0)


def read(pid: int, address: int, size: int) -> bytes:
    """As many of the bytes as can be read."""
    buffer = array("B", bytes(size))
    return buffer[: read_into(pid, (buffer.buffer_info()[0], size), (address, size))].tobytes()


def seize(thread: int, options: int = 0) -> None:
    """Trace a thread, without stopping it. It is let go when the calling thread ends, however it does."""
    if _ptrace(_SEIZE, thread, 0, options):
        raise last_error()


def attach(pid: int, thread: int) -> bool:
    """The same, or a refusal with advice. False for a thread that has ended, or is not yet let go of."""
    try:
        seize(thread)
    except OSError:
        if proc.is_alive(thread) and proc.status_of(thread).get("TracerPid") != str(get_native_id()):
            raise refusal(pid, thread) from None
        return False
    return True


def refusal(pid: int, thread: int) -> InspectError:
    return InspectError(f"not allowed to attach to process {pid}: {advice(thread)}")


def advice(pid: int) -> str:
    """Why tracing a process is refused, and what to do about it."""
    status = proc.status_of(pid)
    scope = proc.read("sys", "kernel/yama/ptrace_scope").strip().decode()
    if (tracer := int(status.get("TracerPid", 0))) != 0:
        tracing = proc.status_of(tracer)
        name, number = tracing.get("Name", "a debugger"), tracing.get("Tgid", tracer)
        return f"{name} (process {number}) is already tracing it; ask there, or detach that first"
    if os.geteuid() != 0 and set(status.get("Uid", "").split()) - {str(os.geteuid())}:
        return "it belongs to another user; run this as that user, or with sudo"
    if scope == "3":
        return "kernel.yama.ptrace_scope is 3, which forbids it until a reboot; use a core instead"
    if scope in ("1", "2") and os.geteuid() != 0:
        return f"kernel.yama.ptrace_scope is {scope}; use sudo, or `sudo sysctl kernel.yama.ptrace_scope=0`"
    return "a security policy forbids ptrace; use sudo, and start a container with --cap-add=SYS_PTRACE"


def next_event(thread: int | None, kinds: int) -> os.waitid_result | None:
    """Of one traced thread or any, without waiting. Raises ChildProcessError if there is no such thread.

    Left unreaped, a signal is still delivered if this process is killed before it passes it on.
    """
    flags = kinds | os.WNOHANG | os.WNOWAIT | WAIT_OWN
    return os.waitid(os.P_PID, thread, flags) if thread else os.waitid(os.P_ALL, 0, flags)


def reap(thread: int) -> bool:
    """A process cannot end until its tracer has reaped its threads.

    False for a child of this process, whose exit status is not for the tracer to take.
    """
    status = proc.status_of(thread)
    if (status.get("Tgid"), status.get("PPid")) == (str(thread), str(os.getpid())):
        return False
    os.waitpid(thread, WAIT_OWN)
    return True


def signal_in(stop: int) -> int:
    """The signal that a thread is about to get, from the status of its stop; 0 at any of ptrace's own."""
    return stop if stop < signal.NSIG else 0


# The rest fail only for a thread that is not stopped, or was killed meanwhile.


def resume(thread: int, number: int = 0) -> None:
    _ptrace(_CONT, thread, 0, number)


def resume_to_syscall(thread: int) -> None:
    """Until the thread next enters or leaves a system call."""
    _ptrace(_SYSCALL, thread, 0, 0)


def detach(thread: int, number: int = 0) -> None:
    _ptrace(_DETACH, thread, 0, number)


def listen(thread: int) -> None:
    """Leave a thread stopped by job control, as it would be without a tracer."""
    _ptrace(_LISTEN, thread, 0, 0)


def follow_exit(thread: int, is_wanted: bool) -> None:
    """Whether it stops as it exits, as will the threads and processes that it starts."""
    _ptrace(_SETOPTIONS, thread, 0, FOLLOW | _TRACE_EXIT if is_wanted else FOLLOW)


def interrupt(thread: int) -> bool:
    """False for a thread that the caller does not trace."""
    return not _ptrace(_INTERRUPT, thread, 0, 0)


def signal_info(thread: int) -> bytes | None:
    buffer = ctypes.create_string_buffer(_SIGINFO_SIZE)
    return None if _ptrace(_GETSIGINFO, thread, 0, buffer) else buffer.raw


def event_message(thread: int) -> int:
    """At EVENT_EXIT, the wait status that the thread will have."""
    message = ctypes.c_ulong()
    _ptrace(_GETEVENTMSG, thread, 0, ctypes.byref(message))
    return message.value


def set_user_word(thread: int, offset: int, value: int) -> bool:
    """In `struct user`, which has the debug registers."""
    return not _ptrace(_POKEUSER, thread, offset, value)


def registers(thread: int, note_type: int = GENERAL_REGISTERS) -> bytes | None:
    """A set of registers, in the form that the core note of that type has."""
    buffer = _REGISTERS_ROOM[:]  # ctypes would take several times as long, while the thread waits.
    vector = array("L", (buffer.buffer_info()[0], len(buffer)))
    failed = _ptrace(_GETREGSET, thread, note_type, vector.buffer_info()[0])
    return None if failed else buffer.tobytes()[: vector[1]]


def set_registers(thread: int, values: array[int]) -> None:
    """Only for putting a system call back as it was before the tracer's presence interrupted it."""
    vector = (ctypes.c_size_t * 2)(values.buffer_info()[0], len(values) * values.itemsize)
    _ptrace(_SETREGSET, thread, GENERAL_REGISTERS, vector)


def signal_mask(thread: int) -> int:
    mask = ctypes.c_uint64()
    _ptrace(_GETSIGMASK, thread, ctypes.sizeof(mask), ctypes.byref(mask))
    return mask.value


def set_signal_mask(thread: int, mask: int) -> None:
    _ptrace(_SETSIGMASK, thread, 8, ctypes.byref(ctypes.c_uint64(mask)))
