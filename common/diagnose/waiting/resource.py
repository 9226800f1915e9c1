"""What a thread waits for, as a programmer would name it."""

from __future__ import annotations

from enum import Enum, auto
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from collections.abc import Callable, Sequence

    from ...rts.threads import Thread
    from ...target.observations import ChildHang, Descriptor
    from .holders import Hold


class WaitRole(Enum):
    """What it means that a thread has to wait."""

    LOCK = auto()  # One thread has it, and is to give it back.
    LIMIT = auto()  # Several have.
    FULL = auto()  # Nothing more fits until something is taken out.
    INPUT = auto()  # There is nothing to do yet.
    RESULT = auto()  # Another thread or process has yet to finish.
    PLAIN = auto()  # A variable whose purpose is not known.


class ResourceKind(NamedTuple):
    name: str  # in JSON and in signatures
    words: str | Callable[[Resource], str]  # what follows "waits for"
    advice: str = ""  # for when it is stuck


class Peer(NamedTuple):
    """Another process."""

    pid: int
    name: str
    hang: ChildHang | None = None
    stopped: bool = False
    # Our end of a pipe that it is blocked on.
    descriptor: int | None = None
    pipe: Descriptor | None = None

    @property
    def is_stuck(self) -> bool:
        """Waiting for input from us is not: that is what a helper does while it has no work."""
        return bool(self.hang or self.stopped or (self.pipe and not self.pipe.writes))


class Resource(NamedTuple):
    kind: ResourceKind
    role: WaitRole
    identity: int  # equal for the threads that wait for the same one: an address, a descriptor or a pid
    actors: Sequence[Thread] = ()  # the threads that could end the wait
    holds: Sequence[Hold] = ()  # where the actors took it
    is_certain: bool = True  # that the actors are the ones
    amount: int | None = None  # of items queued, or of units free
    size: int | None = None
    descriptor: int | None = None
    file: Descriptor | None = None
    process: int | None = None  # the OS thread that owns a C mutex; this process, if it has the other end
    peer: Peer | None = None

    @property
    def key(self) -> tuple[str, int]:
        return self.kind.name, self.identity

    @property
    def words(self) -> str:
        words = self.kind.words
        return words if isinstance(words, str) else words(self)

    @property
    def has_known_actors(self) -> bool:
        """Otherwise they are merely threads that refer to it."""
        return self.is_certain or bool(self.holds) or self.role is WaitRole.RESULT
