"""A crash in the garbage collector or a heap profiler, which means that the heap was damaged before."""

from __future__ import annotations

import re
from itertools import chain
from typing import TYPE_CHECKING

from ... import log
from ...errors import InspectError
from ..damage import Findings, find_damage, findings, overrun_into
from ..messages import barf_facts
from ..objects import heap_bytes
from ..verdict import CrashKind, Verdict

if TYPE_CHECKING:
    from ...cstack.process import Process
    from ...privacy import Privacy
    from ...stop import Stop
    from ..crash_site import Signatures
    from ..messages import Barf
    from ..scene import Scene

# Who was walking the heap: by the names of its functions, and by the messages that they hold.
_WALKERS = (
    ("The retainer profiler", "retainerProfile traverseWorkStack", r"Invalid object (?:\*c|found|in isRet)"),
    ("The heap profiler", "heapCensus* LdvCensus*", r"heapCensus, |Invalid object in process"),
    ("The debug runtime's heap check", "checkSanity checkClosure* checkHeap*", r"checkClosure"),
    (
        "The garbage collector",
        "GarbageCollect gcWorkerThread evacuate* scavenge_* "
        "nonmovingMark* nonmovingSweep* nonmovingConcurrentMark*",
        r"evacuate|scavenge\w*: |eval_thunk_selector|update_fwd|thread_sta|mark_closure|Strange closure",
    ),
)
_DAMAGE_MESSAGES = r"(?i)strange|weird|invalid|unknown object|evacuate|not WEAK|check|assert"
_MAX_VERIFIED_BYTES = 1 << 30
_SHOWN_PROBLEMS = 3
_NO_DAMAGE = "The collector seldom fails unless the heap is damaged, but no damaged object was found."
_NEIGHBOUR = "The byte array before that object may have been overrun."
_REVIEW = (
    "Rebuild with -fcheck-prim-bounds; review unsafe writes, unsafeCoerce and pointers that C code keeps."
)


def sanity_advice(stop: Stop) -> str:
    lead = "Run" if stop.runtime.way.debug else "Link with -debug and run"
    return f"{lead} with +RTS -DS -A64k, which checks the heap often and stops nearer the cause."


def heap_corruption(
    process: Process, stop: Stop, scene: Scene, barf: Barf | None, signs: Signatures
) -> Verdict | None:
    crash, stack, callers = scene
    gave_up = barf and (barf.format is None or re.search(_DAMAGE_MESSAGES, barf.format))
    by_name = (who for who, names, _ in _WALKERS if stack.frame_in(*names.split()))
    by_message = (who for who, _, messages in _WALKERS if stack.frame_using(messages))
    walker = next(chain(by_name, by_message), None) if gave_up or crash.access else None
    if walker is None:
        return None
    found = Findings()
    with log.skipping("the search for damage", InspectError):
        damage = find_damage(stop, crash, stack.own_frames(32))
        found = findings(process, stop, crash, damage) if damage else _verified(stop, process.privacy)
    inferences = [*found.inferences, *([] if found.words else [_NO_DAMAGE])]
    if callers.threads or callers.bystander:
        inferences.append("The damage was done earlier: the Haskell frames show only when it was noticed.")
    failing = barf.caller if barf else stack.culprit
    return Verdict(
        CrashKind.HEAP_CORRUPTION if found.words else CrashKind.COLLECTOR_FAULT,
        f"{walker} crashed on a damaged heap: {found.words}." if found.words else f"{walker} crashed.",
        [*(barf_facts(process, barf) if barf else ()), *found.facts],
        inferences,
        [*["Run `ghc heap verify`."] * (not found.words), _REVIEW, sanity_advice(stop)],
        signature=found.signature or [signs.of_frame(failing)],
    )


def _verified(stop: Stop, privacy: Privacy) -> Findings:
    """When the registers give nothing away, check the whole heap."""
    if heap_bytes(stop) > _MAX_VERIFIED_BYTES:
        return Findings(inferences=["The heap is too large to check unasked."])
    from ...heap.verify import verify

    verdict = verify(stop, limit=_SHOWN_PROBLEMS)
    if not verdict.problems:
        return Findings(inferences=[f"The heap's check is incomplete: {why}." for why in verdict.unchecked])
    first = verdict.problems[0]
    sentences = [problem.sentence(privacy) for problem in verdict.problems]
    facts = [f"A check of the whole heap found that {sentence}." for sentence in sentences]
    overrun = overrun_into(stop, first.holder) if first.holder else Findings()
    if not overrun.is_overrun:
        return Findings(sentences[0], facts, [], [first.kind, first.holder_name])
    return Findings(sentences[0], [*facts, *overrun.facts], [_NEIGHBOUR], overrun.signature)
