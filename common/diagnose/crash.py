"""What the kernel and the CPU say of a crash: the signal, the registers, and the pointer that was used."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import log
from ..cstack.words import return_addresses
from ..privacy import HIDDEN_WORD
from ..target.cpu.code import SI_KERNEL, Access, AccessKind
from ..target.signals import was_sent

if TYPE_CHECKING:
    from ..cstack.process import Process
    from ..target.backend import Fault

_WIDEST_ACCESS = 64
_FIELD_REACH = 4096


class Crash:
    def __init__(self, process: Process, ending: Fault) -> None:
        self._privacy, machine = process.privacy, process.machine
        self.ending = ending
        self.registers, self.fault = _first_fault(process, ending)
        self.access = _faulting_access(process, self.fault, self.registers)
        self.has_lost_callers = self.access is not None and self.access.use is AccessKind.RETURN
        self.pc = self.registers.get(machine.pc, 0)
        self.sp, self.r1 = (self.registers.get(machine.stg_registers[name], 0) for name in ("Sp", "R1"))

    def hides(self, word: int) -> bool:
        """From a public report. The faulting address tells as much as the pointer that led to it."""
        if self.access and word in (self.access.address, self.fault.address):
            return self._privacy.hides(word, self.access.pointer)
        return self._privacy.hides(word)

    def word(self, word: int) -> str:
        return HIDDEN_WORD if self.hides(word) else hex(word)


def _first_fault(process: Process, ending: Fault) -> tuple[dict[str, int], Fault]:
    """A signal handler may have caught a fault, and then ended the process by another signal."""
    registers = process.backend.registers(ending.thread)
    sp = registers.get(process.machine.c_sp)
    if sp is not None and was_sent(ending):
        others = process.stack_pointers.values()
        for slot, value in return_addresses(process.memory, process.is_code, sp, others):
            if process.code.is_sigreturn(value):
                saved, fault = process.code.interrupted(slot, ending.thread)
                if fault:
                    return saved, fault
    return registers, ending


def _faulting_access(process: Process, fault: Fault, registers: dict[str, int]) -> Access | None:
    """The kernel reports only the address, and not always that."""
    if fault.signal not in ("SIGSEGV", "SIGBUS"):
        return None
    pc, mask = registers.get(process.machine.pc), process.code.FAULT_ADDRESS_MASK
    if pc is not None and (fault.address == pc or (fault.address == pc & mask and not process.is_code(pc))):
        return Access(AccessKind.JUMP, pc, pc)
    decoded = []
    with log.skipping("the faulting instruction, for lack of a register", KeyError):
        decoded = process.code.accesses(pc, registers) if pc is not None else []
    if fault.address is None:
        # Remote stubs and some dumps give only the signal. A signal that was sent has a code.
        bad = (access for access in decoded if not process.memory.is_readable(access.address))
        return next(bad, None) if fault.code is None else None
    if fault.code == SI_KERNEL:
        return next(filter(None, (_protection_fault(process, access) for access in decoded)), None)
    for access in decoded:
        if 0 <= fault.address - (access.address & mask) < max(_WIDEST_ACCESS, -mask):
            return access
    near = [(fault.address - value, name) for name, value in registers.items() if value]
    offset, register = min((pair for pair in near if 0 <= pair[0] < _FIELD_REACH), default=(0, None))
    return Access(AccessKind.EITHER, fault.address, fault.address - offset, register)


def _protection_fault(process: Process, access: Access) -> Access | None:
    if not process.code.is_address(access.address):
        return access
    if access.use not in (AccessKind.JUMP, AccessKind.RETURN):
        return access if access.address % 16 else None
    target = process.word_at(access.address)
    is_wild = target is not None and not process.code.is_address(target)
    return Access(access.use, target, target, through=access.pointer) if target and is_wild else None
