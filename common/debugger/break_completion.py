"""Tab completion of a breakpoint's location."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ..commands.completion import haskell_names

if TYPE_CHECKING:
    from ..program import Program

_BINDING = re.compile(r"[a-z_][\w']*")


def break_locations(program: Program, typed: str) -> list[str]:
    """Exported names, those that only provenance knows, and source files."""
    (module, _, start), images = typed.rpartition("."), program.runtime.images
    found = set(haskell_names(images, typed)) if typed[:1].isupper() else set()
    if module:
        internal = haskell_names(images, f"{module}.Internal.{start}")
        found.update(name.replace(".Internal.", ".", 1) for name in internal)
    # Until a module is chosen, its bindings would swamp the list, and take long to read.
    for known in program.ipe.modules:
        found.update((f"{known}.", f"{known.rpartition('.')[2]}.hs:"))
    for entry in program.ipe.entries(start or module) if module in program.ipe.modules else ():
        if entry.module == module and _BINDING.fullmatch(entry.label):
            found.add(f"{module}.{entry.label}")
    return sorted(name for name in found if name.startswith(typed) and name != typed)
