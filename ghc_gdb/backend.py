"""The selected inferior, as a backend."""

from __future__ import annotations

import os
import re
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

import gdb

from ghc_common.errors import InspectError, UnreadableError
from ghc_common.target.backend import Fault, NativeFrame, SourceLine
from ghc_common.target.debugger_backend import NOT_STARTED, DebuggerBackend, LoadedFile
from ghc_common.target.machine import machine_named
from ghc_common.target.signals import signal_fault

if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

# gdb 13 has no API for the core's name or for where a file is loaded, so these come from `info files`.
_CORE = re.compile(r"^Local core dump file:\s+`(.*)',\s+file type", re.MULTILINE)
_EXECUTABLE = re.compile(r"^Local exec file:\s+`(.*)',\s+file type (\S+)", re.MULTILINE)
_TEXT = re.compile(r"^\s*(0x\w+) - 0x\w+ is \.text(?: in (.*))?$", re.MULTILINE)
_SHOWN_BY_ADDRESS = (gdb.TYPE_CODE_STRUCT, gdb.TYPE_CODE_UNION, gdb.TYPE_CODE_ARRAY, gdb.TYPE_CODE_FUNC)


class GdbBackend(DebuggerBackend):
    def __init__(self) -> None:
        self._inferior = gdb.selected_inferior()
        thread = gdb.selected_thread()
        if thread is None:
            raise InspectError(NOT_STARTED)
        if thread.is_running():
            raise InspectError("the program is running; interrupt it first")
        listing = gdb.execute("info files", to_string=True)
        core, executable = _CORE.search(listing), _EXECUTABLE.search(listing)
        if executable is None:
            raise InspectError("gdb has no executable loaded; name it with `file PROGRAM`")
        system = "windows" if executable[2].startswith("pe") else "linux"
        self.machine = machine_named(self._inferior.architecture().name(), system)
        files = [LoadedFile(path or executable[1], int(text, 16)) for text, path in _TEXT.findall(listing)]
        files.sort(key=lambda file: file.path != executable[1])
        super().__init__(files, self._inferior.pid, core[1] if core else None)

    def read_through_debugger(self, address: int, size: int) -> bytes:
        try:
            return bytes(self._inferior.read_memory(address, size))
        except gdb.error:
            raise UnreadableError(address) from None

    def os_threads(self) -> list[int]:
        selected = gdb.selected_thread()
        threads = sorted(self._inferior.threads(), key=lambda thread: (thread != selected, thread.num))
        return [_kernel_id(thread) for thread in threads]

    @contextmanager
    def _innermost_frame(self, kernel_id: int) -> Iterator[gdb.Frame]:
        """gdb reads frames only from the selected thread, so the user's selection is put back afterwards."""
        selected = gdb.selected_thread()
        wanted = next(thread for thread in self._inferior.threads() if _kernel_id(thread) == kernel_id)
        if wanted == selected:
            yield gdb.newest_frame()
            return
        frame = gdb.selected_frame()
        try:
            wanted.switch()
            yield gdb.newest_frame()
        finally:
            selected.switch()
            frame.select()

    def _register(self, frame: gdb.Frame, name: str) -> int | None:
        try:
            return int(frame.read_register(name)) % (1 << 8 * self.machine.word_size)
        except (gdb.error, ValueError):
            return None

    def registers_from_debugger(self, thread: int) -> dict[str, int]:
        with suppress(gdb.error), self._innermost_frame(thread) as frame:
            values = {name: self._register(frame, name) for name in self.machine.core_registers}
            return {name: value for name, value in values.items() if value is not None}
        return {}

    def fault_from_debugger(self) -> Fault | None:
        try:
            info = gdb.parse_and_eval("$_siginfo")
            number, code = int(info["si_signo"]), int(info["si_code"])
            address = int(info["_sifields"]["_sigfault"]["si_addr"])
        except gdb.error:
            return None
        return signal_fault(self.os_threads()[0], number, code, address) if number else None

    def native_frames(self, thread: int, limit: int, is_last: Callable[[int], bool]) -> list[NativeFrame]:
        frames: list[NativeFrame] = []
        with suppress(gdb.error), self._innermost_frame(thread) as newest:
            frame: gdb.Frame | None = newest
            is_caller = False
            while frame is not None and len(frames) < limit:
                line = frame.find_sal()
                frames.append(
                    NativeFrame(
                        frame.pc(),
                        self._register(frame, self.machine.c_sp) or 0,
                        self._register(frame, self.machine.stg_registers["Sp"]),
                        frame.name(),
                        _source_line(line),
                        is_caller,
                    )
                )
                if is_last(frame.pc()):
                    break
                if frame.type() != gdb.INLINE_FRAME:
                    is_caller = frame.type() != gdb.SIGTRAMP_FRAME
                frame = frame.older()
        return frames

    def source_line(self, address: int) -> SourceLine | None:
        return _source_line(gdb.find_pc_line(address))

    def evaluate(self, expression: str) -> int:
        try:
            try:
                value = gdb.parse_and_eval(expression)
            except gdb.error as error:
                if "unknown type" not in str(error):
                    raise
                value = gdb.parse_and_eval(f"&({expression})")  # A symbol with no debug information.
            if value.type.strip_typedefs().code in _SHOWN_BY_ADDRESS and value.address is not None:
                value = value.address
            return int(value) % (1 << 8 * self.machine.word_size)
        except gdb.error as error:
            raise InspectError(f"cannot read {expression!r} as an address: {error}") from None


def _kernel_id(thread: gdb.InferiorThread) -> int:
    pid, lwp, tid = thread.ptid
    return lwp or tid or pid


def _source_line(line: gdb.Symtab_and_line) -> SourceLine | None:
    return (
        SourceLine(os.path.basename(line.symtab.filename), line.line) if line.symtab and line.line else None
    )
