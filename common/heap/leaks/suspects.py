"""What a leak is known by."""

from __future__ import annotations

from enum import StrEnum, auto
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from collections.abc import Hashable, Iterable

    from ..account import Account
    from ..labels import Label

_SITES = 2


class Leak(StrEnum):
    CONTAINER = auto()
    THUNK_CHAIN = auto()
    CLOSURE_CHAIN = auto()
    LIST_IN_CAF = auto()
    LIST_IN_FRAME = auto()
    SLICES = auto()
    PINNED_FRAGMENTATION = auto()
    THREADS = auto()
    FINISHED_THREADS = auto()
    TIMERS = auto()
    STABLE_POINTERS = auto()
    FINALIZERS = auto()
    DEEP_STACK = auto()
    HELD_BY_FRAMES = auto()
    LARGE_OBJECTS = auto()
    OUTSIDE_HEAP = auto()


class Content(NamedTuple):
    label: Label
    objects: int
    bytes: int


class Suspect(NamedTuple):
    kind: Leak
    bytes: int
    entries: int = 0  # of the containers together; or how many thunks, threads, timers, buffers or frames
    node: int = 0  # where it accumulates, if that is in the heap
    container: str | None = None  # "Map", "list", or a constructor
    containers: int = 1
    contents: tuple[Content, ...] = ()  # largest first
    sites: tuple[Label, ...] = ()  # the lines that made it, the most telling first
    code: Label | None = None  # where the threads stand, or what recurses
    other_holder: int = 0  # a node that holds much of it too
    unevaluated: bool = False  # Its entries are thunks, and what those hold is most of it.
    share_in_use: float | None = None  # of buffers or of pinned blocks
    identity: Hashable = None  # the same in another core of the program
    before: int | None = None  # its bytes in an earlier core


class Leaks(NamedTuple):
    account: Account
    earlier_account: Account | None
    suspects: list[Suspect]  # by growth if there is an earlier core, else by size
    steady: list[Suspect]  # those that are large, but have not grown


def one_for_each_line(labels: Iterable[Label]) -> tuple[Label, ...]:
    lines: dict[tuple[str, ...], Label] = {}
    for label in labels:
        if label.location:
            lines.setdefault(tuple(label.location.split(":")[:2]), label)
    return tuple(lines.values())[:_SITES]
