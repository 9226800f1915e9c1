"""Finding every thread, on whichever list the collector has put it for the moment."""

from __future__ import annotations

from contextlib import suppress
from typing import TYPE_CHECKING

from .. import log
from ..binary.block_rules import BlockRules
from ..binary.closure_types import ClosureType
from ..discovery.static_data import GlobalWords, around
from ..discovery.structures import has_type
from ..errors import DamageError
from .collector import Phase, collector_phase, mutators_stopped, uses_nonmoving
from .thread_records import ADDRESS, WHAT_NEXT

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..discovery.runtime import Runtime
    from .tasks import Tasks
    from .thread_records import Record, Records

_COLLECTOR_STACK_BYTES = 16 << 10  # from the innermost C frame up to and past GarbageCollect's
_NONMOVING_LISTS = ("nonmoving_threads", "nonmoving_old_threads")


def list_heads(runtime: Runtime) -> list[int]:
    """The first thread of each list. Those being collected are on a second one."""
    names = ("generation.threads", "generation.old_threads")
    heads = [runtime.field(generation, name) for generation in runtime.generations for name in names]
    return heads + _nonmoving_heads(runtime)


def _nonmoving_heads(runtime: Runtime) -> list[int]:
    """A nonmoving mark takes the oldest generation's threads onto two lists of its own."""
    if not uses_nonmoving(runtime):
        return []
    build = runtime.build
    if not build.nonmoving_lists:
        build.nonmoving_lists = list(filter(None, map(runtime.symbol, _NONMOVING_LISTS))) or _list_variables(
            runtime
        )
    return [head for head in map(runtime.memory.word, build.nonmoving_lists) if _is_thread(runtime, head)]


def _list_variables(runtime: Runtime) -> list[int]:
    """The globals that hold a thread or the end of a list. They lie near that end, a static closure."""
    ends = (runtime.field(generation, "generation.old_threads") for generation in runtime.generations)
    end = next(filter(runtime.image.segment_at, ends), None)
    if end is None:
        return []
    pointers = GlobalWords(runtime.memory, around(runtime.image.writable, end)).pointers
    runtime.record("nonmoving_threads", "structure")
    return [slot for slot, value in pointers.items() if value == end or _is_thread(runtime, value)]


def _is_thread(runtime: Runtime, word: int) -> bool:
    heap = runtime.build.heap
    if word % runtime.word_size or (word not in heap if heap else runtime.images.segment_at(word)):
        return False
    return has_type(runtime, word, ClosureType.TSO)


def add_unlisted(runtime: Runtime, reader: Records, tasks: Tasks, found: dict[int, Record]) -> None:
    """Add the threads that only the collector's C variables hold.

    These are one that it is moving between lists, and all that it has found deadlocked and is about to wake.
    """
    is_collecting = collector_phase(runtime) is not Phase.NONE
    finished = runtime.layout.constants["ThreadKilled"]  # and ThreadComplete after it
    for word in set(_collectors_words(runtime, tasks)):
        if not _is_thread(runtime, word):
            continue
        chain: dict[int, Record] = {}
        with suppress(DamageError):  # A stale word may lead anywhere.
            reader.follow(word, chain, until=found)
        for number, record in chain.items():
            if record[WHAT_NEXT] < finished and _is_current(runtime, record[ADDRESS], is_collecting):
                log.found(f"thread {number}", "on the collector's C stack")
                found[number] = record


def _collectors_words(runtime: Runtime, tasks: Tasks) -> Iterator[int]:
    backend, memory = runtime.backend, runtime.memory
    if _nonmoving_heads(runtime):  # Its marking thread holds no capability.
        for os_thread in backend.os_threads():
            yield from backend.registers(os_thread).values()
    if not mutators_stopped(runtime):
        return
    owners = {
        tasks.os_thread(runtime.field(each, "Capability.running_task")) for each in runtime.capabilities
    }
    for os_thread in filter(None, owners if runtime.way.threaded else backend.os_threads()):
        registers = backend.registers(os_thread)
        yield from registers.values()
        if sp := registers.get(runtime.machine.c_sp, 0) & -runtime.word_size:
            for _, piece in memory.pieces(sp, sp + _COLLECTOR_STACK_BYTES):
                yield from runtime.machine.words(piece)


def _is_current(runtime: Runtime, tso: int, is_collecting: bool) -> bool:
    """False of a copy that compaction has left behind, and of a thread that is still being made."""
    rules = BlockRules(runtime.layout)
    descriptor = rules.descriptor_of(tso)
    generation, flags, free = (
        runtime.field(descriptor, f"bdescr.{name}") for name in ("gen", "flags", "free")
    )
    survived = flags & rules.flags["nonmoving"] or (flags & rules.flags["evacuated"] and tso < free)
    return generation in runtime.generations and bool(is_collecting or survived)
