"""A crash in the garbage collector or a heap profiler, which means that the heap was damaged before."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ... import log
from ...errors import InspectError
from ...rts.blocks import Blocks
from ..damage import Findings, find_damage, findings, overrun_into
from ..messages import find_barf
from ..verdict import CrashKind, Verdict
from .aborts import message_facts

if TYPE_CHECKING:
    from ...privacy import Privacy
    from ...stop import Stop
    from ..scene import Scene

# Who was walking the heap: by the names of its functions, and by the messages that they hold.
_WALKERS = (
    ("The retainer profiler", r"retainerProfile|traverseWorkStack", r"Invalid object (?:\*c|found|in isRet)"),
    ("The heap profiler", r"heapCensus\w*|LdvCensus\w+", r"heapCensus, |Invalid object in process"),
    ("The debug runtime's heap check", r"check(?:Sanity|Closure\w*|Heap\w*)", r"checkClosure"),
    (
        "The garbage collector",
        r"GarbageCollect|gcWorkerThread|evacuate\w*|scavenge_\w+|nonmoving(?:Mark|Sweep|ConcurrentMark)\w*",
        r"evacuate|scavenge\w*: |eval_thunk_selector|update_fwd|thread_sta|mark_closure|Strange closure",
    ),
)
_DAMAGE_MESSAGES = re.compile(r"(?i)strange|weird|invalid|unknown object|evacuate|not WEAK|check|assert")
_MAX_VERIFIED_BYTES = 1 << 30
_SHOWN_PROBLEMS = 3
_NEIGHBOUR = "The byte array before that object may have been overrun."
_REVIEW = (
    "Rebuild with -fcheck-prim-bounds; review unsafe writes, unsafeCoerce and pointers that C code keeps."
)


def sanity_advice(stop: Stop) -> str:
    lead = "Run" if stop.runtime.way.debug else "Link with -debug and run"
    return f"{lead} with +RTS -DS -A64k, which checks the heap often and stops nearer the cause."


def heap_corruption(scene: Scene) -> Verdict | None:
    walker = next((who for who, names, _ in _WALKERS if scene.frame_in(names)), None) or next(
        (who for who, _, messages in _WALKERS if scene.frame_using(messages)), None
    )
    barf = find_barf(scene)
    gave_up = barf and (barf.format is None or _DAMAGE_MESSAGES.search(barf.format))
    if walker is None or not (gave_up or scene.access) or scene.stop is None:
        return None
    found = Findings("", [], [], [])
    with log.skipping("the search for damage", InspectError):
        damage = find_damage(scene, scene.stop)
        found = (
            findings(scene, scene.stop, damage) if damage else _verified(scene.stop, scene.process.privacy)
        )
    inferences = list(found.inferences)
    if not found.words:
        inferences.append(
            "The collector seldom fails unless the heap is damaged, but no damaged object was found."
        )
    if scene.threads or scene.bystanders:
        inferences.append("The damage was done earlier: the Haskell frames show only when it was noticed.")
    failing = barf.caller if barf else scene.culprit
    return Verdict(
        CrashKind.HEAP_CORRUPTION if found.words else CrashKind.COLLECTOR_FAULT,
        f"{walker} crashed on a damaged heap: {found.words}." if found.words else f"{walker} crashed.",
        [*message_facts(scene.process, barf), *found.facts],
        inferences,
        [*["Run `ghc heap verify`."] * (not found.words), _REVIEW, sanity_advice(scene.stop)],
        signature=found.signature or [scene.c_signature(failing)],
    )


def _verified(stop: Stop, privacy: Privacy) -> Findings:
    """When the registers give nothing away, check the whole heap."""
    size = sum(group.end - group.start for group in stop.shared(Blocks).megablock_groups)
    if size > _MAX_VERIFIED_BYTES:
        return Findings("", [], ["The heap is too large to check unasked."], [])
    from ...heap.verify import verify

    verdict = verify(stop, limit=_SHOWN_PROBLEMS)
    if not verdict.problems:
        return Findings("", [], [f"The heap's check is incomplete: {why}." for why in verdict.unchecked], [])
    first = verdict.problems[0]
    sentences = [problem.sentence(privacy) for problem in verdict.problems]
    facts = [f"A check of the whole heap found that {sentence}." for sentence in sentences]
    overrun = overrun_into(stop, first.holder) if first.holder else Findings("", [], [], [])
    if not overrun.words:
        return Findings(sentences[0], facts, [], [first.kind, first.holder_name])
    return Findings(sentences[0], facts + overrun.facts, [_NEIGHBOUR], overrun.signature)
