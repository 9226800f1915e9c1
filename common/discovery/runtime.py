"""The GHC runtime at one stop: its memory, its layout and its globals."""

from __future__ import annotations

from functools import cached_property

from .. import log
from ..errors import InspectError
from .anchors import BY_STRUCTURE, BY_SYMBOL, Anchors

_BY_EXPORT = "the runtime linker's table"


class Runtime(Anchors):
    @cached_property
    def _variables(self) -> dict[str, int | None]:
        return {}

    def variable(self, name: str) -> int | None:
        """The address of one of the runtime's globals. Without a symbol, a null pointer cannot be found."""
        if name not in self._variables:
            address, how = self.symbol(name), BY_SYMBOL
            if address is None and name in self.exports:
                address, how = self.exports[name], _BY_EXPORT
            if address is None:
                address, how = self.build.variables.get(name) or self._by_structure(name), BY_STRUCTURE
            if address is None:
                log.skipped(name, "it has no symbol, and is null or was not recognised")
            else:
                self.record(name, how)
            self._variables[name] = address
        return self._variables[name]

    @property
    def has_symbols(self) -> bool:
        return self.symbol("stg_upd_frame_info") is not None

    @cached_property
    def exports(self) -> dict[str, int]:
        """The addresses that a stripped runtime's own linker knows by name."""
        if not self.has_symbols:
            from .exports import exported_addresses

            with log.skipping("the runtime linker's table", InspectError):
                return self.image.remembered("exports", lambda: exported_addresses(self))
        return {}

    def _by_structure(self, name: str) -> int | None:
        from .variables import FINDERS, UNMISTAKABLE

        with log.skipping(f"the search for {name}", InspectError):
            address = FINDERS[name](self) if name in FINDERS else None
            if address and name in UNMISTAKABLE:
                self.build.variables[name] = address
            return address
        return None
