"""Crashes in Haskell code: it took something else for a closure or a return address, or used a bad Ptr."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...rts.blocks import Blocks
from ...target.cpu import code_in
from ...target.cpu.code import AccessKind
from ..damage import INFO_TABLE_REACH, damage_at, find_damage, findings
from ..pointers import BadPointer, data_as_pointer, is_small, trouble
from ..verdict import CrashKind, Verdict

if TYPE_CHECKING:
    from ...cstack.process import Process
    from ...stop import Stop
    from ...target.cpu.code import Access
    from ..crash import Crash
    from ..crash_site import CrashWords, Signatures

_COERCE = "Look for unsafeCoerce, addrToAny# or a foreign import that gives a value the wrong type."
_VERIFY = "Run `ghc heap verify`, which looks for other damage."
_STEPS: dict[str, str] = {
    BadPointer.NULL: "Find the peek or poke there, and check pointers from C for nullPtr.",
    BadPointer.BOUNDS: "Rebuild with -fcheck-prim-bounds, or use the checked form of that indexing.",
}
_STEP = "Find the peek, poke or unsafe indexing there, and check what keeps its memory alive."
_LARGEST_FIELD_OFFSET = 512


def bad_closure(
    process: Process, stop: Stop, crash: Crash, access: Access, say: CrashWords, signs: Signatures
) -> Verdict | None:
    if access.use is AccessKind.JUMP and access.address == process.word_at(crash.sp):
        return Verdict(
            CrashKind.BAD_CLOSURE,
            f"Haskell code returned to {crash.word(access.address)}: the top of its stack is damaged.",
            inferences=[
                *data_as_pointer(process, access.address),
                "Something overwrote the stack, or a function was called with the wrong number of arguments.",
            ],
            next_steps=[_COERCE, _VERIFY],
            signature=["stack", *signs.place],
        )
    pointer = _supposed_closure(stop, crash, access)
    if pointer is None:
        return None
    if is_small(process.machine, pointer):
        return Verdict(
            CrashKind.BAD_CLOSURE,
            f"Haskell code used {f'the small number {pointer:#x}' if pointer else 'a null pointer'} "
            f"as a closure, in {say.context}.",
            inferences=["An unboxed value was coerced to a boxed type, or read from outside an array."],
            next_steps=[_COERCE, "Rebuild with -fcheck-prim-bounds and -dcore-lint."],
            signature=["small", *signs.place],
        )
    found = findings(process, stop, crash, damage_at(stop, pointer))
    return Verdict(
        CrashKind.BAD_CLOSURE,
        f"Haskell code met a damaged closure, in {say.context}: {found.words}.",
        found.facts,
        found.inferences,
        [_VERIFY, _COERCE],
        signature=found.signature if found.is_overrun else [*found.signature, *signs.place],
    )


def _supposed_closure(stop: Stop, crash: Crash, access: Access) -> int | None:
    r1, word, mask = crash.r1, stop.runtime.word_size, stop.closures.tag_mask
    header = stop.memory.word_at(r1 & ~mask)
    # Entering a closure jumps through its header, and the runtime reads the table that the header points to.
    if header is not None and not stop.tables.find(header):
        below = (header - access.address) % (1 << 8 * word)
        if below == 0 if access.use is AccessKind.JUMP else 0 < below <= INFO_TABLE_REACH:
            return r1
    if access.use is AccessKind.JUMP:
        if access.register and access.address == access.pointer and access.through is None:
            return access.pointer
        damage = find_damage(stop, crash, [])
        return damage.pointer if damage and stop.shared(Blocks).at(damage.pointer) else None
    if code_in(stop.memory).enters_closure(crash.pc):
        return access.pointer
    # A field is read at an offset that cancels the pointer's tag, which no access through a Ptr does.
    offset = access.address - access.pointer
    if access.pointer & mask and not access.address & mask and -word < offset < _LARGEST_FIELD_OFFSET:
        return access.pointer if access.register else None
    applying = (stop.names.of_code(crash.pc).name or "").startswith(("stg_ap_", "stg_sel_", "stg_enter"))
    return access.pointer if applying and access.pointer & ~mask == r1 & ~mask else None


def bad_access(
    process: Process, crash: Crash, access: Access, say: CrashWords, signs: Signatures
) -> Verdict | None:
    if access.use in (AccessKind.JUMP, AccessKind.RETURN):
        return None
    found = trouble(process, crash, access)
    return Verdict(
        CrashKind.HASKELL_BAD_ACCESS,
        f"Haskell code {found.words}, in {say.context}.",
        inferences=found.inferences,
        next_steps=[_STEPS.get(found.kind, _STEP)],
        signature=[found.kind, *signs.place],
    )
