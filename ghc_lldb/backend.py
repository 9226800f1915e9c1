"""An lldb process, as a backend."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

import lldb

from ghc_common.errors import InspectError, UnreadableError
from ghc_common.target.backend import NOT_STARTED, Fault, Mapping, NativeFrame, SourceLine
from ghc_common.target.debugger_backend import DebuggerBackend, LoadedFile
from ghc_common.target.machine import machine_named
from ghc_common.target.signals import exception_fault, signal_fault

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from ghc_common.target.image import Image

_SIGNAL_RETURNS = ("__restore_rt", "__kernel_rt_sigreturn", "__kernel_sigreturn", "_sigtramp")
_GONE = (lldb.eStateInvalid, lldb.eStateUnloaded, lldb.eStateExited, lldb.eStateDetached)
_MACH_EXCEPTIONS = {"EXC_BAD_ACCESS": "SIGSEGV", "EXC_BAD_INSTRUCTION": "SIGILL", "EXC_ARITHMETIC": "SIGFPE"}
_FULL_DUMP = {
    "linux": "`process save-core --plugin-name=minidump --style=full FILE`",
    "darwin": "`process save-core --style=full FILE`",
    "windows": "`procdump -ma`, or Task Manager's `Create dump file`",
}


class LldbBackend(DebuggerBackend):
    sysroot_remedy = "`platform select remote-linux --sysroot DIR` names a folder with the process's files"

    def __init__(self, process: lldb.SBProcess, target: lldb.SBTarget | None = None) -> None:
        self._process = process
        self._target = target or process.GetTarget()
        self._debugger = self._target.GetDebugger()
        self.selected = process.GetSelectedThread()
        self.has_process = process.GetState() not in _GONE
        if not self._target.IsValid():
            raise InspectError(NOT_STARTED)
        triple = self._target.GetTriple() or "unknown"
        system = "windows" if "windows" in triple else "darwin" if "apple" in triple else "linux"
        self.machine = machine_named(triple.partition("-")[0], system)
        dump = process.GetCoreFile().fullpath if self.has_process else None
        is_elf = process.GetPluginName() == "elf-core"
        self._is_dump = bool(dump) and not is_elf
        files = list(self._loaded_files())
        executable = self._target.GetExecutable().fullpath
        if not dump and executable and (not files or files[0].path != executable):
            raise InspectError(f"lldb has not placed {executable} in the process; is it the right program?")
        if is_elf and executable and not os.path.isfile(executable):
            executable = None  # a stand-in that lldb made up from the core
        super().__init__(executable, files, process.GetProcessID(), dump if is_elf else None)
        if self._is_dump:
            self._check_dump(executable)

    def _loaded_files(self) -> Iterator[LoadedFile]:
        for index, module in enumerate(self._target.module_iter()):
            path = module.GetFileSpec().fullpath
            text = module.FindSection("__TEXT" if self.machine.system == "darwin" else ".text")
            if not text or path.startswith(("[", "linux-vdso", "linux-gate")):
                continue
            if not self.has_process:
                if index == 0:
                    yield LoadedFile(path, text.GetFileAddress())
            elif (address := text.GetLoadAddress(self._target)) != lldb.LLDB_INVALID_ADDRESS:
                yield LoadedFile(path, address)

    def open_image(self, file: LoadedFile) -> Image:
        if self.machine.system != "darwin":
            return super().open_image(file)
        from .module_image import ModuleImage

        return ModuleImage(self._target, self._target.FindModule(lldb.SBFileSpec(file.path)), file.text)

    def _check_dump(self, executable: str | None) -> None:
        images = self.images()
        if not images or images[0].path != executable:
            raise InspectError(
                "lldb has no program that matches this dump; give it the very build that crashed"
            )
        data = [segment for segment in images[0].segments if "w" in segment.permissions]
        if data and not self._process.ReadMemory(data[-1].end - 1, 1, lldb.SBError()):
            raise InspectError(
                "this dump holds only the C stacks, and not the Haskell heap; "
                f"make a full one with {_FULL_DUMP[self.machine.system]}"
            )

    def read_through_debugger(self, address: int, size: int) -> bytes:
        data = b""
        while len(data) < size:  # A read from a dump stops at the end of a region.
            at, rest = address + len(data), size - len(data)
            part = self._process.ReadMemory(at, rest, lldb.SBError()) or self._read_only_bytes(at, rest)
            if not part and self._is_dump:
                how = _FULL_DUMP[self.machine.system]
                raise UnreadableError(at, f"is not in this dump; one with the Haskell heap is made by {how}")
            if not part:
                raise UnreadableError(at)
            data += part
        return data

    def _read_only_bytes(self, address: int, size: int) -> bytes:
        for image in self.images():
            if (segment := image.segment_at(address)) and "w" not in segment.permissions:
                return bytes(image.file_bytes(address, size) or b"")
        return b""

    def mappings_from_debugger(self) -> list[Mapping]:
        regions, region, mappings = self._process.GetMemoryRegions(), lldb.SBMemoryRegionInfo(), []
        for index in range(regions.GetSize()):
            regions.GetMemoryRegionAtIndex(index, region)
            allowed = (region.IsReadable(), region.IsWritable(), region.IsExecutable())
            permissions = "".join(letter for letter, present in zip("rwx", allowed) if present)
            name = region.GetName() or ""
            path = name if name.startswith("/") else ""
            mappings.append(Mapping(region.GetRegionBase(), region.GetRegionEnd(), permissions, path))
        return sorted(mappings)

    def poll_interrupt(self) -> None:
        if self._debugger.InterruptRequested():
            raise KeyboardInterrupt

    def threads_from_debugger(self) -> list[int]:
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
                return self._signal(thread)
            if thread.GetStopReason() == lldb.eStopReasonException:
                return _exception(thread.GetThreadID(), thread.GetStopDescription(256))
        return None

    def _signal(self, thread: lldb.SBThread) -> Fault:
        number = thread.GetStopReasonDataAtIndex(0)
        if self.machine.system != "linux":
            return Fault(thread.GetThreadID(), self._process.GetUnixSignals().GetSignalAsCString(number))
        info = thread.GetSiginfo()
        code = info.GetChildMemberWithName("si_code")
        address = info.GetValueForExpressionPath("._sifields._sigfault.si_addr")
        return signal_fault(
            thread.GetThreadID(),
            number,
            code.GetValueAsSigned() if code else None,
            address.GetValueAsUnsigned() if address else None,
        )

    def native_frames(self, thread: int, limit: int, is_last: Callable[[int], bool]) -> list[NativeFrame]:
        frames: list[NativeFrame] = []
        os_thread, is_caller = self._process.GetThreadByID(thread), False
        while len(frames) < limit and (frame := os_thread.GetFrameAtIndex(len(frames))):
            name, line = frame.GetFunctionName(), _source_line(frame.GetLineEntry())
            if name and name.startswith("___lldb_unnamed_symbol"):
                name = None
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
        value, error = (frame or self._target).EvaluateExpression(expression, options), lldb.SBError()
        number = value.GetValueAsUnsigned(error)
        if error.Success():
            return int(number)
        if value.GetError().Success() and value.GetLoadAddress() != lldb.LLDB_INVALID_ADDRESS:
            return int(value.GetLoadAddress())
        reasons = (value.GetError().GetCString() or "it is not a number").strip().splitlines()
        reason = next((line for line in reasons if "error:" in line), reasons[0]).rpartition(": ")[2]
        raise InspectError(f"cannot read {expression!r} as an address: {reason}")


def _exception(thread: int, description: str) -> Fault:
    """lldb gives the details of a Windows or Mach exception only in words."""
    if windows := re.match(r"Exception (0x\w+)(?:.* location (0x\w+))?", description):
        return exception_fault(thread, int(windows[1], 16), int(windows[2], 16) if windows[2] else None)
    kind, address = description.partition(" ")[0], re.search(r"address=(0x\w+)", description)
    return Fault(thread, _MACH_EXCEPTIONS.get(kind, kind), None, int(address[1], 16) if address else None)


def _source_line(entry: lldb.SBLineEntry) -> SourceLine | None:
    return (
        SourceLine(entry.GetFileSpec().GetFilename(), entry.GetLine()) if entry and entry.GetLine() else None
    )
