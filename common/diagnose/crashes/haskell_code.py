"""A bad read or write by Haskell code."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ..pointers import trouble
from ..verdict import Verdict

if TYPE_CHECKING:
    from ..scene import Scene

_STEPS = {
    "null": "Find the peek or poke there, and check for nullPtr where its pointer comes from C.",
    "bounds": "Rebuild with -fcheck-prim-bounds, or replace the unsafe indexing with its checked form.",
}
_STEP = "Find the peek, poke or unsafe indexing there, and check what keeps its memory alive."


def bad_access(scene: Scene) -> Verdict | None:
    if not scene.in_haskell or not scene.access or scene.access.verb in ("jump", "return"):
        return None
    found = trouble(scene, scene.access)
    return Verdict(
        "haskell-bad-access",
        f"Haskell code {found.words}, in {scene.context}.",
        inferences=found.inferences,
        next_steps=[_STEPS.get(found.kind, _STEP)],
        signature=[found.kind, *scene.signature],
    )
