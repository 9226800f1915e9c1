"""The arguments of a function that is stopped at its entry (`GHC.Cmm.CallConv`)."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ..binary.closure_types import FUNCTIONS
from ..closure_decode import Field

if TYPE_CHECKING:
    from ..binary.info_tables import InfoTable
    from ..cstack.live_sp import Activation
    from ..stop import Stop

_REGISTERS = ("R2", "R3", "R4", "R5", "R6")
_SLOW_ENTRY_BYTES = 96
# On x86-64: `mov` or `movs[sd]` from an offset of %rbp, and the `add` to %rbp that follows the last of them.
_LOAD = re.compile(
    rb"(?:[\x48\x4c]\x8b|([\xf2\xf3])\x0f\x10)[\x45\x4d\x55\x5d\x65\x6d\x75\x7d](.)", re.DOTALL
)
_POP = b"\x48\x83\xc5"
# On x86-64: a check of Sp against SpLim, then one of Hp against HpLim. They leave the arguments alone.
_CHECKS = re.compile(
    rb"(?:\x48\x8d(?:\x45.|\x85....)\x4c\x39\xf8(?:\x72.|\x0f\x82....))?"
    rb"(?:\x49(?:\x83\xc4.|\x81\xc4....)\x4d\x3b\xa5....(?:\x77.|\x0f\x87....))?",
    re.DOTALL,
)
_CHECKS_BYTES = 36


def past_checks(stop: Stop, entry: int) -> int:
    """Code that fails a check, as it does after a pause, starts again. A breakpoint belongs after them."""
    code = stop.memory.bytes_at(entry, _CHECKS_BYTES) if stop.runtime.machine.cpu == "x86_64" else b""
    checks = _CHECKS.match(code)
    return entry + (checks.end() if checks else 0)


def is_at_entry(stop: Stop, table: InfoTable, pc: int) -> bool:
    return pc in (table.address, past_checks(stop, table.address))


def arguments_at_entry(stop: Stop, activation: Activation, table: InfoTable) -> list[Field]:
    """Those that can be placed for certain, numbered as compiled. Floating-point ones are left out."""
    if table.type not in FUNCTIONS or activation.sp is None or not activation.registers:
        return []
    if not is_at_entry(stop, table, activation.pc):
        return []
    roles = stop.runtime.machine.stg_registers
    registers = [roles[name] for name in _REGISTERS if name in roles]
    fields, at = [], activation.sp
    for number, kind in enumerate(_kinds(stop, table), 1):
        if kind in "FD" and registers:
            continue  # It has a register of another kind.
        if kind not in "PN":
            break
        if registers:
            value = activation.registers[registers.pop(0)]
        else:
            value, at = stop.memory.word(at), at + stop.runtime.word_size
        fields.append(Field(f"argument {number}", 0, value, is_pointer=kind == "P"))
    return fields


def _kinds(stop: Stop, table: InfoTable) -> str:
    """P for a pointer, N for a word, F or D for floating point; anything else cannot be placed."""
    if (kinds := stop.tables.argument_kinds(table)) is not None:
        return kinds.replace("L", "N") if stop.runtime.word_size == 8 else kinds
    bitmap = stop.tables.argument_bitmap(table)
    loaded = _loaded_by_slow_entry(stop, table)
    return "".join("P" if bitmap.is_pointer(word) else loaded.get(word, "?") for word in range(bitmap.size))


def _loaded_by_slow_entry(stop: Stop, table: InfoTable) -> dict[int, str]:
    """A bitmap does not tell a word from a Double, but the code that loads them into registers does."""
    entry = stop.tables.slow_entry(table)
    if entry is None or stop.runtime.machine.cpu != "x86_64":
        return {}
    code, at, kinds = stop.memory.read(entry, _SLOW_ENTRY_BYTES), 0, {}
    while load := _LOAD.match(code, at):
        kinds[load[2][0] // 8], at = "D" if load[1] else "N", load.end()
    return kinds if code.startswith(_POP, at) else {}
