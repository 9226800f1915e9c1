"""A program as a process has loaded it: all that stays the same from one stop to the next."""

from __future__ import annotations

from typing import TYPE_CHECKING

from . import log
from .binary.info_tables import InfoTables
from .binary.names import Names
from .binary.small_values import PrefilledMemory, small_value_tables
from .discovery.runtime import Runtime
from .errors import InspectError
from .ipe import IpeIndex
from .rts.linker import linker_state, loaded_objects
from .rts.releases import find_runtime
from .sharing import Sharing
from .stacks.chunks import KnownFrames
from .target.backend import UndecodableError

if TYPE_CHECKING:
    from .target.backend import Backend


class Binary(Sharing):
    """The release, images, info tables, provenance and names of one process, each read once, on demand.

    The process need not be paused. Code is read through `backend` for as long as this lives.
    """

    def __init__(self, backend: Backend) -> None:
        super().__init__()
        self._files = list(backend.images())
        try:
            self.reader = reader = find_runtime(backend)
        except InspectError as error:
            raise UndecodableError(str(error), backend) from error
        self.has_started = False
        with log.skipping("the runtime's globals", InspectError):
            self.has_started = bool(reader.capabilities and reader.generations)
        with log.skipping("the heap's address space", InspectError):
            if reservation := reader.variable("mblock_address_space"):
                reader.build.heap = range(*reader.memory.words(reservation, 2))
        is_blank = not self.has_started and reader.version >= (9, 13, 0)
        self._small_values = small_value_tables(reader) if is_blank else {}
        self.images = reader.images
        self.images.add(loaded_objects(reader))
        self._linker_state = linker_state(reader)
        self.tables = InfoTables(reader)
        self.ipe = IpeIndex(reader)
        self.names = Names(reader, self.tables, self.ipe)
        self.known_frames = KnownFrames()

    def runtime_at(self, backend: Backend) -> Runtime:
        """The runtime at a new stop."""
        self.reader.memory.forget()  # GHCi makes info tables as it runs.
        runtime = Runtime(backend, self.reader.build)
        if self._small_values:
            runtime.memory = PrefilledMemory(backend, self._small_values)
        return runtime

    def is_current(self, backend: Backend) -> bool:
        """False once code has been loaded or unloaded, and for one made before the runtime had started."""
        return (
            self.has_started
            and backend.images() == self._files
            and linker_state(Runtime(backend, self.reader.build)) == self._linker_state
        )


def current_binary(backend: Backend, known: Binary | None) -> Binary:
    """`known` if it still describes the process, else a new one."""
    return known if known and known.is_current(backend) else Binary(backend)
