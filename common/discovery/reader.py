"""Memory, read as one build of GHC's runtime lays it out."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..errors import InspectError
from ..layouts import Version, format_version, load_layout
from ..target.memory import Memory

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..binary.identity import Identity
    from ..target.backend import Backend
    from ..target.image import Images

_FIRST_MAPPABLE = 4096


class Build:
    """What is known of a loaded runtime for as long as its process lives. Any stop may add to it."""

    def __init__(self, images: Images, identity: Identity, layout_version: Version, abi: str) -> None:
        self.images = images
        self.identity = identity
        self.layout_version = layout_version
        self.abi = abi
        try:
            self.layout = load_layout(layout_version, abi, identity.way)
        except LookupError as error:
            raise InspectError(f"{error.args[0]}; docs/layouts.md says how to add one") from error
        self.tables_next_to_code = not abi.startswith("s390x")  # GHC's default, until a capability says
        self.heap = range(0)  # the address space that is reserved for it, where known
        self.found_by = {"version and way": identity.evidence}  # what `ghc runtime` reports
        self.symbols: dict[str, int | None] = {}
        self.variables: dict[str, int] = {}  # globals that have no symbol
        self.capability_slots: list[int] = []  # globals that have led to the first capability
        self.nonmoving_lists: list[int] = []  # globals that may head a list of threads
        self.capabilities: list[int] = []  # They never move, but `setNumCapabilities` adds more.


class Reader:
    def __init__(self, backend: Backend, build: Build) -> None:
        self.backend = backend
        self.build = build
        self.machine = backend.machine
        self.word_size = backend.machine.word_size
        self.memory = Memory(backend)
        self.images = build.images
        self.image, self.version, self.way, _ = build.identity
        self.layout = build.layout

    @property
    def tables_next_to_code(self) -> bool:
        return self.build.tables_next_to_code

    @property
    def caveat(self) -> str | None:
        """What every answer should say about a release that has no layout of its own."""
        if self.build.layout_version == self.version:
            return None
        checked = "passed the structural checks" if self.backend.has_process else "needs a process to check"
        return (
            f"GHC {format_version(self.version)} is not a release that ghc-inspect knows; it is read as "
            f"{format_version(self.build.layout_version)}, whose layout {checked}"
        )

    def field(self, address: int, name: str) -> int:
        """A field, such as "StgTSO.id", of the structure at an address."""
        offset, size = self.layout.fields[name]
        if size == self.word_size:
            return self.memory.word(address + offset)
        return self.memory.integer(address + offset, size)

    def linked(self, address: int, link: str, limit: int = 1_000_000) -> Iterator[int]:
        """The members of a C list, whose field `link` leads on. A cycle ends it, as a null pointer does."""
        seen: set[int] = set()
        while address and address not in seen and len(seen) < limit:
            seen.add(address)
            yield address
            address = self.field(address, link)

    def is_code(self, address: int) -> bool:
        if segment := self.images.segment_at(address):
            return "x" in segment.permissions
        # Listing a live process's mappings is slow, and most words are small or point into the heap.
        if address < _FIRST_MAPPABLE or address in self.build.heap:
            return False
        mapping = self.memory.mapping_at(address)
        return mapping is not None and "x" in mapping.permissions
