"""The Asyncs that have ended by an exception, as far as the living threads still refer to them."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from ... import log
from ...binary.closure_types import THUNKS, ClosureType
from ...closure_decode import name_of
from ...errors import DamageError
from ...exceptions.value import thrown_value

if TYPE_CHECKING:
    from ...closure_decode import Closure
    from ...rts.threads import Thread
    from ...stop import Stop
    from .mentions import Mentions
    from .resources import Resources

_CANCELLATIONS = ("AsyncCancelled", "ThreadKilled")


class Death(NamedTuple):
    thread: Thread | None
    exception: int
    name: str | None  # of the exception's constructor or, while it is a thunk, of its type

    @property
    def was_cancelled(self) -> bool:
        return self.name in _CANCELLATIONS


def find_deaths(stop: Stop, resources: Resources) -> list[Death]:
    """The nearest first, and cancellations last."""
    references, mentions = resources.references, resources.mentions
    deaths: dict[int, Death] = {}
    ended: dict[int, Thread] = {}
    reached = resources.holders.surroundings
    for closure in reached:
        with log.skipping("an Async's result", DamageError):
            if closure.type == ClosureType.TSO and (thread := stop.threads.at(closure.address)).finished:
                ended[closure.address] = thread
            elif closure.type == ClosureType.TVAR and (exception := _failure(mentions, closure.address)):
                thrown = thrown_value(stop, exception.address)
                name = thrown.constructor or thrown.type
                deaths[closure.address] = Death(None, thrown.payload or exception.address, name)
    # Whatever has an Async's thread, such as the record or the handler of withAsync, has its result too.
    for closure in reached if deaths else ():
        children = references.edges.get(closure.address, ())
        if len(owners := [ended[tso] for tso in mentions.addresses(children[:4], 0) if tso in ended]) == 1:
            for tvar in mentions.addresses(children[:4], 2) & deaths.keys():
                deaths[tvar] = deaths[tvar]._replace(thread=owners[0])
    # Any TMVar may hold a Left, so one that is still a thunk counts only beside a thread.
    found = (death for death in deaths.values() if death.thread or death.name)
    return sorted(found, key=lambda death: death.was_cancelled)


def _failure(mentions: Mentions, tvar: int) -> Closure | None:
    """From `Just (Left e)`."""
    value = mentions.contents(tvar)
    for constructor in ("Just", "Left"):
        value = mentions.field(value, 0) if name_of(value) == constructor else None
    return value if value and (name_of(value) == "SomeException" or value.type in THUNKS) else None
