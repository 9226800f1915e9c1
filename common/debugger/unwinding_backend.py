"""A debugger's backend for use inside its unwinder, which asking for frames or threads would re-enter."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..target.backend import Backend

if TYPE_CHECKING:
    from ..target.backend import Bytes, Mapping, SourceLine
    from ..target.image import Image


class UnwindingBackend(Backend):
    def __init__(self, backend: Backend, os_threads: list[int]) -> None:
        self.machine = backend.machine
        self._backend = backend
        self._os_threads = os_threads
        self.known_registers: dict[int, dict[str, int]] = {}  # by thread, as far as the unwinder has them

    def read(self, address: int, size: int) -> Bytes:
        return self._backend.read(address, size)

    def mappings(self) -> list[Mapping]:
        return self._backend.mappings()

    def images(self) -> list[Image]:
        return self._backend.images()

    def source_line(self, address: int) -> SourceLine | None:
        return self._backend.source_line(address)

    def os_threads(self) -> list[int]:
        return self._os_threads

    def registers(self, thread: int) -> dict[str, int]:
        return self.known_registers.get(thread, {})

    def fault(self) -> None:
        return None
