"""Telling Haskell frames from C frames, for as long as a process keeps the same files."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..cstack.live_sp import Activation
from ..cstack.stg_run import Entry, StgRun
from ..program import Program
from ..target.cpu import code_in
from .unwinding_backend import UnwindingBackend

if TYPE_CHECKING:
    from ..target.backend import Backend


class HaskellCode:
    """Raises InspectError if the process has no runtime yet."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self._machine = backend.machine
        self._program = self.fresh_program([])  # asked only about code, which does not change
        self._stg_run = StgRun(self._program.runtime)
        self._verdicts: dict[int, bool] = {}

    def fresh_program(self, os_threads: list[int]) -> Program:
        """One that never asks the debugger for frames or threads."""
        return Program(UnwindingBackend(self.backend, os_threads))

    def may_be_haskell(self, pc: int) -> bool:
        if pc not in self._verdicts:
            # Haskell code that has jumped astray is known by StgRun's frame alone.
            is_astray = self._stg_run.is_known and not self._program.runtime.is_code(pc)
            self._verdicts[pc] = is_astray or self._program.names.is_haskell_code(pc)
        return self._verdicts[pc]

    def entry(self, pc: int, c_sp: int) -> Entry | None:
        """None for a C frame. Where StgRun's frame is unknown, its caller's pc is 0: the end."""
        if not self.may_be_haskell(pc):
            return None
        if not self._stg_run.is_known:
            return Entry(c_sp, {self._machine.pc: 0, self._machine.c_sp: c_sp})
        return self._stg_run.entry(c_sp, in_call=self._program.runtime.is_code(pc))

    def activation(self, program: Program, os_thread: int, registers: dict[str, int]) -> Activation:
        """From the registers that the debugger could recover for a Haskell frame."""
        machine = self._machine
        pc, c_sp = registers[machine.pc], registers[machine.c_sp]
        if isinstance(program.backend, UnwindingBackend):
            program.backend.known_registers.setdefault(os_thread, registers)
        is_caller = code_in(program.memory).follows_call(pc) and not program.tables.find(pc)
        are_live = not is_caller and set(machine.stg_registers.values()) <= registers.keys()
        return Activation(
            os_thread,
            registers.get(machine.stg_registers["Sp"]),
            pc,
            pc if is_caller else None,
            c_sp,
            registers if are_live else {},
            "unwinding",
        )
