"""A live process as a backend: as it runs, and as it was at a pause."""

import os
import time
from collections.abc import Callable
from functools import cached_property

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

from ..debuggers import AidedBackend
from . import ptrace
from .mirror import PAGE, Mirror

_SMALL_READ = 16 * PAGE


class _LoadedFiles:
    """What `CoreImages` needs to know of a process."""

    path = started_as = ""

    def __init__(self, pid: int) -> None:
        self.pid = pid
        self.machine = open_elf(f"/proc/{pid}/exe").machine
        self.entry_point = proc.entry_point(pid)
        self.files = [region.mapping for region in regions_of(pid) if region.path]

    def dumped(self, address: int, size: int) -> Bytes:
        return ptrace.read(self.pid, address, size) if address >= 0 else b""


class RunningProcess(Backend):
    """All that can be read of a process without stopping it. No two reads need be of the same moment."""

    def __init__(self, pid: int, executable: str | None = None, sysroot: str | None = None) -> None:
        """`pid` is that of any living thread."""
        self.pid = pid
        self._names = executable, sysroot
        self._files = _LoadedFiles(pid)
        self.machine = self._files.machine
        self._found = self._find_images()
        self.seen: Observations | None = None

    def _find_images(self) -> CoreImages:
        found = CoreImages(self._files, *self._names, (), "--sysroot names a folder with the process's files")
        self._images = Images(list(found.all))
        return found

    def notice_libraries(self) -> None:
        """Take in any that were loaded or unloaded."""
        files = _LoadedFiles(self.pid)
        if [f for f in files.files if "x" in f.permissions] != [
            f for f in self._files.files if "x" in f.permissions
        ]:
            self._files = files
            self._found = self._find_images()

    @property
    def executable(self) -> str:
        """A path at which it can be opened, even if it was deleted or lies in a container."""
        return self._found.all[0].file.location

    @property
    def sysroot(self) -> str | None:
        root = f"/proc/{self.pid}/root"
        return self._names[1] or (None if os.path.exists(root) and os.path.samefile(root, "/") else root)

    def constants(self, address: int, size: int) -> Bytes | None:
        """Bytes that the process cannot change, from their file."""
        segment, image = self._images.segment_at(address), self._images.at(address)
        data = (
            image.file_bytes(address, size) if image and segment and "w" not in segment.permissions else None
        )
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
        return self._found.caveats


def haskell_process(pid: int) -> RunningProcess | None:
    """None for a process that has no GHC runtime, or is gone."""
    try:
        process = RunningProcess(proc.living_thread(pid) or pid)
        identify(Images(process.images()), process)
    except InspectError, OSError:
        return None
    return process


class PausedProcess(AidedBackend):
    """A process as it was at one pause. It may have gone on since."""

    def __init__(
        self,
        running: RunningProcess,
        mirror: Mirror,
        registers: dict[int, bytes],
        release: Callable[[], None],
    ) -> None:
        self.running = running
        self.machine = running.machine
        self.mirror = mirror
        self.raw_registers = registers
        self._release = release
        self._paused_at = time.monotonic_ns()

    def read(self, address: int, size: int) -> Bytes:
        if size > 64 * _SMALL_READ:
            self._release()  # What follows may keep the releasing thread from running.
        return self.running.constants(address, size) or self.mirror.read(address, size)

    def mappings(self) -> list[Mapping]:
        return [copy.region.mapping for copy in self.mirror.copies]

    def written_bytes(self, mapping: Mapping) -> int | None:
        copy = self.mirror.copy_at(mapping.start)
        return copy.written if copy else None

    def images(self) -> list[Image]:
        return self.running.images()

    def os_threads(self) -> list[int]:
        return sorted(self.raw_registers, key=lambda thread: (thread != self.running.pid, thread))

    @cached_property
    def _registers(self) -> dict[int, dict[str, int]]:
        return {}

    def registers(self, thread: int) -> dict[str, int]:
        if thread not in self._registers:
            values = self.machine.words(self.raw_registers.get(thread, b""))
            self._registers[thread] = dict(zip(self.machine.core_registers, values))
        return self._registers[thread]

    def fault(self) -> None:
        return None

    def observations(self) -> Observations:
        clock = clock_of(self.running.pid) - (time.monotonic_ns() - self._paused_at)
        return self.running.observations()._replace(clock=clock)

    def caveats(self) -> list[str]:
        return self.running.caveats()
