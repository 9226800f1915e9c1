"""A stopped process on this Linux machine, read through /proc: many times faster than through lldb."""

from __future__ import annotations

import os

from ..errors import UnreadableError
from .backend import Mapping
from .elf_image import ElfImage

_MAX_READ = 1 << 30
_CHECKED_READ = 1 << 22


class LocalProcess:
    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._memory = open(f"/proc/{pid}/mem", "rb", buffering=0)  # noqa: SIM115

    def __del__(self) -> None:
        if hasattr(self, "_memory"):
            self._memory.close()

    @classmethod
    def if_debugged_here(cls, pid: int, executable: str) -> LocalProcess | None:
        """None for a remote or emulated process, whose id means nothing on this machine."""
        try:
            with open(f"/proc/{pid}/status", "rb") as status:
                traced = b"TracerPid:\t0\n" not in status.read()
            running = os.readlink(f"/proc/{pid}/exe").removesuffix(" (deleted)")
            same = running == os.path.realpath(executable) or os.path.samefile(f"/proc/{pid}/exe", executable)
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
        link = f"/proc/{self._pid}/exe"
        own = [mapping for mapping in self.mappings() if mapping.path == os.readlink(link)]
        return (
            ElfImage.mapped_at(link, own[0].start) if own and own[0].start <= address < own[-1].end else None
        )

    def mappings(self) -> list[Mapping]:
        mappings = []
        with open(f"/proc/{self._pid}/maps", "rb") as lines:
            for line in lines:
                span, flags, offset, _, _, *name = os.fsdecode(line.rstrip(b"\n")).split(maxsplit=5)
                start, end = (int(bound, 16) for bound in span.split("-"))
                path = name[0] if name and name[0].startswith("/") else ""
                mappings.append(Mapping(start, end, flags[:3].replace("-", ""), path, int(offset, 16)))
        return mappings
