"""What differs between CPUs. Register roles follow GHC's `stg/MachRegs.h`."""

from __future__ import annotations

import re
import sys
from array import array
from typing import Literal, NamedTuple

from ..errors import InspectError


class Machine(NamedTuple):
    cpu: str
    word_size: int
    byte_order: Literal["little", "big"]
    pc: str
    c_sp: str
    link_register: str | None
    stg_registers: dict[str, str]  # STG name -> machine register
    core_registers: tuple[str, ...]  # the general registers, in the order of a core's NT_PRSTATUS
    call_instruction: bytes  # a pattern for the bytes just before a return address
    jump_instruction: bytes  # a pattern that every unconditional jump matches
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
        words = array(self.word_code)
        words.frombytes(data)
        if self.byte_order != sys.byteorder:
            words.byteswap()
        return words

    def ends_in_call(self, code: bytes) -> bool:
        return re.search(b"(?:" + self.call_instruction + rb")\Z", code, re.DOTALL) is not None

    def has_trapped(self, code: bytes) -> bool:
        """Whether a breakpoint instruction has just run, given four bytes on each side of the pc."""
        pattern = {"aarch64": rb"....[\x00-\xff].[\x20-\x3f]\xd4", "s390x": rb"..\x00\x01"}
        return re.match(pattern.get(self.cpu, rb"...\xcc"), code, re.DOTALL) is not None

    def may_jump(self, code: bytes) -> bool:
        """False only if running the code from its start can reach its end."""
        return re.search(self.jump_instruction, code, re.DOTALL) is not None

    def call_target(self, code: bytes, return_address: int) -> int | None:
        """Where the direct call that ends `code` goes."""
        if len(code) < 6:
            return None
        operand = int.from_bytes(code[-4:], self.byte_order, signed=True)
        if self.cpu == "aarch64":
            distance = (operand & 0x1FFFFFF) - (operand & 0x2000000)
            return return_address - 4 + 4 * distance if code[-1] >> 2 == 0b100101 else None
        if self.cpu == "s390x":
            return return_address - 6 + 2 * operand if code[-6:-4] == b"\xc0\xe5" else None
        return return_address + operand if code[-5] == 0xE8 else None


def _roles(registers: str) -> dict[str, str]:
    return dict(zip(("BaseReg", "Sp", "Hp", "R1", "SpLim", "R2", "R3", "R4", "R5", "R6"), registers.split()))


_C_ARGUMENTS = {
    "x86_64": "rdi rsi rdx rcx r8 r9",
    "x86_64-windows": "rcx rdx r8 r9",
    "aarch64": "x0 x1 x2 x3 x4 x5 x6 x7",
    "s390x": "r2 r3 r4 r5 r6",
}
_X86_CALL = rb"\xe8....|\xff(?:[\xd0-\xd7\x10-\x17]|[\x14\x50-\x57].|\x54..|[\x15\x90-\x97]....|\x94.....)"
X86_INDIRECT_JUMP = rb"\xff[\x20-\x27\x60-\x67\xa0-\xa7\xe0-\xe7]"
_X86_JUMP = rb"\xeb|\xe9...[\x00-\x0f\xf0-\xff]|" + X86_INDIRECT_JUMP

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
        call_instruction=_X86_CALL,
        jump_instruction=_X86_JUMP,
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
        call_instruction=_X86_CALL,
        jump_instruction=_X86_JUMP,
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
        call_instruction=rb"...[\x94-\x97]|.[\x00-\x03]\x3f\xd6",
        jump_instruction=rb"\A(?:....)*?(?:...[\x14-\x17]|..[\x1f\x5f]\xd6)",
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
        call_instruction=rb"\xc0\xe5....|\x0d[\xe0-\xef]",
        jump_instruction=rb"[\xa7\xc0]\xf4|\x07[\xf1-\xff]",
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
