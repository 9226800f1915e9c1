"""Calls through pointers that are null, wild or freed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...rts.stable_pointers import stable_entry_at
from ...target.cpu.code import AccessKind
from ..places import NULL_REACH
from ..pointers import data_as_pointer, truncation
from ..verdict import CrashKind, Verdict

if TYPE_CHECKING:
    from ...cstack.c_stack import CStack
    from ...cstack.process import Process
    from ...stop import Stop
    from ..crash import Crash
    from ..crash_site import CrashWords, Signatures
    from ..scene import Callers

_ADJUSTOR_PAGE_MAGIC = 0xDDEEFFAABBCC0011  # rts/adjustor/AdjustorPool.c
_POOLED_SINCE = (9, 4, 0)
_PAGE = 4096
_FREE_LATER = "Call freeHaskellFunPtr only once C can no longer call it."


def freed_stable_pointer(
    stop: Stop, r1: int, callers: Callers, say: CrashWords, signs: Signatures
) -> Verdict | None:
    """A freed entry of the table holds the address of the next free one, which then passes for a closure."""
    number = stable_entry_at(stop.runtime, r1)
    if number is None:
        return None
    callback = len(callers.threads) > 1 and not any(name.is_users for name in callers.names)
    return Verdict(
        CrashKind.FREED_FUNPTR if callback else CrashKind.FREED_STABLE_POINTER,
        "C called back through a FunPtr, or with a stable pointer, that had been freed."
        if callback
        else f"A stable pointer was used after it had been freed, in {say.context}.",
        [f"The closure in use, {r1:#x}, is entry {number} of the runtime's table of stable pointers."],
        ["Only a freed stable pointer leads there: free entries point to one another."],
        [_FREE_LATER if callback else "Look for a freeStablePtr or hs_free_stable_ptr that comes too early."],
        signature=signs.of_thread(callers.threads[1]) if callback else signs.place,
    )


def freed_function_pointer(
    process: Process, crash: Crash, stack: CStack, say: CrashWords, signs: Signatures
) -> Verdict | None:
    if record := not crash.pc and _cleared_record(process, crash.registers):
        fact = (
            f'The jump came from a stub of `foreign import "wrapper"`, whose record at {record:#x} is zero.'
        )
        inference = "freeHaskellFunPtr clears that record."
    elif crash.access and (frame := stack.frame_in_library("libffi")) and frame in stack.frames[:2]:
        if stack.frame_in("ffi_call*"):
            return None
        fact = 'The fault is in the part of libffi that serves `foreign import "wrapper"`.'
        inference = "freeHaskellFunPtr releases the data that it reads."
    elif _is_unmapped_stub(process, crash.pc) and stack.was_just_called:
        fact = f"The call went to {crash.pc:#x}, the start of a page that is not mapped."
        inference = "This runtime gives each wrapper a page of its own, which freeHaskellFunPtr unmaps."
    else:
        return None
    return Verdict(
        CrashKind.FREED_FUNPTR,
        f"A FunPtr was probably called after it had been freed, by {_caller(stack, say)}.",
        [fact],
        [inference],
        [_FREE_LATER],
        signature=signs.place,
    )


def _cleared_record(process: Process, registers: dict[str, int]) -> int | None:
    """The stub puts its record's address in a register, and jumps through the record's second word."""
    size = 2 * process.machine.word_size
    cleared = [value for value in registers.values() if process.bytes_at(value, size) == bytes(size)]
    made_code = (each for each in process.memory.mappings if "x" in each.permissions and not each.path)
    for page in (page for mapping in made_code for page in range(mapping.start, mapping.end, _PAGE)):
        if process.word_at(page) == _ADJUSTOR_PAGE_MAGIC % (1 << 4 * size):
            stubs = process.bytes_at(page, _PAGE)
            if record := next((value for value in cleared if process.machine.pack(value) in stubs), None):
                return record
    return None


def _is_unmapped_stub(process: Process, pc: int) -> bool:
    if process.stop is None or process.stop.runtime.version >= _POOLED_SINCE:
        return False
    return pc >= NULL_REACH and pc % _PAGE == 0 and process.memory.mapping_at(pc) is None


def _caller(stack: CStack, say: CrashWords) -> str:
    return say.context if stack.culprit else say.call if stack.haskell_caller else "unknown code"


def bad_function_pointer(
    process: Process, crash: Crash, stack: CStack, say: CrashWords, signs: Signatures
) -> Verdict | None:
    access = crash.access
    if not access or access.use is not AccessKind.JUMP or process.is_code(access.address):
        return None
    # Unless the jump itself faulted, a return address must show that it was a call.
    called = crash.pc != access.address or stack.was_just_called
    if not called or (crash.pc != access.address and access.register and access.address != access.pointer):
        return None
    target = access.address
    wild = f"The function pointer {crash.word(target)}, which is not code,"
    return Verdict(
        CrashKind.BAD_FUNCTION_POINTER,
        f"{wild if target else 'A null function pointer'} was called by {_caller(stack, say)}.",
        inferences=[*data_as_pointer(process, target), *truncation(process, target)]
        or ["The pointer was never set, or has been cleared or overwritten, or its library was unloaded."],
        next_steps=["Check where the FunPtr or callback comes from, and that it is still alive."],
        signature=["wild" if target else "null", *signs.place],
    )
