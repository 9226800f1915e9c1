"""What the instruction before a return address says about its call."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .memory import Memory

_CALL_BYTES = 8
_PLT_STUB_BYTES = 16
# On x86-64: a jump through the global offset table, and a call through it.
_PLT_STUB = re.compile(rb"(?:\xf3\x0f\x1e\xfa)?\xf2?\xff\x25(....)", re.DOTALL)
_GOT_CALL = b"\xff\x15"


def displacement(operand: bytes) -> int:
    return int.from_bytes(operand, "little", signed=True)


def follows_call(memory: Memory, address: int) -> bool:
    return memory.machine.ends_in_call(memory.bytes_at(address - _CALL_BYTES, _CALL_BYTES))


def plt_slot(memory: Memory, address: int) -> int | None:
    """The slot of the global offset table that the code at an address jumps through, if it is such a stub."""
    stub = memory.machine.cpu == "x86_64" and _PLT_STUB.match(memory.bytes_at(address, _PLT_STUB_BYTES))
    return address + stub.end() + displacement(stub[1]) if stub else None


def call_before(memory: Memory, return_address: int) -> tuple[int | None, int | None]:
    """Its direct target, and the slot of the global offset table that it goes through."""
    code = memory.bytes_at(return_address - _CALL_BYTES, _CALL_BYTES)
    if memory.machine.cpu == "x86_64" and code[-6:-4] == _GOT_CALL:
        return None, return_address + displacement(code[-4:])
    target = memory.machine.call_target(code, return_address)
    return target, plt_slot(memory, target) if target else None


def callee(memory: Memory, return_address: int) -> int | None:
    """Where the call went, if the code alone says so."""
    target, slot = call_before(memory, return_address)
    return memory.word_at(slot) if slot else target
