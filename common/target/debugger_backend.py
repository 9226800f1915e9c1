"""What the gdb and lldb backends share: memory and symbols come from the same readers as in the shell."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING, NamedTuple

from ..errors import InspectError, UnreadableError
from .backend import NOT_STARTED, Backend, Bytes, Fault, Mapping
from .core_file import CoreFile
from .core_images import CoreImages, is_loader, loaded_files, program_among
from .core_memory import CoreMemory
from .elf_file import open_elf
from .elf_image import ElfImage
from .local_process import LocalProcess
from .matching import difference

if TYPE_CHECKING:
    from .image import Image
    from .observations import Observations

_READ_STEP = 1 << 20  # A debugger allocates all that it is asked for before it reads any.


class LoadedFile(NamedTuple):
    path: str  # on this machine
    text: int  # the address of its code section


class DebuggerBackend(Backend):
    """Keeps nothing that changes from one stop to the next, unless libraries are loaded."""

    has_expressions = True
    sysroot_remedy: str

    def __init__(self, executable: str | None, files: list[LoadedFile], pid: int, core: str | None) -> None:
        """`files` starts with the executable. `core` is the path of an ELF core."""
        self.core = CoreFile(core) if core else None
        self._direct: CoreMemory | LocalProcess | None = None
        self._images: list[Image] = []
        self._caveats: list[str] = []
        under_loader = executable is not None and is_loader(executable)
        if self.core:
            program = None if under_loader else executable
            found = CoreImages(self.core, program, None, [f.path for f in files], self.sysroot_remedy)
            self._direct = CoreMemory(self.core, found.all)
            self._images += found.all
            self._caveats = self.core.caveats + found.caveats
            return
        if self.has_process and executable:
            self._direct = LocalProcess.if_debugged_here(pid, executable)
        if self.has_process and under_loader:
            files = self._with_program_first(files)
        failures = []
        for file in files:
            try:
                self._images.append(self._open(file))
            except InspectError as error:
                if file is files[0]:
                    raise
                failures.append(str(error))
        if failures:
            others = f" (like {len(failures) - 1} more)" if len(failures) > 1 else ""
            self._caveats.append(f"{failures[0]}{others}; {self.sysroot_remedy}")

    def _with_program_first(self, files: list[LoadedFile]) -> list[LoadedFile]:
        """gdb does not list the program that the loader was given. Until that is mapped, there is none."""
        starts = loaded_files((each for each in self.mappings() if each.path), self._peek)
        if (path := program_among(starts)) is None:
            return files
        elf = open_elf(path)
        text = elf.section(".text")
        program = LoadedFile(path, starts[path] - elf.base + (text.address if text else 0))
        return [program, *(file for file in files if file.text != program.text)]

    def _open(self, file: LoadedFile) -> Image:
        try:
            return self.open_image(file)
        except InspectError:
            # A file that was rebuilt or deleted under a process lives on in /proc.
            local = self._direct
            original = local.executable_at(file.text) if isinstance(local, LocalProcess) else None
            if original is None:
                raise
            return original

    def open_image(self, file: LoadedFile) -> Image:
        image: Image
        if self.machine.system == "windows":
            from .pe_image import PeImage

            image = pe = PeImage(file.path, file.text)
            reason = pe.difference(self._peek)
        else:
            image = elf = ElfImage.with_text_at(file.path, file.text)
            reason = difference(elf, self.machine, self._peek)
        if reason:
            raise InspectError(f"{file.path} is not the file that the process loaded: {reason}")
        return image

    def _peek(self, address: int, size: int) -> Bytes:
        try:
            return self.read(address, size) if self.has_process and address >= 0 else b""
        except UnreadableError:
            return b""

    @abstractmethod
    def read_through_debugger(self, address: int, size: int) -> bytes: ...

    @abstractmethod
    def threads_from_debugger(self) -> list[int]: ...

    @abstractmethod
    def registers_from_debugger(self, thread: int) -> dict[str, int]: ...

    @abstractmethod
    def fault_from_debugger(self) -> Fault | None: ...

    @abstractmethod
    def mappings_from_debugger(self) -> list[Mapping]: ...

    def read(self, address: int, size: int) -> Bytes:
        if self._direct:
            return self._direct.read(address, size)
        if not self.has_process:
            return self._read_files(address, size)
        end = address + size
        steps = range(address, end, _READ_STEP)
        return b"".join(self.read_through_debugger(at, min(end - at, _READ_STEP)) for at in steps)

    def _read_files(self, address: int, size: int) -> Bytes:
        data = next(filter(None, (image.file_bytes(address, size) for image in self._images)), b"")
        if len(data) < size:
            raise UnreadableError(address + len(data), f"is not in the file, and {NOT_STARTED}")
        return data

    def mappings(self) -> list[Mapping]:
        if self._direct:
            return self._direct.mappings()
        if self.has_process:
            return self.mappings_from_debugger()
        return sorted(Mapping(*segment, image.path) for image in self._images for segment in image.segments)

    def os_threads(self) -> list[int]:
        if not self.has_process:
            raise InspectError(NOT_STARTED)
        return self.threads_from_debugger()

    def registers(self, thread: int) -> dict[str, int]:
        return (self.core and self.core.registers.get(thread)) or self.registers_from_debugger(thread)

    def fault(self) -> Fault | None:
        if not self.has_process:
            raise InspectError(NOT_STARTED)
        return self.core.fault if self.core else self.fault_from_debugger()

    def images(self) -> list[Image]:
        return self._images

    def observations(self) -> Observations | None:
        """They change from stop to stop, so ask once for each."""
        if isinstance(self._direct, LocalProcess):
            from .proc_state import clock_of, observe

            return observe(self._direct.pid, self.machine.cpu, clock_of(self._direct.pid))
        return self.core.observations if self.core else None

    def c_stack_caveats(self) -> list[str]:
        return self.core.c_stack_caveats() if self.core else []

    def caveats(self) -> list[str]:
        return self._caveats
