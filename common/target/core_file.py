"""A Linux ELF core: its memory, threads, signal and the files that it names."""

from __future__ import annotations

import os
import struct
from bisect import bisect_right
from functools import cached_property
from typing import TYPE_CHECKING

from ..errors import InspectError
from .backend import Fault, Mapping
from .elf_file import open_elf
from .signals import signal_fault

if TYPE_CHECKING:
    from collections.abc import Iterator

    from .elf_headers import Note, ProgramHeader
    from .observations import Observations

_AT_ENTRY, _AT_EXECFN = 9, 31
_NT_PRSTATUS, _NT_PRPSINFO, _NT_AUXV, _NT_SIGINFO, _NT_FILE = 1, 3, 6, 0x53494749, 0x46494C45
OWN_NOTE = b"GHCINSP", 0x47484349  # its owner and its type
_PATH_MAX = 4096
_BLANK_STACK_BYTES = 32 << 10


class CoreFile:
    def __init__(self, path: str, expansion: str | None = None) -> None:
        """`expansion` is where a compressed core has been expanded already."""
        self.path = path
        self.file = file = open_elf(expansion or path, keep=False)
        if file.header.type != "ET_CORE":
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
        self.pid = 0
        self.entry_point: int | None = None
        self.started_as = ""  # the path that the program was run by
        self.files: list[Mapping] = []
        self._own_note: bytes | None = None
        try:
            for note in self._notes():
                self._take_note(note)
        except struct.error:
            pass  # The notes before the damage still count.
        self.caveats = (
            [f"the core is cut short by {self.missing_bytes:,} bytes"] if self.missing_bytes else []
        )
        if not self.registers:
            self.caveats.append("the core has no registers, so a running thread's stack may be out of date")

    @cached_property
    def observations(self) -> Observations | None:
        if self._own_note is None:
            return None
        from .observations import from_note

        return from_note(self._own_note)

    def c_stack_caveats(self) -> list[str]:
        blank = sum(map(self._has_blank_stack, self.registers.values()))
        cause = "as gcore leaves them with glibc 2.42 and later; attaching to the process shows them"
        return [f"the C stacks of {blank} of the OS threads are blank in this core, {cause}"] if blank else []

    def _has_blank_stack(self, registers: dict[str, int]) -> bool:
        """Looks past the 16 KiB of spill slots that Haskell code has, which may well be blank."""
        top = bytes(self.dumped(registers[self.machine.c_sp], _BLANK_STACK_BYTES))
        return len(top) > 0 and top == bytes(len(top))

    def _notes(self) -> Iterator[Note]:
        file = self.file
        for header in file.program_headers:
            if header.type == "PT_NOTE":
                yield from file.header.notes(file.view[header.offset : header.offset + header.file_size])

    def _take_note(self, note: Note) -> None:
        machine, data = self.machine, note.data
        prefix, word = machine.struct_prefix, machine.word_code
        if (note.owner, note.type) == OWN_NOTE:
            self._own_note = bytes(data)
        if note.owner != b"CORE":
            return
        if note.type == _NT_PRSTATUS:
            # struct elf_prstatus: the signal, two signal masks, four ids, four times, the registers.
            count = len(machine.core_registers)
            size = machine.word_size
            signal, thread, *values = struct.unpack_from(
                f"{prefix}12xh2x{2 * size}xi12x{8 * size}x{count}{word}", data
            )
            if not self.registers and signal:
                self.fault = signal_fault(thread, signal, None, None)
            self.registers[thread] = dict(zip(machine.core_registers, values))
        elif note.type == _NT_SIGINFO and self.fault and len(self.registers) == 1:
            signal, code, address = struct.unpack_from(f"{prefix}i4xi{machine.word_size - 4}x{word}", data)
            if signal:
                self.fault = signal_fault(self.fault.thread, signal, code, address)
        elif note.type == _NT_PRPSINFO:
            (self.pid,) = struct.unpack_from(prefix + "i", data, 3 * machine.word_size)
        elif note.type == _NT_AUXV:
            vector = dict(struct.iter_unpack(prefix + 2 * word, data))
            self.entry_point = vector.get(_AT_ENTRY)
            name = bytes(self.dumped(vector.get(_AT_EXECFN, 0), _PATH_MAX))
            self.started_as = os.fsdecode(name.partition(b"\0")[0])
        elif note.type == _NT_FILE:
            # A count and the page size, then the start, end and page offset of each, then their names.
            count, page_size = struct.unpack_from(prefix + 2 * word, data)
            names_at = (2 + 3 * count) * machine.word_size
            spans = struct.iter_unpack(prefix + 3 * word, data[2 * machine.word_size : names_at])
            self.files = [
                Mapping(start, end, "", os.fsdecode(name), page * page_size)
                for (start, end, page), name in zip(spans, bytes(data[names_at:]).split(b"\0"))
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
        return self.file.view[load.offset + inside : load.offset + min(inside + size, load.file_size)]
