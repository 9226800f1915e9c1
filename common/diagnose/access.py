"""Which pointer the faulting instruction used. The kernel reports only the address, and not always that."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .. import log
from ..target.cpu.code import SI_KERNEL, Access, AccessKind

if TYPE_CHECKING:
    from ..cstack.process import Process
    from ..target.backend import Fault

_WIDEST_ACCESS = 64
_FIELD_REACH = 4096


def faulting_access(process: Process, fault: Fault, registers: dict[str, int]) -> Access | None:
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
