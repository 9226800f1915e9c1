"""Calls through pointers that are null, wild or freed."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...rts.stable_pointers import stable_entry_at
from ...target.cpu.code import AccessKind
from ..places import NULL_REACH
from ..pointers import data_as_pointer, truncation
from ..verdict import CrashKind, Verdict

if TYPE_CHECKING:
    from ..scene import Scene

_ADJUSTOR_PAGE_MAGIC = 0xDDEEFFAABBCC0011  # rts/adjustor/AdjustorPool.c
_POOLED_SINCE = (9, 4, 0)
_PAGE = 4096
_FREE_LATER = "Call freeHaskellFunPtr only once C can no longer call it."


def freed_stable_pointer(scene: Scene) -> Verdict | None:
    """A freed entry of the table holds the address of the next free one, which then passes for a closure."""
    stop = scene.stop
    if not (stop and scene.in_haskell and scene.access):
        return None
    r1 = scene.stg_register("R1")
    number = stable_entry_at(stop.runtime, r1)
    if number is None:
        return None
    callback = len(scene.threads) > 1 and not scene.names_own_code
    return Verdict(
        CrashKind.FREED_FUNPTR if callback else CrashKind.FREED_STABLE_POINTER,
        "C called back through a FunPtr, or with a stable pointer, that had been freed."
        if callback
        else f"A stable pointer was used after it had been freed, in {scene.context}.",
        [f"The closure in use, {r1:#x}, is entry {number} of the runtime's table of stable pointers."],
        ["Only a freed stable pointer leads there: free entries point to one another."],
        [_FREE_LATER if callback else "Look for a freeStablePtr or hs_free_stable_ptr that comes too early."],
        signature=scene.haskell_signature(scene.threads[1]) if callback else scene.signature,
    )


def freed_function_pointer(scene: Scene) -> Verdict | None:
    if context := _cleared_context(scene):
        fact = (
            f'The jump came from a stub of `foreign import "wrapper"`, whose record at {context:#x} is zero.'
        )
        inference = "freeHaskellFunPtr clears that record."
    elif scene.access and (frame := scene.frame_in_library("libffi")) and frame in scene.c_frames[:2]:
        if scene.frame_in("ffi_call\\w*"):
            return None
        fact = 'The fault is in the part of libffi that serves `foreign import "wrapper"`.'
        inference = "freeHaskellFunPtr releases the data that it reads."
    elif _is_unmapped_stub(scene):
        fact = f"The call went to {scene.pc:#x}, the start of a page that is not mapped."
        inference = "This runtime gives each wrapper a page of its own, which freeHaskellFunPtr unmaps."
    else:
        return None
    return Verdict(
        CrashKind.FREED_FUNPTR,
        f"A FunPtr was probably called after it had been freed, by {_caller(scene)}.",
        [fact],
        [inference],
        [_FREE_LATER],
        signature=scene.signature,
    )


def _cleared_context(scene: Scene) -> int | None:
    """The stub puts its record's address in a register, and jumps through the record's second word."""
    process = scene.process
    if scene.pc or scene.in_haskell:
        return None
    size = 2 * process.machine.word_size
    cleared = [value for value in scene.registers.values() if process.bytes_at(value, size) == bytes(size)]
    for mapping in process.memory.mappings:
        for page in (
            range(mapping.start, mapping.end, _PAGE)
            if "x" in mapping.permissions and not mapping.path
            else ()
        ):
            if process.word_at(page) == _ADJUSTOR_PAGE_MAGIC % (1 << 4 * size):
                stubs = process.bytes_at(page, _PAGE)
                if context := next(
                    (value for value in cleared if process.machine.pack(value) in stubs), None
                ):
                    return context
    return None


def _is_unmapped_stub(scene: Scene) -> bool:
    if scene.stop is None or scene.stop.runtime.version >= _POOLED_SINCE or scene.in_haskell:
        return False
    starts_page = scene.pc >= NULL_REACH and scene.pc % _PAGE == 0
    return starts_page and scene.has_caller and scene.process.memory.mapping_at(scene.pc) is None


def _caller(scene: Scene) -> str:
    return scene.context if scene.culprit else scene.call if scene.runs[0].haskell_caller else "unknown code"


def bad_function_pointer(scene: Scene) -> Verdict | None:
    access, process = scene.access, scene.process
    if scene.in_haskell or not access or access.use is not AccessKind.JUMP or process.is_code(access.address):
        return None
    # Unless the jump itself faulted, a return address must show that it was a call.
    called = scene.pc != access.address or scene.has_caller
    if not called or (scene.pc != access.address and access.register and access.address != access.pointer):
        return None
    target = access.address
    what = (
        f"the function pointer {scene.word(target)}, which is not code,"
        if target
        else "a null function pointer"
    )
    return Verdict(
        CrashKind.BAD_FUNCTION_POINTER,
        f"{what[0].upper()}{what[1:]} was called by {_caller(scene)}.",
        inferences=[*data_as_pointer(scene.process, target), *truncation(scene.process, target)]
        or ["The pointer was never set, or has been cleared or overwritten, or its library was unloaded."],
        next_steps=["Check where the FunPtr or callback comes from, and that it is still alive."],
        signature=["wild" if target else "null", *scene.signature],
    )
