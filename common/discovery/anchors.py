"""The two structures that everything in the runtime hangs from: its generations and its capabilities."""

from __future__ import annotations

from functools import cached_property

from .. import log
from ..errors import InspectError
from ..layouts import format_version
from ..target.backend import NOT_STARTED
from . import static_data, structures
from .reader import Reader

BY_SYMBOL, BY_STRUCTURE = "symbol", "structure"
_NOT_INITIALISED = "the Haskell runtime has not started yet"


class Anchors(Reader):
    """Each is looked for where an earlier stop found it, then by symbol, then by structure."""

    def record(self, name: str, how: str) -> None:
        if self.build.found_by.get(name) != how:
            self.build.found_by[name] = how
            log.found(name, "by %s", how)

    def variable(self, name: str) -> int | None:
        """The address of one of the runtime's globals."""
        return self.symbol(name)

    def symbol(self, name: str) -> int | None:
        if name not in self.build.symbols:
            self.build.symbols[name] = self._look_up(name)
        return self.build.symbols[name]

    def _look_up(self, name: str) -> int | None:
        symbol = self.image.symbol_named(name)
        copy = symbol and self.image is not self.images.all[0] and self.images.all[0].symbol_named(name)
        # An executable that refers to a shared runtime's variable holds the live copy, and the library's
        # own stays blank. Otherwise this is a C host's variable of the same name.
        if symbol and copy and not any(self.memory.read(symbol.address, symbol.size)):
            return copy.address if copy.size == symbol.size else symbol.address
        return symbol.address if symbol else None

    @cached_property
    def static_data(self) -> static_data.GlobalWords:
        """The runtime's zero-initialised globals, among others."""
        ranges = static_data.around(static_data.zero_filled(self.image), self._generations_variable)
        return static_data.GlobalWords(self.memory, ranges)

    @cached_property
    def _generations_variable(self) -> int:
        self._require_process()
        named = self.symbol("generations")
        known = self.build.variables.get("generations")
        if known and structures.generations_at(self, self.memory.word(known)):
            return known
        if named and structures.generations_at(self, self.memory.word(named)):
            self.record("generations", BY_SYMBOL)
            return named
        for slot, first in static_data.every_pointer(self.memory, self.image):
            found = structures.generations_at(self, first)
            if found and structures.holds(structures.has_thread_lists, self, found[-1]):
                self.record("generations", BY_STRUCTURE)
                self.build.variables["generations"] = slot
                return slot
        if named and not self.memory.word(named):
            raise InspectError(f"{_NOT_INITIALISED}; continue past hs_init and try again")
        if named:
            raise self._mismatch("generations")
        raise InspectError(
            f"found no Haskell heap: {_NOT_INITIALISED}, has shut down, or is damaged or not in this dump"
        )

    def _require_process(self) -> None:
        if not self.backend.has_process:
            raise InspectError(NOT_STARTED)

    def _mismatch(self, what: str) -> InspectError:
        return InspectError(
            f"the runtime's {what} do not have the layout of GHC {format_version(self.build.layout_version)} "
            f"({self.way.name}): they are damaged, or the runtime was modified"
        )

    @cached_property
    def generations(self) -> list[int]:
        """Youngest first."""
        return structures.generations_at(self, self.memory.word(self._generations_variable))

    @cached_property
    def capabilities(self) -> list[int]:
        """By number. A runtime that starts with several allocates them all, and MainCapability is unused."""
        self._require_process()
        main = not self.way.threaded and self.symbol("MainCapability")
        if main and self.field(main, "Capability.r.rNursery"):
            self.record("capabilities", BY_SYMBOL)
            return [main]
        if found := self._longest_table(self.build.capability_slots):
            return found
        named = self.symbol("capabilities")
        found, how = self._longest_table([named] if named else []), BY_SYMBOL
        if not found:
            found, how = self._longest_table(list(self.static_data.pointers)), BY_STRUCTURE
        if not found:
            raise self._mismatch("capabilities")
        self.record("capabilities", how)
        return found

    def _longest_table(self, slots: list[int]) -> list[int]:
        """Some releases have an array, others a pointer to one. Other globals point to the first alone."""
        tables = dict.fromkeys(table for slot in slots for table in (slot, self.memory.word(slot)))
        found = {table: each for table in tables if (each := structures.capabilities_at(self, table))}
        if not found:
            return []
        self.build.capability_slots = [
            slot for slot in slots if slot in found or self.memory.word(slot) in found
        ]
        self.build.capabilities = max(found.values(), key=len)
        return self.build.capabilities
