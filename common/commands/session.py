"""What a command gets from its front-end."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from typing import TYPE_CHECKING

from ..render.text import Display

if TYPE_CHECKING:
    from ..program import Program


class Session(ABC):
    prefix = "ghc"  # what the user types before a command's name

    @property
    @abstractmethod
    def program(self) -> Program:
        """The target as it is now. Raises InspectError if there is none, or if it is not Haskell."""

    def open_core(self, core: str) -> Program:
        """Another program, to compare with."""
        from .. import program
        from ..target.core_backend import CoreBackend

        return program.Program(CoreBackend(core))

    @abstractmethod
    def write(self, text: str) -> None: ...

    @abstractmethod
    def wants_colour(self) -> bool:
        """Whether output goes to a terminal, and the front-end's settings allow colour."""

    def terminal_width(self) -> int | None:
        """None unless output goes to a terminal."""
        return None

    @property
    def display(self) -> Display:
        colour = not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb" and self.wants_colour()
        return Display(colour, self.terminal_width(), self.prefix)

    @property
    def element_limit(self) -> int | None:
        """The debugger's own limit on elements printed, if the user has changed it."""
        return None

    @property
    def depth_limit(self) -> int | None:
        """The debugger's own limit on nesting, if the user has changed it."""
        return None
