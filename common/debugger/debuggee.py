"""A process in a debugger: what is kept from one stop to the next, for as long as it has the same files."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..cstack.live_sp import Activation
from ..cstack.stg_run import StgEntry, StgRun
from ..loaded import current_binary
from ..program import Program
from ..target.backend import Backend
from ..target.cpu import code_in

if TYPE_CHECKING:
    from ..loaded import Binary
    from ..stop import Stop
    from ..target.backend import Bytes, Mapping
    from ..target.image import Image


class _QuietBackend(Backend):
    """Never asks the debugger for frames or threads, which would re-enter its unwinder."""

    def __init__(self, backend: Backend, os_threads: list[int]) -> None:
        self.machine = backend.machine
        self._backend = backend
        self._os_threads = os_threads
        self.known_registers: dict[int, dict[str, int]] = {}  # by thread, as far as the unwinder has them

    def read(self, address: int, size: int) -> Bytes:
        return self._backend.read(address, size)

    def mappings(self) -> list[Mapping]:
        return self._backend.mappings()

    def images(self) -> list[Image]:
        return self._backend.images()

    def os_threads(self) -> list[int]:
        return self._os_threads

    def registers(self, thread: int) -> dict[str, int]:
        return self.known_registers.get(thread, {})

    def fault(self) -> None:
        return None


class Debuggee:
    """Its methods raise InspectError if the process has no runtime yet."""

    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.machine = machine = backend.machine
        # Those that matter at a breakpoint in Haskell code or at the entry of a C function.
        self.register_names = {
            machine.pc,
            machine.c_sp,
            *machine.stg_registers.values(),
            *machine.c_arguments[:3],
        }
        self._binary: Binary | None = None
        self._verdicts: dict[int, bool] = {}

    def _current(self) -> Binary:
        binary = current_binary(self.backend, self._binary)
        if binary is not self._binary:
            self._binary, self._stg_run, self._verdicts = binary, StgRun(binary.reader), {}
        return binary

    def program(self) -> Program:
        return Program(self.backend, self._current())

    def quiet_program(self, os_threads: list[int], registers: dict[str, int] | None = None) -> Program:
        """For unwinders, printers and conditions, which run while the debugger holds its frames.

        `registers` are those of the first thread.
        """
        backend = _QuietBackend(self.backend, os_threads)
        if registers:
            backend.known_registers[os_threads[0]] = registers
        return Program(backend, self._current())

    def may_be_haskell(self, pc: int) -> bool:
        if pc not in self._verdicts:
            binary = self._binary or self._current()
            # Haskell code that has jumped astray is known by StgRun's frame alone.
            is_astray = self._stg_run.is_known and not binary.reader.is_code(pc)
            self._verdicts[pc] = is_astray or binary.names.is_haskell_code(pc)
        return self._verdicts[pc]

    def entry(self, pc: int, c_sp: int) -> StgEntry | None:
        """None for a C frame. Where StgRun's frame is unknown, its caller's pc is 0: the end."""
        if not self.may_be_haskell(pc) or self._binary is None:
            return None
        if not self._stg_run.is_known:
            return StgEntry(c_sp, {self.machine.pc: 0, self.machine.c_sp: c_sp})
        self._binary.reader.memory.forget()
        return self._stg_run.entry(c_sp, in_call=self._binary.reader.is_code(pc))


def activation_at(program: Stop, os_thread: int, registers: dict[str, int]) -> Activation:
    """From the registers that a debugger could recover for a Haskell frame."""
    machine = program.runtime.machine
    pc, c_sp = registers[machine.pc], registers[machine.c_sp]
    if isinstance(program.backend, _QuietBackend):
        program.backend.known_registers.setdefault(os_thread, registers)
    is_caller = code_in(program.memory).follows_call(pc) and not program.tables.find(pc)
    are_live = not is_caller and set(machine.stg_registers.values()) <= registers.keys()
    sp = registers.get(machine.stg_registers["Sp"])
    return Activation(
        os_thread, sp, pc, pc if is_caller else None, c_sp, registers if are_live else {}, "unwinding"
    )
