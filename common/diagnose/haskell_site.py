"""Where in Haskell code something happened: as words, and as the stable parts of a signature."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from .. import log
from ..binary.code_name import Author, Name, NamedBy, nearest_users
from ..errors import InspectError
from ..stacks.frame_names import FrameKind, describe_frame

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from ..stackwalk import Stack
    from ..stop import Stop

_BYTECODE = Name(source=NamedBy.BYTECODE)
_NAMED_FRAMES = 64
SIGNATURE_FRAMES = 3


def stack_names(stop: Stop, stack: Stack) -> Iterator[Name]:
    """The code of the innermost distinct frames, other than the runtime's."""
    seen: set[int] = set()
    with log.skipping("the names of outer frames", InspectError):
        for index, key in enumerate(stack.keys):
            if key not in seen:
                seen.add(key)
                described = describe_frame(stop, stack[index])
                if (
                    described.kind in (FrameKind.RETURN, FrameKind.UPDATE)
                    and described.name.source is not NamedBy.RUNTIME
                ):
                    yield described.name
                elif described.kind is FrameKind.BYTECODE:
                    yield _BYTECODE
                if len(seen) == _NAMED_FRAMES:
                    break


def site_words(names: Sequence[Name]) -> str:
    """The innermost code, and the nearest of the user's if that is not."""
    named = [name for name in names if name.name and name.module]
    outer = nearest_users(named) or next(iter(named), None)
    inner = names[0] if names and names[0] in named else None
    unnamed = "interpreted code" if names and names[0] == _BYTECODE else "unnamed Haskell code"
    if not inner and names and names[0].location:
        unnamed = f"Haskell code ({names[0].location})"
        outer = outer if outer and outer.author >= Author.PACKAGE else None
    titles = [placed(inner) if inner else unnamed, *([placed(outer)] if outer else [])]
    return " under ".join(dict.fromkeys(titles))


def placed(name: Name) -> str:
    return f"{name.qualified} ({name.location})" if name.location else name.qualified or ""


def name_signature(names: Sequence[Name]) -> list[str]:
    named = [name for name in names if name.module and name.name]
    nearest = max((name.author for name in named), default=None)
    chosen = [name for name in named if name.author is nearest]
    # GHC numbers the pieces of a binding, and an edit elsewhere can renumber them.
    stable = (
        re.sub(r"\d+$" if name.source is not NamedBy.IPE else "$", "", name.qualified or "")
        for name in chosen
    )
    return list(dict.fromkeys(stable))[:SIGNATURE_FRAMES]


def shape_signature(stack: Stack) -> list[str]:
    """With no names at all, the layouts of the innermost frames tell one place from another."""
    tables = (stack[index].table for index in range(min(len(stack), _NAMED_FRAMES)))
    return list(dict.fromkeys(f"{table.type.name}:{table.layout:x}" for table in tables))
