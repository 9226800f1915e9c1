"""A live process as it was at one pause. It may have gone on since."""

import time
from collections.abc import Callable
from typing import IO
lazy import tempfile

from ghc_common.target.backend import Bytes, Mapping
lazy from ghc_common.target.observations import Observations
lazy from ghc_common.target.proc_state import clock_of

from ..debuggers import AidedBackend
from .backend import ProcessView, RunningProcess
from .mirror import Mirror
lazy from .core_writer import OsThreads, write_core

_LONG_READ = 4 << 20
_MAX_FOR_UNWINDING = 256 << 20


class PausedProcess(ProcessView, AidedBackend):
    def __init__(
        self,
        running: RunningProcess,
        mirror: Mirror,
        registers: dict[int, bytes],
        release: Callable[[], None],
    ) -> None:
        super().__init__(running, registers)
        self._mirror = mirror
        self._release = release
        self._paused_at = time.monotonic_ns()

    def read(self, address: int, size: int) -> Bytes:
        if size > _LONG_READ:
            self._release()  # What follows may keep the releasing thread from running.
        return self.running.constants(address, size) or self._mirror.read(address, size)

    def mappings(self) -> list[Mapping]:
        return [copy.region.mapping for copy in self._mirror.copies]

    def written_bytes(self, mapping: Mapping) -> int | None:
        copy = self._mirror.copy_at(mapping.start)
        return copy.written if copy else None

    def os_threads(self) -> list[int]:
        return sorted(self.raw_registers, key=lambda thread: (thread != self.running.pid, thread))

    def observations(self) -> Observations:
        clock = clock_of(self.running.pid) - (time.monotonic_ns() - self._paused_at)
        return self.running.observations()._replace(clock=clock)

    def caveats(self) -> list[str]:
        return self.running.caveats()

    def nameless_core(self, without: range | None) -> IO[bytes]:
        """A core for a debugger. What is only to unwind can do `without` the Haskell heap."""
        self._release()
        mirror, left_out = self._mirror, []
        for copy in mirror.with_contents:
            if without and (copy.region.start in without or copy.written > _MAX_FOR_UNWINDING):
                left_out.append(copy)
            elif not copy.whole:
                mirror.complete(copy)
        core = tempfile.TemporaryFile()  # noqa: SIM115
        write_core(core, self.running.pid, mirror, OsThreads(self.raw_registers, {}), left_out)
        return core
