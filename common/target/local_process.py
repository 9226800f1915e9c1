"""A stopped process on this Linux machine, read through /proc: many times faster than through lldb."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import NamedTuple

from ..errors import UnreadableError
from . import proc
from .backend import Mapping
from .elf_file import open_elf
from .elf_image import ElfImage

_MAX_READ = 1 << 30
_CHECKED_READ = 1 << 22


class MappedRegion(NamedTuple):
    """A line of /proc/PID/maps."""

    start: int
    end: int
    permissions: str  # some of "rwx"
    shared: bool
    offset: int
    inode: int
    name: str  # a path, a word such as "[stack]", or nothing

    @property
    def size(self) -> int:
        return self.end - self.start

    @property
    def path(self) -> str:
        return self.name if self.name.startswith("/") else ""

    @property
    def mapping(self) -> Mapping:
        return Mapping(self.start, self.end, self.permissions, self.path, self.offset)


def parse_regions(listing: bytes) -> list[MappedRegion]:
    regions = []
    for line in os.fsdecode(listing).split("\n")[:-1]:
        span, flags, offset, _, inode, *name = line.split(maxsplit=5)
        start, _, end = span.partition("-")
        permissions, shared = flags[:3].replace("-", ""), flags[3] == "s"
        path = "".join(name).replace("\\012", "\n")
        regions.append(
            MappedRegion(int(start, 16), int(end, 16), permissions, shared, int(offset, 16), int(inode), path)
        )
    return regions


def regions_of(pid: int) -> list[MappedRegion]:
    """Empty for a process that is gone."""
    return parse_regions(proc.read(pid, "maps"))


def locate(pid: int, region: MappedRegion) -> str | None:
    """Where to open a region's file, even if it was replaced or lies in another mount namespace."""
    here, places = f"/proc/{pid}", [region.path]
    with suppress(OSError):
        # The kernel names a file from the namespace's root, which a chroot lies below.
        places.append(f"{here}/root{region.path.removeprefix(os.readlink(here + '/root').rstrip('/'))}")
    for path in (*places, f"{here}/exe", f"{here}/map_files/{region.start:x}-{region.end:x}"):
        with suppress(OSError):
            if os.stat(path).st_ino == region.inode and os.path.isfile(path) and os.access(path, os.R_OK):
                return path
    return None


class LocalProcess:
    def __init__(self, pid: int) -> None:
        self.pid = pid
        self._memory = open(f"/proc/{pid}/mem", "rb", buffering=0)  # noqa: SIM115

    def __del__(self) -> None:
        if hasattr(self, "_memory"):
            self._memory.close()

    @classmethod
    def if_debugged_here(cls, pid: int, executable: str) -> LocalProcess | None:
        """None for a remote or emulated process, whose id means nothing on this machine."""
        try:
            traced = proc.status_of(pid).get("TracerPid") != "0"
            running = os.readlink(f"/proc/{pid}/exe").removesuffix(" (deleted)")
            same = running == os.path.realpath(executable) or os.path.samefile(f"/proc/{pid}/exe", executable)
            # The program of `ld.so PROGRAM` is only mapped.
            same = same or any(region.path == os.path.realpath(executable) for region in regions_of(pid))
            return cls(pid) if traced and same else None
        except OSError:
            return None

    def read(self, address: int, size: int) -> bytes:
        if size >= _CHECKED_READ:
            self._check_accessible(address, address + size)
        data = b""
        try:
            while len(data) < size:
                part = os.pread(self._memory.fileno(), min(size - len(data), _MAX_READ), address + len(data))
                if not part:
                    raise UnreadableError(address + len(data))
                data += part
        except (OSError, OverflowError):
            raise UnreadableError(address + len(data)) from None
        return data

    def _check_accessible(self, start: int, end: int) -> None:
        """/proc reads even memory that is only reserved, of which the runtime has a terabyte."""
        for mapping in self.mappings():
            if mapping.permissions and mapping.start <= start < mapping.end:
                start = mapping.end
        if start < end:
            raise UnreadableError(start)

    def executable_at(self, address: int) -> ElfImage | None:
        """The file that the process was started from, if that is what is mapped at an address."""
        link = f"/proc/{self.pid}/exe"
        own = [mapping for mapping in self.mappings() if mapping.path == os.readlink(link)]
        if not own or not own[0].start <= address < own[-1].end:
            return None
        return ElfImage(file := open_elf(link), own[0].start - file.base)

    def mappings(self) -> list[Mapping]:
        return [region.mapping for region in regions_of(self.pid)]
