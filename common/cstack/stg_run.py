"""The C frame that Haskell code runs in: that of StgRun (`rts/StgCRun.c`), which has no unwind data."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ..errors import DamageError
from ..target.calls import callee

if TYPE_CHECKING:
    from ..discovery.runtime import Runtime

# What StgRun stores above the space that it reserves, from the lowest address up to its return address.
_SAVED = {
    "x86_64": ("rbx", "rbp", "r12", "r13", "r14", "r15", "rip"),
    "i386": ("ebx", "esi", "edi", "ebp", "eip"),
}
_MAX_PUSHED_WORDS = 64  # Haskell code pushes padding and arguments for a call to C
_PROLOGUE_BYTES = 32


class Entry(NamedTuple):
    """One entry from C into Haskell."""

    c_sp: int  # while Haskell code is not calling C
    caller: dict[str, int]  # the registers of StgRun's caller


class StgRun:
    """Keeps nothing but facts about code, so it stays right while the process runs."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._machine = machine = runtime.machine
        self._saved = _SAVED.get(machine.cpu, ()) if machine.system != "windows" else ()
        self._reserved = runtime.layout.constants["RESERVED_C_STACK_BYTES"]
        self._call_sites: set[int] = set()

    @property
    def is_known(self) -> bool:
        return bool(self._saved)

    def entry(self, c_sp: int, *, in_call: bool = True) -> Entry | None:
        """The entry that Haskell code with this C stack pointer runs in."""
        if not self._saved:
            return None
        word, memory = self._machine.word_size, self._runtime.memory
        for base in range(c_sp, c_sp + (_MAX_PUSHED_WORDS if in_call else 1) * word, word):
            start, size = base + self._reserved, len(self._saved) * word
            try:
                words = memory.as_words(memory.view(start, size))
            except DamageError:
                return None
            if self._is_call_site(words[-1]):
                return Entry(base, {**dict(zip(self._saved, words)), self._machine.c_sp: start + size})
        return None

    def _is_call_site(self, address: int) -> bool:
        if address not in self._call_sites and self._runtime.images.segment_at(address):
            target = callee(self._runtime.memory, address)
            if target and self._reserves_stack(self._runtime.memory.bytes_at(target, _PROLOGUE_BYTES)):
                self._call_sites.add(address)
        return address in self._call_sites

    def _reserves_stack(self, prologue: bytes) -> bool:
        """StgRun's symbol is hidden, so it is known by its `sub $SIZE, %sp`."""
        sizes = (self._reserved, self._reserved + (len(self._saved) - 1) * self._machine.word_size)
        return any(b"\x81\xec" + size.to_bytes(4, "little") in prologue for size in sizes)
