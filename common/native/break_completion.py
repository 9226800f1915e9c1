"""Tab completion of a breakpoint's location."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from ..commands.completion import haskell_names

if TYPE_CHECKING:
    from ..program import Program

_BINDING = re.compile(r"[a-z_][\w']*")


def break_locations(program: Program, typed: str) -> list[str]:
    """Exported names, those that only provenance knows, and source files."""
    module, _, start = typed.rpartition(".")
    found = set(haskell_names(program, typed)) if typed[:1].isupper() else set()
    if module:
        internal = haskell_names(program, f"{module}.Internal.{start}")
        found.update(name.replace(".Internal.", ".", 1) for name in internal)
    for entry in program.ipe.entries(start or module) if typed else ():
        found.update((f"{entry.file}:", f"{os.path.basename(entry.file)}:"))
        if _BINDING.fullmatch(entry.label):
            # Until a module is chosen, its bindings would swamp the list.
            found.add(f"{entry.module}.{entry.label if entry.module == module else ''}")
    return sorted(name for name in found if name.startswith(typed) and name != typed)
