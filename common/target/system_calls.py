"""The few Linux system calls that tell what an OS thread waits for."""

from __future__ import annotations

from enum import StrEnum, auto
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from collections.abc import Sequence


class CallKind(StrEnum):
    READ = auto()
    WRITE = auto()
    FUTEX = auto()
    WAIT_PID = auto()
    WAIT_ID = auto()
    OTHER = auto()


class SystemCall(NamedTuple):
    kind: CallKind
    arguments: Sequence[int]  # the first three

    @property
    def descriptor(self) -> int | None:
        return self.arguments[0] & 0xFFFFFFFF if self.kind in (CallKind.READ, CallKind.WRITE) else None

    @property
    def child(self) -> int | None:
        """The process that is waited for, or 0 for any."""
        if self.kind not in (CallKind.WAIT_PID, CallKind.WAIT_ID):
            return None
        by_id = self.kind is CallKind.WAIT_ID
        pid = self.arguments[by_id] & 0xFFFFFFFF
        return pid if pid < 1 << 31 and (not by_id or self.arguments[0] == _P_PID) else 0


_P_PID = 1
# In the order of CallKind. Reading and writing include the vector and socket forms.
_NUMBERS = {
    "x86_64": ((0, 19, 45, 47), (1, 20, 44, 46), (202,), (61,), (247,)),
    "i386": ((3, 145, 371, 372), (4, 146, 369, 370), (240, 422), (7, 114), (284,)),
    "aarch64": ((63, 65, 207, 212), (64, 66, 206, 211), (98,), (260,), (95,)),
    "s390x": ((3, 145, 371, 372), (4, 146, 369, 370), (238,), (114,), (281,)),
}
# Where a stopped thread has the call's number and its arguments.
_REGISTERS = {"x86_64": "orig_rax rdi rsi rdx", "i386": "orig_eax ebx ecx edx", "aarch64": "x8 x0 x1 x2"}


def call_kind(cpu: str, number: int) -> CallKind:
    return next((kind for kind, numbers in zip(CallKind, _NUMBERS[cpu]) if number in numbers), CallKind.OTHER)


def system_call(cpu: str, number: int, arguments: Sequence[int]) -> SystemCall:
    return SystemCall(call_kind(cpu, number), tuple(arguments[:3]))


def call_in_registers(cpu: str, registers: dict[str, int]) -> SystemCall | None:
    """Of a thread that is known to be in a system call."""
    names = _REGISTERS.get(cpu, "").split()
    if not names or not registers.keys() >= set(names):
        return None
    return system_call(cpu, registers[names[0]], [registers[name] for name in names[1:]])
