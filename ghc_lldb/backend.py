"""An lldb process, as a backend."""

from __future__ import annotations

from typing import TYPE_CHECKING

import lldb

from ghc_common.errors import InspectError, UnreadableError
from ghc_common.target.backend import Fault, NativeFrame, SourceLine
from ghc_common.target.debugger_backend import DebuggerBackend, LoadedFile
from ghc_common.target.machine import machine_named
from ghc_common.target.signals import signal_fault

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

_SIGNAL_RETURNS = ("__restore_rt", "__kernel_rt_sigreturn", "__kernel_sigreturn", "_sigtramp")


class LldbBackend(DebuggerBackend):
    def __init__(self, process: lldb.SBProcess) -> None:
        self._process = process
        self._target = process.GetTarget()
        self._debugger = self._target.GetDebugger()
        self.selected = process.GetSelectedThread()
        triple = self._target.GetTriple() or "unknown"
        system = "windows" if "windows" in triple else "darwin" if "apple" in triple else "linux"
        self.machine = machine_named(triple.partition("-")[0], system)
        super().__init__(list(self._loaded_files()), process.GetProcessID(), process.GetCoreFile().fullpath)

    def _loaded_files(self) -> Iterator[LoadedFile]:
        for index, module in enumerate(self._target.module_iter()):
            text = module.FindSection(".text")
            address = text.GetLoadAddress(self._target) if text else lldb.LLDB_INVALID_ADDRESS
            if address != lldb.LLDB_INVALID_ADDRESS:
                yield LoadedFile(module.GetFileSpec().fullpath, address)
            elif text and index == 0:
                yield LoadedFile(module.GetFileSpec().fullpath, text.GetFileAddress())

    def read_through_debugger(self, address: int, size: int) -> bytes:
        # On a core, the process cannot read .text but the target can.
        data = self._target.ReadMemory(self._target.ResolveLoadAddress(address), size, lldb.SBError()) or b""
        if len(data) < size:
            raise UnreadableError(address + len(data))
        return bytes(data)

    def poll_interrupt(self) -> None:
        if self._debugger.InterruptRequested():
            raise KeyboardInterrupt

    def os_threads(self) -> list[int]:
        selected = self.selected.GetThreadID()
        return sorted(
            (thread.GetThreadID() for thread in self._process), key=lambda thread: thread != selected
        )

    @staticmethod
    def _register(frame: lldb.SBFrame, name: str) -> int | None:
        error = lldb.SBError()
        value: int = frame.FindRegister(name).GetValueAsUnsigned(error)
        return value if error.Success() else None

    def registers_from_debugger(self, thread: int) -> dict[str, int]:
        frame = self._process.GetThreadByID(thread).GetFrameAtIndex(0)
        values = {name: self._register(frame, name) for name in self.machine.core_registers}
        return {name: value for name, value in values.items() if value is not None}

    def fault_from_debugger(self) -> Fault | None:
        for thread in (self.selected, *self._process):
            if thread.GetStopReason() == lldb.eStopReasonSignal:
                info = thread.GetSiginfo()
                code = info.GetChildMemberWithName("si_code")
                address = info.GetValueForExpressionPath("._sifields._sigfault.si_addr")
                return signal_fault(
                    thread.GetThreadID(),
                    thread.GetStopReasonDataAtIndex(0),
                    code.GetValueAsSigned() if code else None,
                    address.GetValueAsUnsigned() if address else None,
                )
        return None

    def native_frames(self, thread: int, limit: int, is_last: Callable[[int], bool]) -> list[NativeFrame]:
        frames: list[NativeFrame] = []
        os_thread, is_caller = self._process.GetThreadByID(thread), False
        while len(frames) < limit and (frame := os_thread.GetFrameAtIndex(len(frames))):
            name, line = frame.GetFunctionName(), _source_line(frame.GetLineEntry())
            stg_sp = self._register(frame, self.machine.stg_registers["Sp"])
            frames.append(NativeFrame(frame.GetPC(), frame.GetSP(), stg_sp, name, line, is_caller))
            if is_last(frame.GetPC()):
                break
            if not frame.IsInlined():
                is_caller = name not in _SIGNAL_RETURNS
        return frames

    def source_line(self, address: int) -> SourceLine | None:
        return _source_line(self._target.ResolveLoadAddress(address).GetLineEntry())

    def evaluate(self, expression: str) -> int:
        frame = self.selected.GetSelectedFrame()
        if expression.isidentifier() and not frame.FindVariable(expression):
            for image in self.images():
                if symbol := image.symbol_named(expression):
                    return symbol.address
        options = lldb.SBExpressionOptions()
        options.SetAllowJIT(False)  # Compiled expressions would run in the target.
        options.SetSuppressPersistentResult(True)
        value, error = frame.EvaluateExpression(expression, options), lldb.SBError()
        number = value.GetValueAsUnsigned(error)
        if error.Success():
            return int(number)
        if value.GetError().Success() and value.GetLoadAddress() != lldb.LLDB_INVALID_ADDRESS:
            return int(value.GetLoadAddress())
        reasons = (value.GetError().GetCString() or "it is not a number").strip().splitlines()
        reason = next((line for line in reasons if "error:" in line), reasons[0]).rpartition(": ")[2]
        raise InspectError(f"cannot read {expression!r} as an address: {reason}")


def _source_line(entry: lldb.SBLineEntry) -> SourceLine | None:
    return (
        SourceLine(entry.GetFileSpec().GetFilename(), entry.GetLine()) if entry and entry.GetLine() else None
    )
