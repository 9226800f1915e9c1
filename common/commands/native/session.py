"""What a command gets from a debugger, beyond what the shell offers."""

from __future__ import annotations

from abc import abstractmethod

from ..session import Session


class DebuggerSession(Session):
    @abstractmethod
    def set_breakpoint(self, address: int) -> int:
        """The number of a new breakpoint, which follows the code if its file is loaded elsewhere."""

    @abstractmethod
    def load_core(self, core: str, executable: str) -> None:
        """Make a core the debugger's target."""
