"""Questions about machine code. A CPU answers those that it can; the defaults mean "not known".

Instructions are decoded by capstone, which is loaded on first use. What every stack needs is matched as
bytes instead. So is what lies before an address, since x86 cannot be decoded backwards.
"""

from __future__ import annotations

import re
from enum import Enum, auto
from typing import TYPE_CHECKING, ClassVar, NamedTuple

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from ..backend import Fault
    from ..memory import Memory

CALL_BYTES = 8
SI_KERNEL = 128  # the si_code of a fault that comes with no address, such as a general protection fault
_LONGEST_INSTRUCTION = 16
_MAX_DECODED_BYTES = 1 << 16


class AccessKind(Enum):
    READ = auto()
    WRITE = auto()
    EITHER = auto()
    JUMP = auto()
    RETURN = auto()


class Access(NamedTuple):
    """An instruction's use of an address."""

    use: AccessKind
    address: int
    pointer: int  # the address, before the instruction added an offset or an index to it
    register: str | None = None
    through: int | None = None  # for a jump through memory: the pointer that the target was read through


class Refused(Enum):
    """Why a CPU may refuse an instruction."""

    TRAP = auto()
    EXTENSION = auto()


class StgRunFrame(NamedTuple):
    c_sp: int  # of the Haskell code
    saved: dict[str, int]  # where each register of the caller is


class Code:
    CALL: ClassVar[bytes]  # a pattern for the bytes just before a return address
    JUMP: ClassVar[bytes]  # one that every unconditional jump matches
    TRAPPED: ClassVar[bytes]  # one for the bytes from four before the pc, after a breakpoint instruction
    SYSTEM_CALL: ClassVar[bytes] = b""  # on Linux
    FAULT_ADDRESS_MASK = -1  # of the bits that the kernel reports

    def __init__(self, memory: Memory) -> None:
        self._memory = memory
        self._machine = memory.machine

    def listing(self, extent: range) -> list[tuple[int, int, str, str]]:
        """Address, size, mnemonic and operands, up to what cannot be decoded."""
        from .disassembler import disassemble

        return disassemble(self._machine.cpu, self._bytes(extent), extent.start)

    def _instruction(self, address: int) -> tuple[str, str]:
        """Its mnemonic without prefixes, and its operands. What cannot be read or decoded is a `nop`."""
        listing = self.listing(range(address, address + _LONGEST_INSTRUCTION))
        return (listing[0][2].rpartition(" ")[2], listing[0][3]) if listing else ("nop", "")

    def _bytes(self, extent: range) -> bytes:
        pieces = self._memory.pieces(extent.start, min(extent.stop, extent.start + _MAX_DECODED_BYTES))
        start, data = next(pieces, (0, b""))
        return bytes(data) if start == extent.start else b""

    def _access(self, use: AccessKind, registers: dict[str, int], base: str | None, offset: int) -> Access:
        address = (offset + (registers[base] if base else 0)) % (1 << 8 * self._machine.word_size)
        return Access(use, address, registers[base] if base else address, base)

    # Calls and jumps

    def follows_call(self, address: int) -> bool:
        code = self._memory.bytes_at(address - CALL_BYTES, CALL_BYTES)
        return re.search(rb"(?:%b)\Z" % self.CALL, code, re.DOTALL) is not None

    def call_before(self, return_address: int) -> tuple[int | None, int | None]:
        """Its direct target, and the slot of the global offset table that it goes through."""
        raise NotImplementedError

    def callee(self, return_address: int) -> int | None:
        """Where the call went, if the code alone says so."""
        target, slot = self.call_before(return_address)
        return self._memory.word_at(slot) if slot else target

    def may_jump(self, extent: range) -> bool:
        """False only if running the code from its start can reach its end."""
        return re.search(self.JUMP, self._memory.bytes_at(extent.start, len(extent)), re.DOTALL) is not None

    def jump_at(self, address: int) -> int | None:
        """The target of the direct, unconditional jump at an address."""
        return None

    def jumps(self, function: range) -> Iterator[int | None]:
        """The targets of its jumps, with None for each that is not known."""
        yield None

    # Faults, signals and system calls

    def accesses(self, pc: int, registers: dict[str, int]) -> list[Access]:
        """What the instruction reads, writes or jumps to. KeyError if it uses a register that is missing."""
        raise NotImplementedError

    def is_address(self, word: int) -> bool:
        """Whether it lies in the CPU's address space."""
        return True

    def refused(self, pc: int) -> Refused | None:
        return None

    def has_trapped(self, pc: int) -> bool:
        """Whether a breakpoint instruction stopped a thread that is at this address."""
        return re.match(self.TRAPPED, self._memory.bytes_at(pc - 4, 8), re.DOTALL) is not None

    def in_system_call(self, pc: int) -> bool | None:
        size = len(self.SYSTEM_CALL) if self._machine.system == "linux" else 0
        # The kernel may have moved the pc back, to make the call again.
        code = self._memory.bytes_at(pc - size, 2 * size)
        return self.SYSTEM_CALL in (code[:size], code[size:]) if code else None

    def is_sigreturn(self, address: int) -> bool:
        """Whether a signal handler would return to this code."""
        return False

    def interrupted(self, slot: int, thread: int) -> tuple[dict[str, int], Fault | None]:
        """The registers that the kernel saved above a handler's return address, and the fault if any."""
        return {}, None

    # C functions

    def addresses_loaded(self, extent: range, first_argument: bool = False) -> Iterator[int]:
        """Constants that may be addresses, in order. The code may start inside an instruction."""
        yield from ()

    def uses_thread_locals(self, function: range) -> bool:
        return False

    def calls(self, function: range) -> Iterator[int]:
        """The return address of each of its calls."""
        yield from ()

    def may_save_sp(self, function: int) -> bool:
        """False if it surely does not start by saving the register that Haskell code uses for Sp."""
        return True

    def pushed_registers(self, function: int) -> Sequence[str] | None:
        """Those that it saves below its return address, in order. None unless its prologue is plain."""
        return None

    def variadic_arguments(self, frame: range) -> Sequence[int]:
        """Those after the first, of a function that has called va_start in this frame."""
        return ()

    # Haskell code

    def is_stg_run(self, function: int | None, reserved: int) -> bool | None:
        """StgRun's symbol is hidden, so it is known by the C stack that it reserves for Haskell code."""
        return None

    def stg_run_frame(self, function: int, reserved: int, slot: int) -> StgRunFrame | None:
        """Its frame, given where its return address is."""
        return None

    def past_checks(self, entry: int) -> int:
        """After a function's checks of Sp and Hp, which leave its arguments alone."""
        return entry

    def sp_moved(self, entry: int, pc: int) -> int | None:
        """By how many bytes Sp has changed on the way from a function's entry to one of its instructions."""
        return None

    def slow_entry_loads(self, entry: int) -> dict[int, bool]:
        """For each word of the stack that it loads into a register, whether that is a floating-point one."""
        return {}

    def spills(self, extent: range) -> set[int] | None:
        """The offsets from the C stack pointer that the code stores registers at."""
        return None

    def enters_closure(self, pc: int) -> bool:
        """Whether the code loads a closure's header and jumps there."""
        return False
