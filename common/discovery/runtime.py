"""The GHC runtime of a stopped process: its layout and the global structures that everything hangs from.

Each is looked for by symbol, then by structure. `found_by` records which it took.
"""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from ..binary.identity import identify
from ..errors import InspectError
from ..layouts import format_version, load_layout
from ..target.backend import NOT_STARTED
from ..target.image import Images
from ..target.memory import Memory
from . import static_data, structures
from .releases import Candidate, candidates, failed_check

if TYPE_CHECKING:
    from ..target.backend import Backend

_BY_SYMBOL, _BY_STRUCTURE = "symbol", "structure"
_BY_EXPORT = "the runtime linker's table"
_NOT_INITIALISED = "the Haskell runtime has not started yet"
_DEPENDS_ON_LAYOUT = (
    "_generations_variable",
    "generations",
    "capabilities",
    "static_data",
    "tables_next_to_code",
)


class Runtime:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.machine = backend.machine
        self.word_size = backend.machine.word_size
        self.memory = Memory(backend)
        self.images = Images(list(backend.images()))
        self.image, self.version, self.way, evidence = identify(self.images, backend)
        self.found_by = {"version and way": evidence}  # what `ghc runtime` reports
        self._variables: dict[str, int | None] = {}
        self._choose_layout()

    def _choose_layout(self) -> None:
        first, *others = choices = candidates(self.version, self.machine.abi)
        known = first.version == self.version
        failures = []
        checkable = self.backend.has_process and (others or not known)
        for candidate in choices if checkable else ():
            self._adopt(candidate)
            if (failure := failed_check(self)) is None:
                return
            failures.append(failure)
        # A known release keeps its own layout, and whatever is damaged is reported where it is read.
        self._adopt(first)
        if failures and not known:
            doubt = "it has not started yet" if failures[0] == "generations" else "they are damaged"
            raise InspectError(
                f"GHC {format_version(self.version)} is not a release that ghc-inspect knows, and its "
                f"{failures[0]} are not laid out as in {format_version(first.version)} (or {doubt}); "
                "upgrade ghc-inspect, or add the release as docs/layouts.md describes"
            )

    def _adopt(self, candidate: Candidate) -> None:
        try:
            self.layout = load_layout(candidate.version, candidate.abi, self.way)
        except LookupError as error:
            raise InspectError(f"{error.args[0]}; docs/layouts.md says how to add one") from error
        self.layout_version, self.abi = candidate
        for name in _DEPENDS_ON_LAYOUT:
            vars(self).pop(name, None)

    @property
    def caveat(self) -> str | None:
        """What every answer should say about a release that has no layout of its own."""
        if self.layout_version == self.version:
            return None
        checked = "passed the structural checks" if self.backend.has_process else "needs a process to check"
        return (
            f"GHC {format_version(self.version)} is not a release that ghc-inspect knows; it is read as "
            f"{format_version(self.layout_version)}, whose layout {checked}"
        )

    def field(self, address: int, name: str) -> int:
        """A field, such as "StgTSO.id", of the structure at an address."""
        offset, size = self.layout.fields[name]
        if size == self.word_size:
            return self.memory.word(address + offset)
        return self.memory.integer(address + offset, size)

    def is_code(self, address: int) -> bool:
        region = self.images.segment_at(address) or self.memory.mapping_at(address)
        return region is not None and "x" in region.permissions

    def variable(self, name: str) -> int | None:
        """The address of one of the runtime's globals. Without a symbol, a null pointer cannot be found."""
        if name not in self._variables:
            address, how = self._symbol(name), _BY_SYMBOL
            if address is None and name in self.exports:
                address, how = self.exports[name], _BY_EXPORT
            if address is None:
                address, how = self._by_structure(name), _BY_STRUCTURE
            if address is not None:
                self.found_by[name] = how
            self._variables[name] = address
        return self._variables[name]

    def _symbol(self, name: str) -> int | None:
        symbol = self.image.symbol_named(name)
        copy = symbol and self.image is not self.images.all[0] and self.images.all[0].symbol_named(name)
        # An executable that refers to a shared runtime's variable holds the live copy, and the library's
        # own stays blank. Otherwise this is a C host's variable of the same name.
        if symbol and copy and not any(self.memory.read(symbol.address, symbol.size)):
            return copy.address if copy.size == symbol.size else symbol.address
        return symbol.address if symbol else None

    @property
    def has_symbols(self) -> bool:
        return self.image.symbol_named("stg_upd_frame_info") is not None

    @cached_property
    def exports(self) -> dict[str, int]:
        """The addresses that a stripped runtime's own linker knows by name."""
        from ..binary.exports import exported_addresses

        try:
            return (
                {} if self.has_symbols else self.image.remembered("exports", lambda: exported_addresses(self))
            )
        except InspectError:
            return {}

    def _by_structure(self, name: str) -> int | None:
        from .variables import FINDERS

        try:
            return FINDERS[name](self) if name in FINDERS else None
        except InspectError:
            return None

    @cached_property
    def static_data(self) -> static_data.StaticData:
        """The runtime's zero-initialised globals, among others."""
        ranges = static_data.around(static_data.zero_filled(self.image), self._generations_variable)
        return static_data.StaticData(self.memory, ranges)

    @cached_property
    def _generations_variable(self) -> int:
        self._require_process()
        named = self._symbol("generations")
        if named and structures.generations_at(self, self.memory.word(named)):
            self.found_by["generations"] = _BY_SYMBOL
            return named
        for slot, first in static_data.every_pointer(self.memory, self.image):
            found = structures.generations_at(self, first)
            if found and structures.holds(structures.has_thread_lists, self, found[-1]):
                self.found_by["generations"] = _BY_STRUCTURE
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
            f"the runtime's {what} do not have the layout of GHC {format_version(self.layout_version)} "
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
        main = not self.way.threaded and self._symbol("MainCapability")
        if main and self.field(main, "Capability.r.rNursery"):
            self.found_by["capabilities"] = _BY_SYMBOL
            return [main]
        named = self._symbol("capabilities")
        found, how = self._longest_table([named] if named else []), _BY_SYMBOL
        if not found:
            found, how = self._longest_table(list(self.static_data.pointers)), _BY_STRUCTURE
        if not found:
            raise self._mismatch("capabilities")
        self.found_by["capabilities"] = how
        return found

    def _longest_table(self, slots: list[int]) -> list[int]:
        """Some releases have an array, others a pointer to one. Other globals point to the first alone."""
        tables = (table for slot in slots for table in (slot, self.memory.word(slot)))
        found = filter(None, (structures.capabilities_at(self, table) for table in dict.fromkeys(tables)))
        return max(found, key=len, default=[]) if self.way.threaded else next(found, [])

    @cached_property
    def tables_next_to_code(self) -> bool:
        try:
            return structures.tables_are_next_to_code(self, self.capabilities[0])
        except InspectError:
            return self.machine.cpu != "s390x"  # GHC's default, for a runtime that has not started
