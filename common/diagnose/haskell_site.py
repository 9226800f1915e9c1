"""Where in Haskell code something happened: as words, and as the stable parts of a signature."""

from __future__ import annotations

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
                is_runtimes = described.name.source is NamedBy.RUNTIME
                if described.kind in (FrameKind.RETURN, FrameKind.UPDATE) and not is_runtimes:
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


def with_location(title: str, location: str | None) -> str:
    return f"{title} ({location})" if location else title


def placed(name: Name) -> str:
    return with_location(name.qualified or "", name.location)


def name_signature(names: Sequence[Name]) -> list[str]:
    named = [name for name in names if name.module and name.name]
    nearest = max((name.author for name in named), default=None)
    chosen = [name for name in named if name.author is nearest]
    # GHC numbers the pieces of a binding, and an edit elsewhere can renumber them.
    stable = (
        f"{name.qualified}" if name.source is NamedBy.IPE else f"{name.qualified}".rstrip("0123456789")
        for name in chosen
    )
    return list(dict.fromkeys(stable))[:SIGNATURE_FRAMES]


def stack_signature(stop: Stop, stack: Stack) -> list[str]:
    return name_signature(list(stack_names(stop, stack))) or shape_signature(stack)[:SIGNATURE_FRAMES]


def shape_signature(stack: Stack) -> list[str]:
    """With no names at all, the layouts of the innermost frames tell one place from another."""
    tables = (frame.table for frame in stack.frames(0, _NAMED_FRAMES))
    return list(dict.fromkeys(f"{table.type.name}:{table.layout:x}" for table in tables))
