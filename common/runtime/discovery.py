"""The GHC runtime of a stopped process: its layout and the global structures that everything hangs from."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from ..errors import DamageError, InspectError
from ..layouts import Layout, format_version, load_layout
from ..target.image import Images
from ..target.memory import Memory
from .identity import identify

if TYPE_CHECKING:
    from ..target.backend import Backend

_MAX_GENERATIONS = 256
_MAX_CAPABILITIES = 4096


class Runtime:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.machine = backend.machine
        self.word_size = backend.machine.word_size
        self.memory = Memory(backend)
        self.images = Images(list(backend.images()))
        self.image, self.version, self.way, evidence = identify(self.images)
        self.found_by = {"version and way": evidence}  # what `ghc runtime` reports
        self.layout = self._load_layout()
        self.tables_next_to_code = self.machine.cpu != "s390x"

    def _load_layout(self) -> Layout:
        try:
            return load_layout(self.version, self.machine.abi, self.way)
        except LookupError as error:
            raise InspectError(f"{error.args[0]}; docs/layouts.md says how to add one") from error

    def field(self, address: int, name: str) -> int:
        """A field, such as "StgTSO.id", of the structure at an address."""
        offset, size = self.layout.fields[name]
        if size == self.word_size:
            return self.memory.word(address + offset)
        return self.memory.integer(address + offset, size)

    def variable(self, name: str) -> int | None:
        """The address of one of the runtime's globals, if it can be found."""
        # An executable that refers to a shared runtime's variable holds the live copy.
        symbol = self.images.all[0].symbol_named(name) or self.image.symbol_named(name)
        if symbol:
            self.found_by[name] = "symbol"
        return symbol.address if symbol else None

    def required_variable(self, name: str) -> int:
        address = self.variable(name)
        if address is None:
            raise InspectError(
                f"cannot find the runtime's {name}; use the executable as it was before `strip`"
            )
        return address

    def is_code(self, address: int) -> bool:
        region = self.images.segment_at(address) or self.memory.mapping_at(address)
        return "x" in region.permissions if region else not self.memory.mappings

    def _mismatch(self, what: str) -> InspectError:
        return InspectError(
            f"the runtime's {what} do not have the layout of GHC {format_version(self.version)} "
            f"({self.way.name}): they are damaged, or the runtime was modified"
        )

    @cached_property
    def generations(self) -> list[int]:
        """Youngest first."""
        first = self.memory.word(self.required_variable("generations"))
        if not first:
            raise InspectError("the Haskell runtime has not started yet; continue past hs_init and try again")
        stride = self.layout.sizes["generation"]
        for number in range(_MAX_GENERATIONS):
            generation = first + number * stride
            promotes_to = self.field(generation, "generation.to")
            if self.field(generation, "generation.no") != number:
                break
            if promotes_to == generation:
                return [first + index * stride for index in range(number + 1)]
            if promotes_to != generation + stride:
                break
        raise self._mismatch("generations")

    @cached_property
    def capabilities(self) -> list[int]:
        main = self.required_variable("MainCapability")
        if not self.way.threaded:
            return [main]
        count = self.memory.integer(self.required_variable("n_capabilities"), 4)
        if count <= 1 and self.field(main, "Capability.r.rNursery"):
            return [main]
        known = self.variable("capabilities")
        for slot in [known] if known else self._data_words() if count <= _MAX_CAPABILITIES else []:
            # Some releases have an array here, and others a pointer to one.
            for table in (slot, self.memory.word(slot)):
                if found := self._capabilities_at(table, min(count, _MAX_CAPABILITIES)):
                    return found
        raise self._mismatch("capabilities")

    def _data_words(self) -> list[int]:
        writable = [segment for segment in self.image.segments if "w" in segment.permissions]
        return [at for start, end, _ in writable for at in range(start + -start % 8, end - 8, self.word_size)]

    def _capabilities_at(self, table: int, count: int) -> list[int] | None:
        try:
            found = list(self.memory.words(table, count))
            numbered = all(self.field(capability, "Capability.no") == n for n, capability in enumerate(found))
            return found if numbered and self.field(found[0], "Capability.r.rNursery") else None
        except DamageError:
            return None
