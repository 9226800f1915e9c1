"""x86's four hardware breakpoints, through ptrace. Each OS thread has its own, and exec clears them."""

import os
from collections.abc import Sequence

from ..live import ptrace

_FIRST = 848  # offsetof(struct user, u_debugreg)
_CONTROL = 7
_ON_WRITE = 0b01
_TRAP_HWBKPT = 4
SLOTS = 4


def _poke(thread: int, register: int, value: int) -> bool:
    return os.uname().machine == "x86_64" and ptrace.set_user_word(thread, _FIRST + 8 * register, value)


class DebugRegisters:
    """Of one thread, which must be stopped."""

    def __init__(self, thread: int) -> None:
        self._thread = thread
        self._addresses = [0] * SLOTS
        self._control = 0

    def set(self, code: Sequence[int | None], written: int | None = None) -> bool:
        """Stop at each of that code, and with the last slot after a write. False if the machine cannot."""
        control, is_set = 0, True
        for slot, address in [*enumerate(code), (SLOTS - 1, written)]:
            if address:
                control |= 1 << 2 * slot | (_ON_WRITE << 16 + 4 * slot) * (address == written)
                if self._addresses[slot] != address:
                    is_set &= _poke(self._thread, slot, address)
                    self._addresses[slot] = address
        if control != self._control:
            is_set &= _poke(self._thread, _CONTROL, control)
            self._control = control
        return is_set


def is_hit(thread: int) -> bool:
    """Whether the SIGTRAP that has stopped a thread is a hardware breakpoint's."""
    info = ptrace.signal_info(thread)
    return info is not None and int.from_bytes(info[8:12], "little") == _TRAP_HWBKPT
