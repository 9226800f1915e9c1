"""The Python API, as docs/python-api.md describes it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from .stop import Stop

if TYPE_CHECKING:
    from .closure_decode import Closure


class Program(Stop):
    """One stop of one Haskell program. Make a new one after the process has run."""

    def address(self, expression: str) -> int:
        """A number, a Haskell name such as `Main.table`, a symbol, a register or a debugger expression."""
        from .values.addresses import resolve_address

        return resolve_address(self, expression)

    def closure(self, address: int | str) -> Closure:
        """The value at an address, through any indirections."""
        return self.closures.value_at(self.address(address) if isinstance(address, str) else address)

    def show(self, address: int | str) -> str:
        """The value at an address, in Haskell syntax."""
        from .values import show
        from .values.route import follow

        pointer = self.address(address) if isinstance(address, str) else address
        return show(self, follow(self, pointer).closure.address)
