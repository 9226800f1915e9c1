"""A live process as a backend: as it runs, and with some of its threads stopped."""

import os

from ghc_common.binary.identity import identify
from ghc_common.errors import InspectError, UnreadableError
from ghc_common.target import proc
from ghc_common.target.backend import Backend, Bytes, Mapping
from ghc_common.target.core_images import CoreImages
from ghc_common.target.elf_file import open_elf
from ghc_common.target.image import Image, Images
from ghc_common.target.local_process import regions_of
lazy from ghc_common.target.observations import Observations
lazy from ghc_common.target.proc_state import clock_of, observe

from . import ptrace
lazy from .mirror import Mirror

_SMALL_READ = 64 << 10


class RunningProcess(Backend):
    """All that can be read of a process without stopping it. No two reads need be of the same moment."""

    path = started_as = ""  # `CoreImages` takes it for a core, which has these.

    def __init__(self, pid: int, executable: str | None = None, sysroot: str | None = None) -> None:
        """`pid` is that of any living thread."""
        self.pid = pid
        self._given_executable, self._given_sysroot = executable, sysroot
        self.machine = open_elf(f"/proc/{pid}/exe").machine
        self.seen: Observations | None = None
        self._find_images(self.mappings())

    def _find_images(self, mappings: list[Mapping]) -> None:
        self.entry_point, self.files = proc.entry_point(self.pid), [each for each in mappings if each.path]
        remedy = "--sysroot names a folder with the process's files"
        found = CoreImages(self, self._given_executable, self._given_sysroot, (), remedy)
        self._images, self._caveats = Images(list(found.all)), found.caveats
        self.executable = found.all[
            0
        ].file.location  # It opens even if it was deleted or lies in a container.

    def notice_libraries(self) -> None:
        """Take in any that were loaded or unloaded."""
        if (mappings := self.mappings()) and _code_files(mappings) != _code_files(self.files):
            self._find_images(mappings)

    @property
    def sysroot(self) -> str | None:
        root = f"/proc/{self.pid}/root"
        return self._given_sysroot or (None if os.path.exists(root) and os.path.samefile(root, "/") else root)

    def dumped(self, address: int, size: int) -> Bytes:
        return ptrace.read(self.pid, address, size) if address >= 0 else b""

    def constants(self, address: int, size: int) -> Bytes | None:
        """Bytes that the process cannot change, from their file."""
        segment, image = self._images.segment_at(address), self._images.at(address)
        is_constant = segment and "w" not in segment.permissions
        data = image.file_bytes(address, size) if image and is_constant else None
        return data if data and len(data) == size else None

    def read(self, address: int, size: int) -> Bytes:
        if data := self.constants(address, size):
            return data
        if size > _SMALL_READ:
            return Mirror(self.pid).read(address, size)
        data = ptrace.read(self.pid, address, size)
        if len(data) < size:
            raise UnreadableError(address + len(data))
        return data

    def mappings(self) -> list[Mapping]:
        return [region.mapping for region in regions_of(self.pid)]

    def images(self) -> list[Image]:
        return self._images.all

    def os_threads(self) -> list[int]:
        return proc.threads_of(self.pid)

    def registers(self, thread: int) -> dict[str, int]:
        return {}

    def fault(self) -> None:
        return None

    def observations(self) -> Observations:
        """Read once, since a question may be asked several times."""
        if self.seen is None:
            self.seen = observe(self.pid, self.machine.cpu, clock_of(self.pid))
        return self.seen

    def caveats(self) -> list[str]:
        return self._caveats


def _code_files(mappings: list[Mapping]) -> list[Mapping]:
    return [each for each in mappings if each.path and "x" in each.permissions]


def haskell_process(pid: int) -> RunningProcess | None:
    """None for a process that has no GHC runtime, or is gone."""
    try:
        process = RunningProcess(proc.living_thread(pid) or pid)
        identify(Images(process.images()), process)
    except InspectError, OSError:
        return None
    return process


class ProcessView(Backend):
    """A running process, with the registers of those OS threads that were stopped."""

    def __init__(self, running: RunningProcess, registers: dict[int, bytes]) -> None:
        self.running = running
        self.machine = running.machine
        self.raw_registers = registers

    def read(self, address: int, size: int) -> Bytes:
        return self.running.read(address, size)

    def mappings(self) -> list[Mapping]:
        return self.running.mappings()

    def images(self) -> list[Image]:
        return self.running.images()

    def os_threads(self) -> list[int]:
        return list(self.raw_registers)

    def registers(self, thread: int) -> dict[str, int]:
        return self.machine.registers_in(self.raw_registers.get(thread, b""))

    def fault(self) -> None:
        return None
