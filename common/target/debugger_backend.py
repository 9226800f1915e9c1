"""What the gdb and lldb backends share: memory and symbols come from the same readers as in the shell."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, NamedTuple

from ..errors import InspectError
from .backend import Backend, Bytes, Fault, Mapping
from .core_file import CoreFile
from .core_memory import CoreMemory
from .elf_image import ElfImage
from .local_process import LocalProcess

if TYPE_CHECKING:
    from .image import Image

NOT_STARTED = "the program has not started, or has exited; run it until it stops, or load a core"


class LoadedFile(NamedTuple):
    path: str  # on this machine
    text: int  # the address of its .text section


class DebuggerBackend(Backend):
    has_expressions = True

    def __init__(self, files: list[LoadedFile], pid: int, core_path: str | None) -> None:
        """`files` starts with the executable."""
        self._images: list[Image] = []
        for file in files:
            if image := self.open_image(file):
                self._images.append(image)
        self.core = _elf_core(core_path) if core_path else None
        self._direct: CoreMemory | LocalProcess | None = None
        elf_images = [image for image in self._images if isinstance(image, ElfImage)]
        if self.core and elf_images:
            self._direct = CoreMemory(self.core, elf_images[0], elf_images[1:])
            self._images = list(self._direct.images)
        elif files and not core_path:
            self._direct = LocalProcess.if_debugged_here(pid, files[0].path)

    def open_image(self, file: LoadedFile) -> Image | None:
        try:
            return ElfImage.with_text_at(file.path, file.text)
        except InspectError:
            return None  # The vDSO has no file.

    @abstractmethod
    def read_through_debugger(self, address: int, size: int) -> Bytes: ...

    @abstractmethod
    def registers_from_debugger(self, thread: int) -> dict[str, int]: ...

    @abstractmethod
    def fault_from_debugger(self) -> Fault | None: ...

    def mappings_from_debugger(self) -> list[Mapping]:
        return []

    def read(self, address: int, size: int) -> Bytes:
        return self._direct.read(address, size) if self._direct else self.read_through_debugger(address, size)

    def mappings(self) -> list[Mapping]:
        return self._direct.mappings() if self._direct else self.mappings_from_debugger()

    def registers(self, thread: int) -> dict[str, int]:
        return (self.core and self.core.registers.get(thread)) or self.registers_from_debugger(thread)

    def fault(self) -> Fault | None:
        return self.core.fault if self.core else self.fault_from_debugger()

    def images(self) -> list[Image]:
        return self._images

    def caveats(self) -> list[str]:
        return self._direct.caveats if isinstance(self._direct, CoreMemory) else []


def _elf_core(path: str) -> CoreFile | None:
    try:
        return CoreFile(path)
    except InspectError:
        return None  # A minidump, which only the debugger reads.
