"""What a command gets from a debugger, beyond what the shell offers."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING

from ..session import Session

if TYPE_CHECKING:
    from ...program import Program


class DebuggerSession(Session):
    @abstractmethod
    def set_breakpoint(self, address: int) -> int:
        """The number of a new breakpoint, which follows the code if its file is loaded elsewhere."""

    @abstractmethod
    def load_core(self, core: str, executable: str) -> None:
        """Make a core the debugger's target."""

    def open_core(self, core: str, executable: str | None = None) -> Program:
        from ghc_inspect import open_core

        return open_core(core, executable)
