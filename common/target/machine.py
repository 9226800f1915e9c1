"""Each CPU's words and registers, whose roles follow GHC's `stg/MachRegs.h`. `cpu/` reads its code."""

from __future__ import annotations

import re
import struct
import sys
from array import array
from collections.abc import Iterable
from typing import Literal, NamedTuple

from ..errors import InspectError

_UNSIGNED = {2: "H", 4: "I", 8: "Q"}


class Machine(NamedTuple):
    cpu: str
    word_size: int
    byte_order: Literal["little", "big"]
    pc: str
    c_sp: str
    link_register: str | None
    stg_registers: dict[str, str]  # STG name -> machine register
    core_registers: tuple[str, ...]  # the general registers, in the order of a core's NT_PRSTATUS
    system: str = "linux"

    @property
    def abi(self) -> str:
        return f"{self.cpu}-{self.system}"

    @property
    def c_arguments(self) -> tuple[str, ...]:
        """The registers of a C function's first integer arguments. i386 passes them on the stack."""
        return tuple((_C_ARGUMENTS.get(self.abi) or _C_ARGUMENTS.get(self.cpu, "")).split())

    @property
    def struct_prefix(self) -> str:
        return "<" if self.byte_order == "little" else ">"

    @property
    def word_code(self) -> str:
        """The `struct` and `array` code of a word."""
        return "Q" if self.word_size == 8 else "I"

    def pack(self, word: int) -> bytes:
        return word.to_bytes(self.word_size, self.byte_order)

    def words(self, data: bytes | memoryview) -> array[int]:
        """The whole ones."""
        words = array(self.word_code)
        words.frombytes(data[: len(data) & -self.word_size])
        if self.byte_order != sys.byteorder:
            words.byteswap()
        return words

    def picker(self, fields: Iterable[tuple[int, int]]) -> struct.Struct:
        """Unpacks the unsigned integers at some ascending offsets, each with its size."""
        codes, position = [self.struct_prefix], 0
        for offset, size in fields:
            codes.append(f"{offset - position}x{_UNSIGNED[size]}")
            position = offset + size
        return struct.Struct("".join(codes))

    def registers_in(self, data: bytes | memoryview) -> dict[str, int]:
        """By name, from the form that a core and ptrace have."""
        return dict(zip(self.core_registers, self.words(data)))


def _roles(registers: str) -> dict[str, str]:
    return dict(zip(("BaseReg", "Sp", "Hp", "R1", "SpLim", "R2", "R3", "R4", "R5", "R6"), registers.split()))


_C_ARGUMENTS = {
    "x86_64": "rdi rsi rdx rcx r8 r9",
    "x86_64-windows": "rcx rdx r8 r9",
    "aarch64": "x0 x1 x2 x3 x4 x5 x6 x7",
    "s390x": "r2 r3 r4 r5 r6",
}

_MACHINES = (
    Machine(
        cpu="x86_64",
        word_size=8,
        byte_order="little",
        pc="rip",
        c_sp="rsp",
        link_register=None,
        stg_registers=_roles("r13 rbp r12 rbx r15 r14 rsi rdi r8 r9"),
        core_registers=(
            *("r15", "r14", "r13", "r12", "rbp", "rbx", "r11", "r10", "r9", "r8", "rax", "rcx", "rdx"),
            *("rsi", "rdi", "orig_rax", "rip", "cs", "eflags", "rsp"),
        ),
    ),
    Machine(
        cpu="i386",
        word_size=4,
        byte_order="little",
        pc="eip",
        c_sp="esp",
        link_register=None,
        stg_registers=_roles("ebx ebp edi esi"),
        core_registers=(
            *("ebx", "ecx", "edx", "esi", "edi", "ebp", "eax", "ds", "es", "fs", "gs", "orig_eax"),
            *("eip", "cs", "eflags", "esp"),
        ),
    ),
    Machine(
        cpu="aarch64",
        word_size=8,
        byte_order="little",
        pc="pc",
        c_sp="sp",
        link_register="x30",
        stg_registers=_roles("x19 x20 x21 x22 x28 x23 x24 x25 x26 x27"),
        core_registers=(*(f"x{n}" for n in range(31)), "sp", "pc"),
    ),
    Machine(
        cpu="s390x",
        word_size=8,
        byte_order="big",
        pc="pswa",
        c_sp="r15",
        link_register="r14",
        stg_registers=_roles("r7 r8 r10 r11 r9 r12 r13 r6 r2 r3"),
        core_registers=("pswm", "pswa", *(f"r{n}" for n in range(16))),
    ),
)

# How ELF headers, gdb and lldb spell each CPU.
_SPELLINGS = {
    "x86_64": r"EM_X86_64|i386:x86-64(:intel)?|x86_64h?",
    "i386": r"EM_386|i[3-6]86(:intel)?",
    "aarch64": r"EM_AARCH64|aarch64|arm64e?",
    "s390x": r"EM_S390|s390:64-bit|s390x",
}


def machine_named(name: str, system: str = "linux") -> Machine:
    for machine in _MACHINES:
        if re.fullmatch(_SPELLINGS[machine.cpu], name):
            return machine._replace(system=system)
    raise InspectError(f"the CPU {name} is not supported; these are: {', '.join(_SPELLINGS)}")
