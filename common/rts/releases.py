"""Choosing a layout where the version does not settle it, and checking the choice against the process."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from .. import log
from ..binary.block_rules import BlockRules
from ..binary.closure_types import ClosureType
from ..binary.identity import identify
from ..discovery.reader import Build
from ..discovery.runtime import Runtime
from ..discovery.structures import has_type, holds, is_task, tables_are_next_to_code, type_of_closure
from ..errors import DamageError, InspectError
from ..layouts import Version, format_version, known_versions
from ..target.image import Images
from .collector import Phase, collector_phase, mutators_stopped
from .thread_lists import list_heads

if TYPE_CHECKING:
    from collections.abc import Callable

    from ..target.backend import Backend

# Another C library's locks have other sizes, which moves what follows them.
_OTHER_ABIS = {"aarch64-linux": ("aarch64-linux-musl",)}
_THREADS_CHECKED = 32
_STACK_ENDS = {"StgStopFrame": ClosureType.STOP_FRAME, "StgUnderflowFrame": ClosureType.UNDERFLOW_FRAME}
# From the start of the structure to its end, since a new field moves all that follow. An empty list is a
# static constructor.
_CAPABILITY_LISTS = {
    "Capability.run_queue_hd": (ClosureType.TSO,),
    "Capability.inbox": (ClosureType.PRIM, ClosureType.WHITEHOLE, ClosureType.IND),
    "Capability.free_tvar_watch_queues": (ClosureType.MUT_PRIM,),
    "Capability.free_trec_chunks": (ClosureType.TREC_CHUNK,),
    "Capability.free_trec_headers": (ClosureType.MUT_PRIM,),
}


class LayoutChoice(NamedTuple):
    version: Version
    abi: str


def find_runtime(backend: Backend) -> Runtime:
    """The runtime among a process's images, read with the layout that fits it."""
    images = Images(list(backend.images()))
    identity = identify(images, backend)
    log.found(f"GHC {format_version(identity.version)} ({identity.way.name})", "by %s", identity.evidence)

    def read_as(candidate: LayoutChoice) -> Runtime:
        runtime = Runtime(backend, Build(images, identity, *candidate))
        with log.skipping("the check of where info tables lie", InspectError):
            runtime.build.tables_next_to_code = tables_are_next_to_code(runtime, runtime.capabilities[0])
        return runtime

    first, *others = choices = candidates(identity.version, backend.machine.abi)
    known = first.version == identity.version
    failures = []
    for candidate in choices if backend.has_process and (others or not known) else ():
        if (failure := failed_check(runtime := read_as(candidate))) is None:
            return runtime
        log.skipped(f"the layout of {format_version(candidate.version)}", f"the {failure} do not fit it")
        failures.append(failure)
    if failures and not known:
        doubt = "it has not started yet" if failures[0] == "generations" else "they are damaged"
        raise InspectError(
            f"GHC {format_version(identity.version)} is not a release that ghc-inspect knows, and its "
            f"{failures[0]} are not laid out as in {format_version(first.version)} (or {doubt}); "
            "upgrade ghc-inspect, or add the release as docs/layouts.md describes"
        )
    # A known release keeps its own layout, and whatever is damaged is reported where it is read.
    return read_as(first)


def candidates(version: Version, abi: str) -> list[LayoutChoice]:
    """The layouts worth trying, likeliest first."""
    known = known_versions()
    if version < known[0]:
        raise InspectError(
            f"GHC {format_version(version)} is too old; releases from {format_version(known[0])} can be read"
        )
    versions = [version]
    if version not in known:
        # A development snapshot, such as 9.13, is closer to the release that it became.
        before, after = [v for v in known if v < version][-1:], [v for v in known if v > version][:1]
        versions = sorted(after + before, key=lambda other: (other[:2] != version[:2], other < version))
    return [LayoutChoice(each, other) for each in versions for other in (abi, *_OTHER_ABIS.get(abi, ()))]


def failed_check(runtime: Runtime) -> str | None:
    """The first kind of structure that does not have the runtime's present layout."""
    for name, check in _CHECKS.items():
        try:
            if name in _IN_HEAP and collector_phase(runtime) is Phase.COMPACTING:
                log.skipped(f"the check of {name}", "the heap is being compacted")
            elif not check(runtime):
                return name
        except InspectError:
            return name
    return None


def _nurseries_fit(runtime: Runtime) -> bool:
    field = runtime.field
    blocks = (field(field(each, "Capability.r.rNursery"), "nursery.blocks") for each in runtime.capabilities)
    return all(_describes_block(runtime, block) for block in blocks)


def _describes_block(runtime: Runtime, descriptor: int) -> bool:
    """A nursery that is being made smaller starts with blocks that have been freed."""
    rules = BlockRules(runtime.layout)
    start, owner, free = (runtime.field(descriptor, f"bdescr.{name}") for name in ("start", "gen", "free"))
    is_known = owner in runtime.generations or free == rules.free_mark
    return descriptor == rules.descriptor_of(start) and is_known


def _capabilities_fit(runtime: Runtime) -> bool:
    for capability in runtime.capabilities:
        pinned = runtime.field(capability, "Capability.pinned_object_block")
        if pinned and not _describes_block(runtime, pinned):
            return False
        for name in filter(runtime.layout.has, _CAPABILITY_LISTS):
            head = type_of_closure(runtime, runtime.field(capability, name))
            if head not in (*_CAPABILITY_LISTS[name], ClosureType.CONSTR_NOCAF):
                return False
    return True


def _some_threads(runtime: Runtime) -> list[int]:
    threads: list[int] = []
    for tso in list_heads(runtime):
        while len(threads) < _THREADS_CHECKED and type_of_closure(runtime, tso) != ClosureType.CONSTR_NOCAF:
            if type_of_closure(runtime, tso) != ClosureType.TSO:
                raise DamageError(tso, "not a thread")
            threads.append(tso := _latest_copy(runtime, tso))
            tso = runtime.field(tso, "StgTSO.global_link")
    return threads


def _latest_copy(runtime: Runtime, closure: int) -> int:
    header = runtime.memory.word(closure)
    return header - 1 if header & 1 else closure


def _threads_fit(runtime: Runtime) -> bool:
    threads = _some_threads(runtime)
    # The collector may hold them all, as it does when it has found a deadlock.
    may_be_held = mutators_stopped(runtime) and runtime.field(
        runtime.capabilities[0], "Capability.running_task"
    )
    return bool(threads or may_be_held) and all(_thread_fits(runtime, tso) for tso in threads)


def _thread_fits(runtime: Runtime, tso: int) -> bool:
    field, constants = runtime.field, runtime.layout.constants
    reasons = {value for name, value in constants.items() if "Blocked" in name or name == "ThreadMigrating"}
    in_call = field(tso, "StgTSO.bound")
    return (
        constants["ThreadRunGHC"] <= field(tso, "StgTSO.what_next") <= constants["ThreadComplete"]
        and field(tso, "StgTSO.why_blocked") in reasons
        and field(tso, "StgTSO.cap") in runtime.capabilities
        and type_of_closure(runtime, field(tso, "StgTSO.bq"))
        in (ClosureType.BLOCKING_QUEUE, ClosureType.IND, ClosureType.CONSTR_NOCAF)
        and (not in_call or holds(is_task, runtime, field(in_call, "InCall.task")))
    )


def _stacks_fit(runtime: Runtime) -> bool:
    """The stack of each thread that has not finished ends in a stop frame, or in a link to more."""
    field, layout = runtime.field, runtime.layout
    is_collecting = collector_phase(runtime) is not Phase.NONE
    for tso in _some_threads(runtime):
        stack = field(tso, "StgTSO.stackobj")
        if type_of_closure(runtime, stack) not in (ClosureType.STACK, ClosureType.WHITEHOLE):
            return False
        # A stack that has just been copied may not have its frames yet.
        if field(tso, "StgTSO.what_next") >= layout.constants["ThreadKilled"] or is_collecting:
            continue
        end = (
            stack + layout.offset("StgStack.stack") + field(stack, "StgStack.stack_size") * runtime.word_size
        )
        if not stack < field(stack, "StgStack.sp") <= end:
            return False
        if not any(has_type(runtime, end - layout.sizes[name], kind) for name, kind in _STACK_ENDS.items()):
            return False
    return True


_CHECKS: dict[str, Callable[[Runtime], object]] = {
    "generations": lambda runtime: runtime.generations,
    "capabilities": _capabilities_fit,
    "block descriptors": _nurseries_fit,
    "threads": _threads_fit,
    "stacks": _stacks_fit,
}
_IN_HEAP = ("capabilities", "threads", "stacks")  # These follow pointers to closures.
