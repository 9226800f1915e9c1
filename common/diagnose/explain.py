"""From a stopped process to a verdict."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from .. import log
from ..errors import InspectError
from ..rts.cost_centres import ccs_of_thread
from ..target.signals import SI_USER, crash_of
from .crashes import DIAGNOSES
from .objects import cost_centre_line
from .pointers import access_fact, data_as_pointer
from .scene import Scene
from .verdict import CrashKind, Verdict

if TYPE_CHECKING:
    from collections.abc import Callable

    from ..cstack.process import Process


class Explanation(NamedTuple):
    verdict: Verdict
    scene: Scene | None  # None for a process that has not crashed


def explain(process: Process) -> Explanation:
    fault = crash_of(process.backend)
    scene = Scene(process, fault) if fault else None
    if scene is None or _aborted_from_outside(scene):
        return Explanation(_explain_stop(process), None)
    verdict = next(filter(None, (_tried(scene, diagnosis) for diagnosis in DIAGNOSES)), None) or _unknown(
        scene
    )
    facts = [*_signal_facts(scene), *verdict.facts, *_cost_centre_facts(scene)]
    return Explanation(verdict._replace(facts=facts), scene)


def _aborted_from_outside(scene: Scene) -> bool:
    """`timeout -s ABRT` and watchdogs ask a hung program for a core this way."""
    fault = scene.fault
    return fault.signal == "SIGABRT" and fault.code in (SI_USER, None) and not scene.frame_in("abort")


def _explain_stop(process: Process) -> Verdict:
    if process.stop is None:
        return Verdict(CrashKind.UNKNOWN, "The process has not crashed, and its Haskell side cannot be read.")
    from .hangs import explain_hang

    try:
        return explain_hang(process.stop, process.privacy)
    except InspectError as error:
        return Verdict(
            CrashKind.UNKNOWN, "The process has not crashed.", [f"Its threads cannot be read: {error}."]
        )


def _tried(scene: Scene, diagnosis: Callable[[Scene], Verdict | None]) -> Verdict | None:
    try:
        return diagnosis(scene)
    except InspectError as error:
        scene.problems.append(str(error))
        return None


def _unknown(scene: Scene) -> Verdict:
    known = scene.culprit or scene.runs[0].haskell_caller
    access = scene.access
    inferences = data_as_pointer(scene.process, access.address) if access else []
    return Verdict(
        CrashKind.UNKNOWN,
        f"The process stopped with {scene.fault.signal}{f' in {scene.context}' if known else ''}; "
        "the evidence does not show why.",
        inferences=inferences,
        next_steps=["Run `ghc heap verify`, and `ghc where` on the addresses above."] if scene.stop else [],
        signature=[scene.fault.signal, *scene.signature],
    )


def _signal_facts(scene: Scene) -> list[str]:
    fault = scene.fault
    place = f"at {scene.word(scene.pc)}" if scene.registers else "whose registers cannot be read"
    facts = [f"{fault.signal} in OS thread {fault.thread}, {place}."]
    if fault != scene.ending:
        facts.append(f"A handler caught that fault, and ended the process with {scene.ending.signal}.")
    if scene.access:
        facts.append(access_fact(scene, scene.access))
    return facts


def _cost_centre_facts(scene: Scene) -> list[str]:
    stop = scene.stop
    with log.skipping("the cost-centre stack", InspectError):
        if stop and scene.threads and stop.runtime.way.profiled:
            line = cost_centre_line(stop, ccs_of_thread(stop, scene.threads[0]))
            return [f"The thread's cost-centre stack is {line}."] if line else []
    return []
