"""Tab completion of a command's arguments."""

from __future__ import annotations

import re
from enum import Enum, auto
from typing import TYPE_CHECKING

from ..binary import zencoding
from ..errors import InspectError

if TYPE_CHECKING:
    from ..program import Program
    from ..target.image import Images
    from .session import Session
    from .spec import Command

_MAX_NAMES = 500


class Fallback(Enum):
    """Left to the debugger or the shell."""

    FILES = auto()
    EXPRESSIONS = auto()


def complete(command: Command, line: str, session: Session) -> list[str] | Fallback:
    """Whole words that may replace the last one in `line`, the text after the command's name."""
    *before, typed = line.split(" ")
    for argument in command.arguments:
        if argument.is_option and argument.kind != "flag" and before[-1:] and before[-1] in argument.names:
            choices = [choice for choice in argument.choices if choice.startswith(typed)]
            return Fallback.FILES if argument.kind == "path" else choices
    positional = next((argument for argument in command.arguments if not argument.is_option), None)
    if typed.startswith("-") or positional is None:
        options = (name for argument in command.arguments if argument.is_option for name in argument.names)
        return [name for name in options if name.startswith(typed)]
    if positional.kind == "path":
        return Fallback.FILES
    try:
        names = _paths(session.program, typed)
        names = names or (haskell_names(session.program.runtime.images, typed) if typed[:1].isupper() else [])
    except InspectError:
        names = []
    return names or Fallback.EXPRESSIONS


def _paths(program: Program, typed: str) -> list[str]:
    """One more step along a path."""
    start = max(typed.rfind("."), typed.rfind("["))
    if start <= 0 or re.fullmatch(r"[A-Z][\w']*(\.[A-Z][\w']*)*", typed[:start]):
        return []
    from ..values.addresses import resolve_value
    from ..values.paths import next_steps

    steps = next_steps(program, resolve_value(program, typed[:start]))
    return [typed[:start] + step for step in steps if step.startswith(typed[start:])]


def haskell_names(images: Images, prefix: str) -> list[str]:
    """Top-level names that start with `prefix`; the modules alone, where those would be too many."""
    module, _, name = prefix.rpartition(".")
    fragments = {zencoding.encode(prefix)}
    if module:
        fragments.add(f"{zencoding.encode(module)}_{zencoding.encode(name)}")
    names: set[tuple[str, str]] = set()
    homes = set()
    own = f"_{zencoding.encode(module)}"
    for fragment in fragments:
        for symbol in images.symbols_containing(fragment, "_closure"):
            home = symbol.name.rsplit("_", 2)[0]
            if len(names) > _MAX_NAMES and home in homes and not f"_{home}".endswith(own):
                continue  # Only its module would be listed, and decoding tens of thousands takes a while.
            parsed = zencoding.parse_symbol(symbol.name)
            if parsed and parsed.name[:1] != "$" and f"{parsed.module}.{parsed.name}".startswith(prefix):
                names.add((parsed.module, parsed.name))
                homes.add(home)
    crowded = len(names) > _MAX_NAMES
    listed = {f"{home}." if crowded and home != module else f"{home}.{binding}" for home, binding in names}
    return sorted(listed)
