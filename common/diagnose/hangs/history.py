"""Watching a running process for a moment. Nothing stops it, so any one read may be of a change half made."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, NamedTuple

from ... import log
from ...errors import InspectError
from ...rts.collector import Phase, collector_phase
from ...rts.thread_records import ADDRESS, BLOCK_INFO, ID, WINDOW_BITS, WINDOW_MASK
from ...target.observations import History
from .motion import QUIET_TICKS, idle_ticks
from .transactions import TransactionWatch

if TYPE_CHECKING:
    from collections.abc import Callable

    from ...discovery.runtime import Runtime
    from ...stop import Stop
    from ...target.observations import OsThread

_SECONDS = 0.7
_MAX_SECONDS = 3.0  # for a process that does nothing but collect, and on a loaded machine
_MIN_LOOKS = 12
_INTERVAL = 0.017  # not a multiple of the runtime's tick
_ATTEMPTS = 8
MOSTLY = 0.75  # of the looks


class CollectorTotals(NamedTuple):
    collections: int
    major_collections: int
    allocated_bytes: int
    heap_bytes: int


def totals(runtime: Runtime) -> CollectorTotals:
    field, generations = runtime.field, runtime.generations
    counts = [field(generation, "generation.collections") for generation in generations]
    words = sum(field(capability, "Capability.total_allocated") for capability in runtime.capabilities)
    blocks = sum(
        max(field(each, "generation.n_blocks"), field(each, "generation.n_old_blocks"))
        + field(each, "generation.n_large_blocks")
        for each in generations
    )
    return CollectorTotals(
        sum(counts), counts[-1], words * runtime.word_size, blocks * runtime.layout.constants["BLOCK_SIZE"]
    )


def watch(look: Callable[[], Stop], os_threads: dict[int, OsThread]) -> History:
    """`look` gives a new view of the process as it runs."""
    start, first = time.monotonic(), totals(look().runtime)
    threads = next(filter(None, (_counters(look) for _ in range(_ATTEMPTS))), {})
    last, heap = first, first.heap_bytes
    looks = collecting = 0
    ticks, transactions = [], TransactionWatch(look)

    def needs_longer() -> bool:
        is_in_one_collection = last.major_collections < first.major_collections + 2
        return looks < _MIN_LOOKS or (collecting >= MOSTLY * looks and is_in_one_collection)

    while (spent := time.monotonic() - start) < (_MAX_SECONDS if needs_longer() else _SECONDS) or not looks:
        stop = look()
        last, looks = totals(stop.runtime), looks + 1
        ticks.append(idle_ticks(stop.runtime))
        heap = max(heap, last.heap_bytes)
        collecting += collector_phase(stop.runtime) is not Phase.NONE
        transactions.follow(_INTERVAL)
    majors = last.major_collections - first.major_collections
    allocated, running = last.allocated_bytes - first.allocated_bytes, transactions.running
    known = [count for count in ticks if count is not None]
    ran = bool(known) and (known != sorted(known) or known[-1] < QUIET_TICKS)
    return History(spent, threads, os_threads, looks, collecting, running, ran, majors, allocated, heap)


def _counters(look: Callable[[], Stop]) -> dict[int, tuple[int, int]]:
    """Empty if they could not be read. A thread that a collection hides is later taken for a new one."""
    stop = look()
    runtime, found = stop.runtime, {}
    if collector_phase(runtime) is not Phase.NONE:
        time.sleep(_INTERVAL / 4)
        return {}
    with log.skipping("the threads' allocation counters", InspectError):
        counter = runtime.machine.picker([runtime.layout.fields["StgTSO.alloc_limit"]])
        windows = stop.threads.reader.windows
        for record in stop.threads.records:
            window, at = windows[record[ADDRESS] >> WINDOW_BITS], record[ADDRESS] & WINDOW_MASK
            if at + counter.size > len(window):
                window, at = stop.memory.read(record[ADDRESS], counter.size), 0
            found[record[ID]] = counter.unpack_from(window, at)[0], record[BLOCK_INFO]
    return found
