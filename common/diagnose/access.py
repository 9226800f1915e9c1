"""Which pointer the faulting instruction used. The kernel reports only the address, and not always that."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ..target.backend import Fault
    from .process import Process

SI_KERNEL = 128  # on x86-64, a general protection fault, which comes with no address

_REGISTERS = ("rax", "rcx", "rdx", "rbx", "rsp", "rbp", "rsi", "rdi", *(f"r{n}" for n in range(8, 16)))
_PREFIXES = re.compile(rb"[\x26\x2e\x36\x3e\x66\xf0\xf2\xf3]*([\x40-\x4f])?")
_WITH_OPERAND = re.compile(
    rb"[\x00-\x03\x08-\x0b\x10-\x13\x18-\x1b\x20-\x23\x28-\x2b\x30-\x33\x38-\x3b\x63\x69\x6b\x80-\x8f"
    rb"\xc0\xc1\xc6\xc7\xd0-\xd3\xd8-\xdf\xf6\xf7\xfe\xff]|\x0f[\x38\x3a].|\x0f.|\xc5..|\xc4...|\x62....",
    re.DOTALL,
)
_STORES = re.compile(rb"[\x88\x89\xc6\xc7]|(?:\x0f|\xc5.)[\x11\x13\x17\x29\x2b\x7f\xd6\xe7]", re.DOTALL)
_LOADS = re.compile(
    rb"[\x02\x03\x0a\x0b\x22\x23\x2a\x2b\x32\x33\x38-\x3b\x63\x84\x85\x8a\x8b]"
    rb"|(?:\x0f|\xc5.)[\x10\x12\x16\x28\x6e\x6f\x74\xb6\xb7\xbe\xbf]",
    re.DOTALL,
)
_RETURN = b"\xc3"
_WIDEST_ACCESS = 64
_FIELD_REACH = 4096


class Access(NamedTuple):
    verb: str  # "read", "write", "use" (either of those), "jump" or "return"
    address: int
    pointer: int  # the address, before the instruction added an offset or an index to it
    register: str | None = None
    # For a jump through memory: the pointer that the target was read through.
    through: int | None = None


def is_canonical(address: int) -> bool:
    return address >> 47 in (0, 0x1FFFF)


def faulting_access(process: Process, fault: Fault, registers: dict[str, int]) -> Access | None:
    if fault.signal not in ("SIGSEGV", "SIGBUS"):
        return None
    pc = registers.get(process.machine.pc)
    if pc is not None and fault.address == pc:
        return Access("jump", pc, pc)
    decoded = None
    if process.is_x86_64 and pc is not None and registers.keys() >= set(_REGISTERS):
        decoded = _decoded(process, pc, registers)
    elif process.machine.cpu == "aarch64" and pc is not None:
        decoded = _decoded_arm(process, pc, registers)
    if fault.address is None:
        # Remote stubs and some dumps give only the signal. A signal that was sent has a code.
        is_bad = decoded and fault.code is None and not process.memory.is_readable(decoded.address)
        return decoded if is_bad else None
    if fault.code == SI_KERNEL:
        return decoded and _protection_fault(process, decoded)
    if decoded and 0 <= fault.address - decoded.address < _WIDEST_ACCESS:
        return decoded
    near = [(fault.address - value, name) for name, value in registers.items() if value]
    offset, register = min((pair for pair in near if 0 <= pair[0] < _FIELD_REACH), default=(0, None))
    return Access("use", fault.address, fault.address - offset, register)


def _protection_fault(process: Process, access: Access) -> Access | None:
    if not is_canonical(access.address):
        return access
    if access.verb in ("jump", "return"):
        target = process.word_at(access.address)
        if target is not None and not is_canonical(target):
            return Access(access.verb, target, target, through=access.pointer)
    return access if access.address % 16 and access.verb not in ("jump", "return") else None


def _decoded(process: Process, pc: int, registers: dict[str, int]) -> Access | None:
    """The memory operand of an x86-64 instruction."""
    code = process.bytes_at(pc, 16)
    prefixes = _PREFIXES.match(code)
    if prefixes is None or code[prefixes.end() :][:1] == _RETURN:
        return Access("return", registers["rsp"], registers["rsp"], "rsp")
    opcode = _WITH_OPERAND.match(code, prefixes.end())
    if opcode is None or len(code) < opcode.end() + 6:
        return None
    extension = prefixes[1][0] if prefixes[1] else ~opcode[0][1] >> 5 if opcode[0][0] in b"\xc4\x62" else 0
    at = opcode.end()
    mode, operation, base = code[at] >> 6, code[at] >> 3 & 7, code[at] & 7
    verb = "write" if _STORES.fullmatch(opcode[0]) else "read" if _LOADS.fullmatch(opcode[0]) else "use"
    if opcode[0] == b"\xff" and operation in (2, 4):
        verb = "jump"
    indexed, has_base = 0, not (mode == 0 and base == 5)
    if mode != 3 and base == 4:
        at += 1
        index, base = (code[at] >> 3 & 7) + 4 * (extension & 2), code[at] & 7
        indexed = registers[_REGISTERS[index]] << (code[at] >> 6) if index != 4 else 0
        has_base = not (mode == 0 and base == 5)
    elif not has_base:
        return None  # relative to the instruction, so no pointer is involved
    register = _REGISTERS[base + 8 * (extension & 1)] if has_base else None
    pointer = registers[register] if register else 0
    if mode == 3:
        return Access(verb, pointer, pointer, register) if verb == "jump" else None
    offset = code[at + 1 :][: (0, 1, 4)[mode] if has_base else 4]
    address = (pointer + indexed + int.from_bytes(offset, "little", signed=True)) % (1 << 64)
    return Access(verb, address, pointer if register else address, register)


def _decoded_arm(process: Process, pc: int, registers: dict[str, int]) -> Access | None:
    """An AArch64 load or store. The address is the base's, unless the offset is the usual unsigned one."""
    code = int.from_bytes(process.bytes_at(pc, 4), "little")
    if code & 0x0A000000 != 0x08000000 or code & 0x3B000000 == 0x18000000:  # The latter has no base.
        return None
    base, operation, is_vector = code >> 5 & 31, code >> 22 & 3, code >> 26 & 1
    register = "sp" if base == 31 else f"x{base}"
    if register not in registers:
        return None
    is_single = code & 0x38000000 == 0x38000000
    verb = "read" if operation & 1 or (is_single and operation and not is_vector) else "write"
    scale = 4 if is_vector and operation & 2 else code >> 30
    offset = (code >> 10 & 0xFFF) << scale if is_single and code >> 24 & 1 else 0
    return Access(verb, registers[register] + offset, registers[register], register)
