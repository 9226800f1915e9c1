"""A bad read or write by Haskell code."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...target.cpu.code import AccessKind
from ..pointers import BadPointer, trouble
from ..verdict import CrashKind, Verdict

if TYPE_CHECKING:
    from ..scene import Scene

_STEPS = {
    BadPointer.NULL: "Find the peek or poke there, and check pointers from C for nullPtr.",
    BadPointer.BOUNDS: "Rebuild with -fcheck-prim-bounds, or use the checked form of that indexing.",
}
_STEP = "Find the peek, poke or unsafe indexing there, and check what keeps its memory alive."


def bad_access(scene: Scene) -> Verdict | None:
    if not scene.in_haskell or not scene.access or scene.access.use in (AccessKind.JUMP, AccessKind.RETURN):
        return None
    found = trouble(scene, scene.access)
    return Verdict(
        CrashKind.HASKELL_BAD_ACCESS,
        f"Haskell code {found.words}, in {scene.context}.",
        inferences=found.inferences,
        next_steps=[_STEPS.get(found.kind, _STEP)],
        signature=[found.kind, *scene.signature],
    )
