"""Whether the STM transactions of a running process get to commit."""

from __future__ import annotations

import time
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from ... import log
from ...errors import InspectError
from ...rts.waits import transaction_log
from ...target.observations import Transaction

if TYPE_CHECKING:
    from collections.abc import Callable, Collection, Iterator

    from ...stop import Stop

_POLL = 0.0003  # seconds
_MAX_LOG_ENTRIES = 16_384
_TOKEN_BATCH_SIZE = 1024  # rts/STM.c


class _Counters(NamedTuple):
    """Only the threaded runtime advances these."""

    tokens: int  # one fewer for each transaction that is started, or started again
    updates: dict[int, int]  # for each TVar that a thread has read, how many commits have changed it

    def state_since(self, earlier: _Counters) -> Transaction:
        """For a thread whose transaction was valid both times."""
        changes = (count - earlier.updates.get(tvar, count) for tvar, count in self.updates.items())
        commits, starts = max(changes, default=0), (earlier.tokens - self.tokens) % _TOKEN_BATCH_SIZE
        if commits and starts == commits:
            return Transaction.NONE  # No attempt was lost, so the commits were its own.
        return Transaction.INVALID if commits and starts == 2 * commits else Transaction.VALID


def _tokens(stop: Stop) -> int:
    return sum(stop.runtime.field(at, "Capability.transaction_tokens") for at in stop.runtime.capabilities)


def _entries(stop: Stop, tso: int) -> Iterator[tuple[int, int]]:
    return islice(transaction_log(stop.runtime, stop.closures, tso), _MAX_LOG_ENTRIES)


class TransactionWatch:
    """A doomed transaction soon starts again. A loaded machine hides that moment, but not the counters."""

    def __init__(self, look: Callable[[], Stop]) -> None:
        self._look = look
        self._counters: dict[int, _Counters] = {}  # by thread
        self.running: dict[int, list[Transaction]] = {}  # as in `History`

    def follow(self, seconds: float) -> None:
        """Add a state for each thread that is running now: the first that is not VALID, if there is one."""
        end = time.monotonic() + seconds
        states = self._states(None)
        while Transaction.VALID in states.values() and time.monotonic() < end:
            time.sleep(_POLL)
            states |= self._states({number for number, state in states.items() if state is Transaction.VALID})
        for number, state in states.items():
            self.running.setdefault(number, []).append(state)
        time.sleep(max(0, end - time.monotonic()))

    def _states(self, among: Collection[int] | None) -> dict[int, Transaction]:
        stop, states = self._look(), {}
        with log.skipping("a look at the running threads", InspectError):
            for tso in filter(None, stop.threads.executing):
                number = stop.runtime.field(tso, "StgTSO.id")
                if among is None or number in among:
                    states[number] = self._state(stop, tso, number)
        return states

    def _state(self, stop: Stop, tso: int, number: int) -> Transaction:
        """The thread runs on while it is read, and may commit. So what counts is read twice."""
        tokens, updates = _tokens(stop), {}
        earlier = self._counters.pop(number, None)
        for tvar, expected in _entries(stop, tso):
            if stop.runtime.field(tvar, "StgTVar.current_value") != expected:
                is_doomed = (tvar, expected) in _entries(self._look(), tso)
                return Transaction.INVALID if is_doomed else Transaction.VALID
            updates[tvar] = stop.runtime.field(tvar, "StgTVar.num_updates")
        if not updates:
            return Transaction.NONE
        # Beside another thread, a transaction may have taken its token and not yet have committed.
        if len(stop.threads.executing) > 1 or _tokens(self._look()) != tokens:
            return Transaction.VALID
        now = self._counters[number] = _Counters(tokens, updates)
        return now.state_since(earlier) if earlier else Transaction.VALID
