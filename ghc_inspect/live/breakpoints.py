"""Hardware breakpoints in a process that this one did not start.

Those that ptrace sets would outlive a tracer that is killed, and then kill the program with SIGTRAP. These
belong to descriptors of this process (perf_event_open(2)), and stop a thread with a signal that it ignores.
"""

import ctypes
import errno
import fcntl
import os
import signal
import struct
import time
from collections import defaultdict
from collections.abc import Hashable
from contextlib import suppress
from enum import IntEnum
from typing import NamedTuple, Self

from ghc_common.errors import InspectError
from ghc_common.target import proc

from . import ptrace, syscalls

_SIGNAL = signal.SIGURG
_PERF_EVENT_OPEN = {"x86_64": 298, "i686": 336, "aarch64": 241}
_TYPE_BREAKPOINT, _USER_ONLY, _CLOSE_ON_EXEC = 5, 0b1100000, 8
_F_SETOWN_EX = 15
_POLL_IN = 1  # the si_code of a descriptor's signal


class Trigger(IntEnum):
    WRITE = 2  # after the instruction
    EXECUTE = 4  # before it


class Hit(NamedTuple):
    pid: int
    thread: int  # stopped until `ptrace.resume`
    name: Hashable
    registers: bytes


class _Placed(NamedTuple):
    descriptor: int
    setting: tuple[int, Trigger, int]


class Breakpoints:
    """Use it in a thread that ends afterwards, with SIGCHLD blocked: only that lets sleeping threads go."""

    def __init__(self) -> None:
        self._placed: defaultdict[int, dict[Hashable, _Placed]] = defaultdict(dict)  # by thread and name
        self._traced: dict[int, int] = {}  # the process of each thread

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for thread in list(self._placed):
            self._remove_all(thread)

    def has(self, thread: int, name: Hashable) -> bool:
        return name in self._placed[thread]

    def place(
        self, pid: int, thread: int, name: Hashable, address: int, trigger: Trigger, every: int = 1
    ) -> None:
        """In one thread, instead of its breakpoint of that name. One hit in `every` stops it."""
        setting = address, trigger, every
        if self.has(thread, name) and self._placed[thread][name].setting == setting:
            return
        self.remove(thread, name)
        if thread not in self._traced and not ptrace.attach(pid, thread):
            return
        self._traced[thread] = pid
        try:
            descriptor = _open_event(thread, *setting)
            self._placed[thread][name] = _Placed(descriptor, setting)
            fcntl.fcntl(descriptor, _F_SETOWN_EX, struct.pack("ii", 0, thread))
            fcntl.fcntl(descriptor, fcntl.F_SETSIG, _SIGNAL)
            fcntl.fcntl(descriptor, fcntl.F_SETFL, os.O_ASYNC)
        except OSError as error:
            if proc.is_alive(thread):
                raise _unavailable(error) from None

    def remove(self, thread: int, name: Hashable) -> None:
        if placed := self._placed[thread].pop(name, None):
            os.close(placed.descriptor)

    def _remove_all(self, thread: int) -> None:
        for placed in self._placed.pop(thread, {}).values():
            os.close(placed.descriptor)

    def wait(self, seconds: float) -> Hit | None:
        """Keep the threads going until one reaches a breakpoint."""
        deadline = time.monotonic() + seconds
        while True:
            event = None
            with suppress(ChildProcessError):
                event = ptrace.next_event(None, os.WSTOPPED)
            if event and (hit := self._at_stop(event.si_pid, event.si_status)):
                return hit
            if (remaining := deadline - time.monotonic()) <= 0:
                return None
            info = None if event else signal.sigtimedwait([signal.SIGCHLD], remaining)
            if info and info.si_code != os.CLD_TRAPPED:
                self.forget_the_dead()

    def _at_stop(self, thread: int, status: int) -> Hit | None:
        registers, info = ptrace.registers(thread), ptrace.signal_info(thread)
        if not ptrace.signal_in(status):
            ptrace.resume(thread) if status & 0xFF == signal.SIGTRAP else ptrace.listen(thread)
            return None
        if status == _SIGNAL and registers and info:
            code, descriptor = struct.unpack_from("8xi0Pli", info)[::2]
            for name, placed in self._placed[thread].items():
                if (code, descriptor) == (_POLL_IN, placed.descriptor):
                    return Hit(self._traced[thread], thread, name, registers)
        syscalls.restart_if_failed(thread, registers)
        ptrace.resume(thread, status)
        return None

    def forget_the_dead(self) -> None:
        for thread in list(self._traced):
            with suppress(ChildProcessError):
                event = ptrace.next_event(thread, os.WEXITED)
                if event is None or event.si_code == os.CLD_TRAPPED:
                    continue
                ptrace.reap(thread)
            del self._traced[thread]
            self._remove_all(thread)


def _open_event(thread: int, address: int, trigger: Trigger, every: int) -> int:
    cpu = os.uname().machine
    if cpu not in _PERF_EVENT_OPEN:
        raise OSError(errno.ENOSYS, "not on this CPU")
    length = ctypes.sizeof(ctypes.c_long) if trigger is Trigger.EXECUTE and cpu != "aarch64" else 4
    # struct perf_event_attr, as far as bp_len
    fields = (_TYPE_BREAKPOINT, 72, 0, every, 0, 0, _USER_ONLY, 1, trigger, address, length)
    numbers = map(ctypes.c_long, (thread, -1, -1, _CLOSE_ON_EXEC))
    descriptor = ptrace.libc.syscall(
        ctypes.c_long(_PERF_EVENT_OPEN[cpu]), struct.pack("IIQQQQQIIQQ", *fields), *numbers
    )
    if descriptor < 0:
        raise ptrace.last_error()
    return int(descriptor)


def _unavailable(error: OSError) -> InspectError:
    if error.errno in (errno.EACCES, errno.EPERM):
        return InspectError(
            "not allowed to set a hardware breakpoint; use sudo or set kernel.perf_event_paranoid to 2, "
            "and start a container with --cap-add=PERFMON"
        )
    return InspectError(f"cannot set a hardware breakpoint on this machine ({error.strerror})")
