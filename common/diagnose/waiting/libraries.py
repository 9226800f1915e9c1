"""The concurrency libraries' types, recognised from the MVar or the TVars that a thread is blocked on.

Optimised code often keeps a library's variables without the record around them, and libraries seldom have
provenance. So each entry of LIBRARIES goes by what the variables hold and by the frames next to the wait.
"""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from ...binary.closure_types import MUT_VARS, MVARS, ClosureType
from ...closure_decode import name_of
from ...rts.waits import WaitKind
from .resource import Resource, ResourceKind, WaitRole

if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

    from ...closure_decode import Closure
    from .waiter import Waiter

# The constructors in which these libraries keep their variables.
RECORDS = ("Async", "Chan", "DuplexHandle", "FileHandle", "LocalPool", "QSemN", "TBQueue", "TChan", "TQueue")
_TAKING = (WaitKind.TAKE_MVAR, WaitKind.READ_MVAR)


def _named(closures: Iterable[Closure], *constructors: str) -> Closure | None:
    return next((each for each in closures if name_of(each) in constructors), None)


def _pool(kind: ResourceKind, waiter: Waiter) -> Resource | None:
    """resource-pool queues a variable in a Stripe. Before 0.3 it retried on a LocalPool's count."""
    near, counts = waiter.in_frames(0), waiter.holding("I#")
    local = _named(near, "LocalPool")
    if stripe := waiter.queued_in("Stripe"):
        variable = stripe.address
    elif local and counts and counts[0] in waiter.mentions.addresses([local.address]):
        variable = counts[0]
    else:
        return None
    pool = waiter.held(kind, WaitRole.LIMIT, variable)
    config, stripes = (waiter.mentions.field(_named(near, "Pool"), index) for index in (0, 1))
    size = len(pool.holds) or None
    if config and name_of(config) == "PoolConfig" and config.words and stripes:
        stripes = waiter.mentions.field(stripes, 0) if stripes.constructor else stripes
        size = max(size or 0, config.words[-1] // max(stripes.length if stripes else 1, 1))
    return pool._replace(amount=0, size=size, is_certain=size == len(pool.holds))


def _semaphore(types: frozenset[ClosureType], kind: ResourceKind, waiter: Waiter) -> Resource | None:
    """QSem has its count and two lists of waiters in an MVar, and QSemN in an IORef."""
    state = waiter.queued_in("(,,)")
    if state is None or state.type not in types:
        return None
    free = waiter.number(waiter.mentions.field(waiter.mentions.contents(state.address), 0))
    semaphore = waiter.held(kind, WaitRole.LIMIT, state.address)._replace(amount=free)
    # One that is never given back by those who wait for it counts events.
    is_limit = semaphore.holds or waiter.will_release(state.address, after=2)
    return semaphore if is_limit else semaphore._replace(role=WaitRole.INPUT)


def _async(kind: ResourceKind, waiter: Waiter) -> Resource | None:
    pending = waiter.holding("Nothing")
    if not pending or len(pending) + len(waiter.holding("Just")) < len(waiter.variables):
        return None
    jobs = [threads[0] for tvar in pending if (threads := waiter.holders.asyncs.get(tvar))]
    return Resource(kind, WaitRole.RESULT, hash(tuple(pending)), jobs) if len(jobs) == len(pending) else None


def _full_tbqueue(kind: ResourceKind, waiter: Waiter) -> Resource | None:
    """A writer finds both counts of free places at 0. A reader uses only the first of them."""
    numbers = waiter.holding("NS") or waiter.holding("I#")
    counts = [tvar for tvar in numbers if waiter.number(waiter.mentions.contents(tvar)) == 0]
    near, contents = waiter.in_frames(0, 1), waiter.mentions.contents
    tvars = {each.address for each in near if each.type == ClosureType.TVAR}
    lists = {tvar for tvar in tvars if name_of(contents(tvar)) == ":"}
    record = _named(near, "TBQueue")
    if len(counts) < 2 or not (record or lists or waiter.holding("NS")):
        return None
    users = waiter.others_near(counts)
    readers = [(thread, seen) for thread, seen in users if not seen.issuperset(counts)]
    actors = [thread for thread, _ in readers or (users if record else ())]
    queue = Resource(kind, WaitRole.FULL, min(counts), actors, is_certain=bool(readers))
    if record := record or waiter.holders.record_with("TBQueue", counts[0]):
        size = record.words[-1] if record.words else waiter.number(waiter.mentions.field(record, -1))
        return queue._replace(amount=size, size=size)
    # The one list that readers have and writers lack is the front of the queue.
    only_read = readers[0][1] - lists - {*counts} if readers else ()
    fronts = [length for tvar in only_read if (length := _front_length(waiter, tvar)) is not None]
    amount = sum(waiter.length(contents(tvar)) for tvar in lists) + (fronts[0] if len(fronts) == 1 else 0)
    return queue._replace(amount=amount, size=amount if len(fronts) == 1 else None)


def _front_length(waiter: Waiter, tvar: int) -> int | None:
    """A reader reverses the back of the queue lazily, and leaves the selection of all but its head."""
    front, field = waiter.mentions.contents(tvar), waiter.mentions.field
    if front and front.type == ClosureType.THUNK_SELECTOR:
        back = waiter.length(field(field(front, 0), 0))
        return back - 1 if back else None
    return waiter.length(front) if name_of(front) in (":", "[]") else None


def _empty(kind: ResourceKind, waiter: Waiter, variables: list[int]) -> Resource:
    """A queue is a pool if its readers put back what they take."""
    for variable in variables if waiter.is_masked else ():
        if (pool := waiter.held(kind, WaitRole.LIMIT, variable)).holds:
            return pool._replace(identity=variables[0], is_certain=False)
    return Resource(kind, WaitRole.INPUT, variables[0])


def _empty_tbqueue(kind: ResourceKind, waiter: Waiter) -> Resource | None:
    lists = waiter.holding("[]")
    return _empty(kind, waiter, lists) if len(lists) > 1 and waiter.holding("NS") else None


def _empty_tqueue(kind: ResourceKind, waiter: Waiter) -> Resource | None:
    return _empty(kind, waiter, waiter.holding("[]")) if len(waiter.holding("[]")) > 1 else None


def _empty_tchan(kind: ResourceKind, waiter: Waiter) -> Resource | None:
    return _empty(kind, waiter, waiter.holding("TNil")) if waiter.holding("TNil") else None


def _empty_chan(kind: ResourceKind, waiter: Waiter) -> Resource | None:
    """The first reader has taken the read end and waits for the hole in it. The others wait for that end."""
    if waiter.kind not in _TAKING or not (hole := waiter.holders.chan_holes.get(waiter.variables[0])):
        return None
    holds, contents = waiter.holders.holds, waiter.mentions.contents
    write_ends = [end for end in holds if (last := contents(end)) and last.address == hole]
    return _empty(kind, waiter, [hole, *write_ends])


def _lock(kind: ResourceKind, waiter: Waiter) -> Resource | None:
    if waiter.kind not in _TAKING:
        return None
    mvar = waiter.variables[0]
    lock, acquires = waiter.held(kind, WaitRole.LOCK, mvar), waiter.will_release(mvar)
    restoring = [hold for hold in lock.holds if hold.restores]
    if holds := restoring or (lock.holds if acquires or mvar not in waiter.holders.holds else ()):
        # A lock has one holder. Several such handlers are there to signal.
        return lock._replace(actors=[holds[0].thread], holds=holds) if len(holds) == 1 else None
    if not ((acquires and waiter.has_just_masked) or waiter.puts_back):
        return None
    return lock._replace(actors=[thread for thread, _ in waiter.others_near([mvar])], is_certain=False)


def _handle(kind: ResourceKind, waiter: Waiter) -> Resource | None:
    mentions = waiter.mentions
    handles = (each for each in waiter.in_frames(1, 2) if name_of(each) in ("FileHandle", "DuplexHandle"))
    is_handle = any(waiter.variables[0] in mentions.addresses(handle.pointers, 0) for handle in handles)
    if not (is_handle and waiter.kind in _TAKING):
        return None
    lock = _lock(kind, waiter) or Resource(kind, WaitRole.LOCK, waiter.variables[0], is_certain=False)
    if lock.holds and waiter.reads_like(lock.actors[0]):
        lock = lock._replace(role=WaitRole.INPUT)
    state = _named(mentions.of(map(waiter.holders.handler, lock.holds), 1), "Handle__")
    device = _named(mentions.of(state.pointers, 0), "FD") if state else None
    descriptor = waiter.stop.memory.integer(device.fields()[0].address, 4) if device else None
    return lock._replace(descriptor=descriptor)


def _stm_limit(constructors: str, kind: ResourceKind, waiter: Waiter) -> Resource | None:
    """One TVar that `bracket` takes from and gives back to, while it holds one of these constructors."""
    for tvar in (tvar for name in constructors.split() for tvar in waiter.holding(name) if waiter.is_masked):
        limit = waiter.held(kind, WaitRole.LIMIT, tvar)
        if limit.holds or waiter.will_release(tvar):
            is_lock = len(limit.holds) == 1 and tvar in waiter.holding("Nothing")
            return limit._replace(role=WaitRole.LOCK) if is_lock else limit
    return None


def _full_mvar(kind: ResourceKind, waiter: Waiter) -> Resource | None:
    if waiter.kind is not WaitKind.PUT_MVAR:
        return None
    takers = [thread for thread, _ in waiter.others_near(waiter.variables)]
    return Resource(kind, WaitRole.FULL, waiter.variables[0], takers, is_certain=False)


def _ending(kind: ResourceKind, waiter: Waiter) -> Resource | None:
    signallers = waiter.holders.signallers.get(waiter.variables[0], ()) if waiter.kind in _TAKING else ()
    others = [thread for thread in signallers if not waiter.holders.waits_for(thread, set(waiter.variables))]
    return Resource(kind, WaitRole.RESULT, waiter.variables[0], others, is_certain=False) if others else None


def _free(name: str, it: Resource) -> str:
    total = f" of {it.size:,}" if it.size else ""
    return name if it.amount is None else f"{name} with {it.amount:,}{total} free"


def _queued(it: Resource) -> str:
    if it.size:
        return f"room in a full TBQueue ({it.amount:,} of {it.size:,})"
    return "room in a full TBQueue" + (f" ({it.amount:,} items or more)" if it.amount else "")


def _numbered(noun: str, it: Resource) -> str:
    more = len(it.actors) - 1
    return f"{noun} {it.actors[0].id}" + f" or {more:,} more" * bool(more)


def _handle_lock(it: Resource) -> str:
    return "the lock of " + ("a Handle" if it.descriptor is None else f"the Handle for fd {it.descriptor}")


class Library(NamedTuple):
    kind: ResourceKind
    recognise: Callable[[ResourceKind, Waiter], Resource | None]
    own_variable: bool = False  # each waiter blocks on a variable of its own


_NESTED = (
    "Do not ask for a second while holding one; pass the first inwards, and put a time limit on its use."
)
_LOCKS = "Do not block while holding a lock: get the new value first, and take the lock only to store it."
_READER = "Use `link`, `race_` or `concurrently_`, so that the end of a queue's reader stops its writers too."
_HANDLES = "A Handle is locked for the whole of a read or a write, even one that blocks."
MVAR_LOCK = ResourceKind("mvar_lock", "the MVar", _LOCKS)

# The first that recognises a wait names it.
LIBRARIES = (
    Library(ResourceKind("pool", partial(_free, "a Pool"), _NESTED), _pool, own_variable=True),
    Library(ResourceKind("qsem", partial(_free, "a QSem"), _NESTED), partial(_semaphore, MVARS), True),
    Library(ResourceKind("qsemn", partial(_free, "a QSemN"), _NESTED), partial(_semaphore, MUT_VARS), True),
    Library(ResourceKind("async", partial(_numbered, "Async")), _async),
    Library(ResourceKind("full_tbqueue", _queued, _READER), _full_tbqueue),
    Library(ResourceKind("empty_tbqueue", "an item from an empty TBQueue", _NESTED), _empty_tbqueue),
    Library(ResourceKind("empty_tqueue", "an item from an empty TQueue", _NESTED), _empty_tqueue),
    Library(ResourceKind("empty_tchan", "an item from an empty TChan", _NESTED), _empty_tchan),
    Library(ResourceKind("empty_chan", "an item from an empty Chan", _NESTED), _empty_chan),
    Library(ResourceKind("handle", _handle_lock, _HANDLES), _handle),
    Library(MVAR_LOCK, _lock),
    Library(ResourceKind("tmvar_lock", "the TMVar", _LOCKS), partial(_stm_limit, "Nothing")),
    Library(ResourceKind("tsem", "a TSem with 0 free", _NESTED), partial(_stm_limit, "IS")),
    Library(
        ResourceKind("tvar_limit", "a turn that a TVar hands out", _NESTED),
        partial(_stm_limit, "I# NS [] True False"),
    ),
    Library(ResourceKind("full_mvar", "room in a full MVar", _READER), _full_mvar),
    Library(ResourceKind("thread_end", partial(_numbered, "the end of thread")), _ending),
)
