"""A Linux ELF core: its memory, threads, signal and the files that it names."""

from __future__ import annotations

import os
import struct
from bisect import bisect_right
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from elftools.elf.notes import iter_notes

from ..errors import InspectError
from .backend import Fault, Mapping
from .elf_file import PARSE_ERRORS, ProgramHeader, open_elf
from .signals import signal_fault

if TYPE_CHECKING:
    from collections.abc import Iterator

_AT_ENTRY, _AT_EXECFN = 9, 31
_PATH_MAX = 4096


class CoreFile:
    def __init__(self, path: str) -> None:
        self.path = path
        self._file = file = open_elf(path, keep=False)
        if file.elf["e_type"] != "ET_CORE":
            raise InspectError(
                f"{path} is not a core file; pass a program with --exe and its core with --core"
            )
        self.machine = file.machine
        self._loads = sorted(file.loads, key=lambda load: load.address)
        self._starts = [load.address for load in self._loads]
        self.missing_bytes = max(
            [0, *(h.offset + h.file_size - len(file.data) for h in file.program_headers if h.file_size)]
        )
        self.registers: dict[int, dict[str, int]] = {}  # by thread, the faulting one first
        self.fault: Fault | None = None
        self.entry_point: int | None = None
        self.started_as = ""  # the path that the program was run by
        self.files: list[Mapping] = []
        try:
            for note in self._notes():
                self._take_note(note)
        except (*PARSE_ERRORS, struct.error):
            pass  # The notes before the damage still count.
        self.caveats = (
            [f"the core is cut short by {self.missing_bytes:,} bytes"] if self.missing_bytes else []
        )
        if not self.registers:
            self.caveats.append("the core has no registers, so a running thread's newest frames are unknown")

    def _notes(self) -> Iterator[Any]:
        for header in self._file.program_headers:
            if header.type == "PT_NOTE":
                # A hole in the file would read as a great many empty notes.
                notes = iter_notes(self._file.elf, header.offset, header.file_size)
                yield from takewhile(lambda note: note["n_namesz"], notes)

    def _take_note(self, note: Any) -> None:
        machine, data = self.machine, note["n_descdata"]
        prefix, word = machine.struct_prefix, machine.word_code
        if note["n_name"] != "CORE":
            return
        if note["n_type"] == "NT_PRSTATUS":
            # struct elf_prstatus: the signal, two signal masks, four ids, four times, the registers.
            count = len(machine.core_registers)
            size = machine.word_size
            signal, thread, *values = struct.unpack_from(
                f"{prefix}12xh2x{2 * size}xi12x{8 * size}x{count}{word}", data
            )
            if not self.registers and signal:
                self.fault = signal_fault(thread, signal, None, None)
            self.registers[thread] = dict(zip(machine.core_registers, values))
        elif note["n_type"] == "NT_SIGINFO" and self.fault and len(self.registers) == 1:
            signal, code, address = struct.unpack_from(f"{prefix}i4xi{machine.word_size - 4}x{word}", data)
            if signal:
                self.fault = signal_fault(self.fault.thread, signal, code, address)
        elif note["n_type"] == "NT_AUXV":
            vector = dict(struct.iter_unpack(prefix + 2 * word, data))
            self.entry_point = vector.get(_AT_ENTRY)
            name = bytes(self.dumped(vector.get(_AT_EXECFN, 0), _PATH_MAX))
            self.started_as = os.fsdecode(name.partition(b"\0")[0])
        elif note["n_type"] == "NT_FILE":
            table = note["n_desc"]
            self.files = [
                Mapping(
                    entry.vm_start, entry.vm_end, "", os.fsdecode(name), entry.page_offset * table.page_size
                )
                for entry, name in zip(table.Elf_Nt_File_Entry, table.filename)
            ]

    def mappings(self) -> list[Mapping]:
        by_start = {file.start: file for file in self.files}
        for load in self._loads:
            end = load.address + load.memory_size
            named = by_start.get(load.address, Mapping(load.address, end, ""))
            by_start[load.address] = named._replace(end=end, permissions=load.permissions)
        return sorted(by_start.values())

    def load_at(self, address: int) -> ProgramHeader | None:
        index = bisect_right(self._starts, address) - 1
        load = self._loads[index] if index >= 0 else None
        return load if load and address < load.address + load.memory_size else None

    def before_next_load(self, address: int, size: int) -> int:
        """`size`, or less if another of the core's segments starts within it."""
        index = bisect_right(self._starts, address)
        return min(size, self._starts[index] - address) if index < len(self._starts) else size

    def elf_headers(self) -> Iterator[int]:
        """The addresses at which files were loaded."""
        return (start for start in self._starts if bytes(self.dumped(start, 4)) == b"\x7fELF")

    def dumped(self, address: int, size: int) -> memoryview:
        """Up to `size` bytes that the core itself holds for an address."""
        load = self.load_at(address)
        if load is None:
            return memoryview(b"")
        inside = address - load.address
        return self._file.view[load.offset + inside : load.offset + min(inside + size, load.file_size)]
