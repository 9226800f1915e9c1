"""What the core needs from a debugger or a core file. A backend describes one stop of one process."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, NamedTuple

from ..errors import InspectError

if TYPE_CHECKING:
    from collections.abc import Callable

    from .image import Image
    from .machine import Machine
    from .observations import Observations

Bytes = bytes | memoryview

NOT_STARTED = "the program has not started, or has exited; run it until it stops, or load a core"


class Mapping(NamedTuple):
    start: int
    end: int
    permissions: str  # some of "rwx"
    path: str = ""  # as the process named it; empty for anonymous memory
    offset: int = 0


class Fault(NamedTuple):
    """The signal that stopped the process."""

    thread: int
    signal: str  # "SIGSEGV"
    code: int | None = None  # si_code
    address: int | None = None  # si_addr, where the signal has one


class SourceLine(NamedTuple):
    file: str
    line: int


class NativeFrame(NamedTuple):
    """A frame as the debugger unwound it."""

    pc: int
    c_sp: int
    stg_sp: int | None  # the value of the register that Haskell code uses for Sp
    name: str | None
    source: SourceLine | None
    is_caller: bool  # pc is a return address; false for the innermost frame and one that a signal interrupted


class Backend(ABC):
    machine: Machine
    has_expressions = False  # whether `evaluate` works
    has_process = True  # false where a debugger has only the file, whose static data can still be read

    @abstractmethod
    def read(self, address: int, size: int) -> Bytes:
        """Exactly `size` bytes, or `UnreadableError`."""

    @abstractmethod
    def mappings(self) -> list[Mapping]:
        """In address order; empty where the target cannot list them."""

    @abstractmethod
    def images(self) -> list[Image]:
        """The executable, then the shared libraries."""

    @abstractmethod
    def os_threads(self) -> list[int]:
        """Kernel thread ids, the selected or faulting thread first."""

    @abstractmethod
    def registers(self, thread: int) -> dict[str, int]:
        """The general registers of the thread's innermost frame, by the names in `Machine`."""

    @abstractmethod
    def fault(self) -> Fault | None: ...

    def native_frames(
        self, thread: int, limit: int, is_last: Callable[[int], bool]
    ) -> list[NativeFrame] | None:
        """From the innermost frame to the first whose pc satisfies `is_last`. None without an unwinder."""
        return None

    def source_line(self, address: int) -> SourceLine | None:
        """The line that DWARF gives for a code address."""
        return None

    def evaluate(self, expression: str) -> int | None:
        """The value of an expression in the debugger's language. None without a debugger."""
        return None

    def written_bytes(self, mapping: Mapping) -> int | None:
        """How much memory a mapping takes, where the system says."""
        return None

    def observations(self) -> Observations | None:
        """What the kernel knows of a live process, or what a core has kept of that."""
        return None

    def c_stack_caveats(self) -> list[str]:
        """What is missing that matters only to the frames of C code, and of running threads."""
        return []

    def caveats(self) -> list[str]:
        """What is missing from the target, such as the end of a core or a library."""
        return []

    def poll_interrupt(self) -> None:  # noqa: B027
        """Raise KeyboardInterrupt on Ctrl-C, for hosts that do not deliver it by themselves."""


class UndecodableError(InspectError):
    """A process whose Haskell runtime, if it has one, cannot be read. Its backend still can."""

    def __init__(self, message: str, backend: Backend) -> None:
        super().__init__(message)
        self.backend = backend
