"""What a command gets from a debugger, beyond what the shell offers."""

from __future__ import annotations

from abc import abstractmethod
from typing import TYPE_CHECKING

from ..session import Session

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from ...debugger.catching import Catch
    from ...exceptions.sites import ThrowSites
    from ...stop import Stop

    StopTest = Callable[[Stop], bool]  # whose first OS thread is at a breakpoint, while others may run


class DebuggerSession(Session):
    @abstractmethod
    def set_breakpoint(self, address: int) -> int:
        """The number of a new breakpoint, which follows the code if its file is loaded elsewhere."""

    @abstractmethod
    def set_catchpoint(self, catch: Catch, sites: ThrowSites | None) -> int:
        """The number of one new breakpoint. With no sites, it waits for the runtime's library."""

    @abstractmethod
    def load_core(self, core: str, executable: str) -> None:
        """Make a core the debugger's target."""

    @property
    @abstractmethod
    def can_run(self) -> bool:
        """Whether there is a live process."""

    @abstractmethod
    def run_until(self, addresses: Iterable[int], test: StopTest) -> str | None:
        """Run all threads until one passes the test at one of the addresses, and select it.

        If the program stops for another reason or exits, the result is what the debugger says of that.
        """

    @abstractmethod
    def float_register(self, name: str) -> bytes:
        """The low eight bytes of a vector register of the selected OS thread."""

    @property
    def selected_frame(self) -> tuple[int | None, int | None]:
        """The id of the Haskell thread and the address of its frame, if the user has gone up to one."""
        return None, None

    @abstractmethod
    def source_path(self, file: str) -> str | None:
        """Where a file that provenance names is to be found."""
