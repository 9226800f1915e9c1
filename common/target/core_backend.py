"""A core file and the files that it names, as a backend."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .backend import Backend, Bytes, Fault, Mapping, SourceLine
from .core_file import CoreFile
from .core_images import CoreImages
from .core_memory import CoreMemory
from .dwarf_lines import line_at

if TYPE_CHECKING:
    from .image import Image
    from .observations import Observations


class CoreBackend(Backend):
    def __init__(self, core: str, executable: str | None = None, sysroot: str | None = None) -> None:
        self.core = CoreFile(core)
        self.machine = self.core.machine
        remedy = "--sysroot names a folder with the process's files"
        self._images = CoreImages(self.core, executable, sysroot, (), remedy)
        self.executable = self._images.all[0]
        self._memory = CoreMemory(self.core, self._images.all)

    def read(self, address: int, size: int) -> Bytes:
        return self._memory.read(address, size)

    def mappings(self) -> list[Mapping]:
        return self._memory.mappings()

    def images(self) -> list[Image]:
        return list(self._images.all)

    def os_threads(self) -> list[int]:
        return list(self.core.registers)

    def registers(self, thread: int) -> dict[str, int]:
        return self.core.registers.get(thread, {})

    def fault(self) -> Fault | None:
        return self.core.fault

    def source_line(self, address: int) -> SourceLine | None:
        return line_at(self._images.all, address)

    def observations(self) -> Observations | None:
        return self.core.observations

    def c_stack_caveats(self) -> list[str]:
        return self.core.c_stack_caveats()

    def caveats(self) -> list[str]:
        return self.core.caveats + self._images.caveats
