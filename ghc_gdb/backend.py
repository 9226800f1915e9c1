"""The selected inferior, as a backend."""

from __future__ import annotations

import re

import gdb

from ghc_common import log
from ghc_common.errors import InspectError, UnreadableError
from ghc_common.target.backend import NOT_STARTED, Fault, Mapping
from ghc_common.target.debugger_backend import DebuggerBackend, LoadedFile
from ghc_common.target.machine import machine_named
from ghc_common.target.signals import exception_fault, signal_fault

from .native import NativeGdb
from .os_threads import kernel_id
from .paths import with_any_paths

# gdb 13 has no API for the core's name or for where a file is loaded, so these come from `info files`.
_CORE = re.compile(r"^Local core dump file:\s+`(.*)',\s+file type", re.MULTILINE)
_EXECUTABLE = re.compile(r"^Local exec file:\s+`(.*)',\s+file type (\S+)", re.MULTILINE)
_TEXT = re.compile(r"^\s*(0x\w+) - 0x\w+ is \.text(?: in (.*))?$", re.MULTILINE)
_MAPPING = re.compile(r"^ *(0x\w+) +(0x\w+) +0x\w+ +(0x\w+) +([-rwx]{3})\S *(/.*\S)?", re.MULTILINE)
_STOP_SIGNAL = re.compile(r"stopped (?:with|at) signal (SIG\w+)")
_FAILED_AT = re.compile(r"at address (0x[0-9a-f]+)")


class GdbBackend(NativeGdb, DebuggerBackend):
    sysroot_remedy = "`set sysroot` names a folder with the process's files"

    def __init__(self) -> None:
        inferior = gdb.selected_inferior()
        self.has_process = inferior.pid != 0
        listing = with_any_paths(lambda: gdb.execute("info files", to_string=True))
        core, program = _CORE.search(listing), _EXECUTABLE.search(listing)
        if program is None and core is None:
            unnamed = "gdb has no executable loaded; name it with `file PROGRAM`"
            raise InspectError(unnamed if self.has_process else NOT_STARTED)
        kind = program[2] if program else "elf"
        if kind.startswith("mach-o"):
            raise InspectError("a macOS program can be read only in lldb")
        system = "windows" if kind.startswith("pe") else "linux"
        NativeGdb.__init__(self, inferior, machine_named(inferior.architecture().name(), system))
        executable = _local(program[1]) if program else None
        files = [
            LoadedFile(_local(path) or executable or "", int(text, 16))
            for text, path in dict.fromkeys(_TEXT.findall(listing))
            if not path.startswith("system-supplied DSO")
        ]
        files.sort(key=lambda file: file.path != executable)
        self._texts = [file.text for file in files]
        DebuggerBackend.__init__(self, executable, files, inferior.pid, core[1] if core else None)

    def read_through_debugger(self, address: int, size: int) -> bytes:
        try:
            return bytes(self._inferior.read_memory(address, size))
        except gdb.MemoryError as error:
            failed = _FAILED_AT.search(str(error))
            raise UnreadableError(int(failed[1], 16) if failed else address) from None
        except gdb.error as error:
            raise InspectError(f"gdb cannot read the program's memory: {error}") from None

    def mappings_from_debugger(self) -> list[Mapping]:
        try:
            listing = with_any_paths(lambda: gdb.execute("info proc mappings", to_string=True))
        except gdb.error as error:
            log.skipped("the mappings", error)
            return []
        mappings = [
            Mapping(int(start, 16), int(end, 16), permissions.replace("-", ""), path, int(offset, 16))
            for start, end, offset, permissions, path in _MAPPING.findall(listing)
        ]
        # If a stub cannot read /proc, gdb lists whichever process has the same id on this machine.
        code = [range(each.start, each.end) for each in mappings if "x" in each.permissions]
        return mappings if all(any(text in each for each in code) for text in self._texts) else []

    def threads_from_debugger(self) -> list[int]:
        selected = gdb.selected_thread()
        threads = sorted(self._inferior.threads(), key=lambda thread: (thread != selected, thread.num))
        return [kernel_id(thread) for thread in threads]

    def registers_from_debugger(self, thread: int) -> dict[str, int]:
        with log.skipping("an OS thread's registers", gdb.error), self._innermost_frame(thread) as frame:
            values = {name: self._register(frame, name) for name in self.machine.core_registers}
            return {name: value for name, value in values.items() if value is not None}
        return {}

    def fault_from_debugger(self) -> Fault | None:
        """The user may have selected another thread since the stop, and a stub may have no `$_siginfo`."""
        stop = _STOP_SIGNAL.search(gdb.execute("info program", to_string=True))
        if stop is None:
            return None
        threads = self.os_threads()
        for thread in threads:
            with log.skipping("the details of a signal", gdb.error), self._innermost_frame(thread):
                fault = self._signal_of_selected(thread)
                if fault.signal == stop[1]:
                    return fault
        return Fault(threads[0], stop[1])

    def _signal_of_selected(self, thread: int) -> Fault:
        info = gdb.parse_and_eval("$_siginfo")
        if self.machine.system == "windows":
            return exception_fault(thread, int(info["ExceptionCode"]), int(info["ExceptionInformation"][1]))
        address = int(info["_sifields"]["_sigfault"]["si_addr"])
        return signal_fault(thread, int(info["si_signo"]), int(info["si_code"]), address)


def _local(path: str) -> str:
    """A file that gdb reads from a remote system may be on this one too. It is checked before it is used."""
    return path.removeprefix("target:")
