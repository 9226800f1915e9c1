"""A bad read or write by Haskell code."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...target.cpu.code import AccessKind
from ..pointers import BadPointer, trouble
from ..verdict import CrashKind, Verdict

if TYPE_CHECKING:
    from ...cstack.process import Process
    from ...target.cpu.code import Access
    from ..crash import Crash
    from ..crash_site import CrashWords, Signatures

_STEPS: dict[str, str] = {
    BadPointer.NULL: "Find the peek or poke there, and check pointers from C for nullPtr.",
    BadPointer.BOUNDS: "Rebuild with -fcheck-prim-bounds, or use the checked form of that indexing.",
}
_STEP = "Find the peek, poke or unsafe indexing there, and check what keeps its memory alive."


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
