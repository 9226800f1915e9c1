"""Telling Haskell programs from others, without the cost of writing a core."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import TYPE_CHECKING

from ghc_common.binary.identity import identify
from ghc_common.errors import InspectError
from ghc_common.target.backend import Backend, Mapping
from ghc_common.target.elf_image import ElfImage
from ghc_common.target.image import Images
from ghc_common.target.local_process import LocalProcess

from . import proc

if TYPE_CHECKING:
    from ghc_common.target.image import Image


class _RunningProcess(Backend):
    """All that can be read of a process without stopping it."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self._process = LocalProcess(pid)
        self.machine = ElfImage.mapped_at(f"/proc/{pid}/exe", 0).file.machine

    def read(self, address: int, size: int) -> bytes:
        return self._process.read(address, size)

    def mappings(self) -> list[Mapping]:
        return self._process.mappings()

    def images(self) -> list[Image]:
        link = f"/proc/{self._pid}/exe"  # It opens even after the file is deleted.
        executable, mappings = os.readlink(link), self.mappings()
        code = {mapping.path for mapping in mappings if "x" in mapping.permissions}
        starts = {m.path: m.start for m in reversed(mappings) if m.path and m.path in code}
        images: list[Image] = [ElfImage.mapped_at(link, starts.pop(executable, 0))]
        for path, start in starts.items():
            with suppress(InspectError):
                images.append(ElfImage.mapped_at(path, start))
        return images

    def os_threads(self) -> list[int]:
        return proc.threads_of(self._pid)

    def registers(self, thread: int) -> dict[str, int]:
        return {}

    def fault(self) -> None:
        return None


def is_haskell(pid: int) -> bool:
    try:
        process = _RunningProcess(pid)
        identify(Images(process.images()), process)
    except InspectError, OSError:
        return False
    return True
