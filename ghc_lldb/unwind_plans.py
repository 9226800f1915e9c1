"""One step up the C stack, by lldb's own unwind plan. Its API cannot unwind from given registers."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

import lldb

if TYPE_CHECKING:
    from ghc_common.target.memory import Memory

_PLAN = re.compile(r"\(start addr (0x\w+)\).*?^eh_frame UnwindPlan:\n(.*?)\n\n", re.DOTALL | re.MULTILINE)
_ROW = re.compile(r"^row\[\d+\]: *(\d+): CFA=(.*?) => (.*)", re.MULTILINE)
_FROM_REGISTER = re.compile(r"(\w+) *([-+]\d+)")
_SAVED = re.compile(r"(\w+)=\[CFA([-+]\d+)\]")


def caller_registers(
    target: lldb.SBTarget, memory: Memory, registers: dict[str, int]
) -> dict[str, int] | None:
    """For a frame that is making a call. None if it is the outermost, or if the plan is not simple."""
    machine, result = memory.machine, lldb.SBCommandReturnObject()
    call = registers[machine.pc] - 1
    interpreter = target.GetDebugger().GetCommandInterpreter()
    # With no context, the command would look up the selected frame, whose list is locked.
    context = lldb.SBExecutionContext(target.GetProcess())
    interpreter.HandleCommand(f"image show-unwind -a {call:#x}", context, result)
    plan = _PLAN.search(result.GetOutput() or "")
    rows = [row for row in _ROW.findall(plan[2]) if int(plan[1], 16) + int(row[0]) <= call] if plan else []
    base = _FROM_REGISTER.fullmatch(rows[-1][1].strip()) if rows else None
    if base is None or base[1] not in registers:
        return None
    frame = registers[base[1]] + int(base[2])
    saved = {name: memory.word(frame + int(offset)) for name, offset in _SAVED.findall(rows[-1][2])}
    if machine.pc not in saved or frame <= registers[machine.c_sp]:
        return None
    return {**registers, **saved, machine.c_sp: frame}
