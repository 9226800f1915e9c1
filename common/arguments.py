"""The arguments of a function that is stopped at its first instruction."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .closure_decode import Field
from .closure_types import FUNCTIONS

if TYPE_CHECKING:
    from .info_tables import InfoTable
    from .live_sp import Activation
    from .program import Program


def arguments_at_entry(program: Program, activation: Activation, table: InfoTable) -> list[Field]:
    """Empty unless every argument is a pointer: others may be in floating-point registers."""
    if table.type not in FUNCTIONS or activation.sp is None:
        return []
    bitmap, roles = program.tables.argument_bitmap(table), program.runtime.machine.stg_registers
    if bitmap.bits:
        return []
    registers = [roles[name] for name in ("R2", "R3", "R4", "R5", "R6") if name in roles]
    values = [activation.registers[register] for register in registers[: bitmap.size]]
    values += program.memory.words(activation.sp, bitmap.size - len(values))
    return [Field(f"argument {number}", 0, value, is_pointer=True) for number, value in enumerate(values, 1)]
