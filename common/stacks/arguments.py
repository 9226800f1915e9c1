"""The arguments of a function that is stopped at its entry (`GHC.Cmm.CallConv`)."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..binary.closure_types import FUNCTIONS
from ..closure_decode import Field
from ..target.cpu import code_in

if TYPE_CHECKING:
    from ..binary.info_tables import InfoTable
    from ..cstack.live_sp import Activation
    from ..stop import Stop

_REGISTERS = ("R2", "R3", "R4", "R5", "R6")


def is_at_entry(stop: Stop, table: InfoTable, pc: int) -> bool:
    return pc in (table.address, code_in(stop.memory).past_checks(table.address))


def arguments_at_entry(stop: Stop, activation: Activation, table: InfoTable) -> dict[int, Field]:
    """Those that can be placed for certain, by their numbers as compiled. None is floating-point."""
    if table.type not in FUNCTIONS or activation.sp is None or not activation.registers:
        return {}
    if not is_at_entry(stop, table, activation.pc):
        return {}
    roles = stop.runtime.machine.stg_registers
    registers = [roles[name] for name in _REGISTERS if name in roles]
    fields, at = {}, activation.sp
    for number, kind in enumerate(_kinds(stop, table), 1):
        if kind in "FD" and registers:
            continue  # It has a register of another kind.
        if kind not in "PN":
            break
        if registers:
            value = activation.registers[registers.pop(0)]
        else:
            value, at = stop.memory.word(at), at + stop.runtime.word_size
        fields[number] = Field(f"argument {number}", 0, value, is_pointer=kind == "P")
    return fields


def _kinds(stop: Stop, table: InfoTable) -> str:
    """P for a pointer, N for a word, F or D for floating point; anything else cannot be placed."""
    if (kinds := stop.tables.argument_kinds(table)) is not None:
        return kinds.replace("L", "N") if stop.runtime.word_size == 8 else kinds
    bitmap = stop.tables.argument_bitmap(table)
    # A bitmap does not tell a word from a Double, but the code that loads them into registers does.
    entry = stop.tables.slow_entry(table)
    loads = code_in(stop.memory).slow_entry_loads(entry) if entry else {}
    kinds_of_words = {word: "D" if is_float else "N" for word, is_float in loads.items()}
    return "".join("P" if bitmap.is_pointer(n) else kinds_of_words.get(n, "?") for n in range(bitmap.size))
