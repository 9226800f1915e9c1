"""From a stopped process to a verdict."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from .. import log
from ..errors import InspectError
from ..rts.cost_centres import ccs_of_thread
from ..target.signals import SI_USER, crash_of
from .crash import Crash
from .crash_site import CrashWords, Signatures
from .crashes import diagnoses
from .objects import cost_centre_line
from .pointers import access_fact, data_as_pointer
from .scene import Scene, c_stack_of, callers_of
from .verdict import CrashKind, Verdict

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from ..cstack.process import Process
    from ..rts.threads import Thread
    from ..stop import Stop


class Explanation(NamedTuple):
    verdict: Verdict
    scene: Scene | None = None  # None for a process that has not crashed
    problems: Sequence[str] = ()  # that kept a diagnosis from finishing


def explain(process: Process) -> Explanation:
    fault = crash_of(process.backend)
    if fault is None:
        return Explanation(_explain_stop(process))
    crash = Crash(process, fault)
    stack = c_stack_of(process, crash)
    # `timeout -s ABRT` and watchdogs ask a hung program for a core this way.
    if (
        crash.fault.signal == "SIGABRT"
        and crash.fault.code in (SI_USER, None)
        and not stack.frame_in("abort")
    ):
        return Explanation(_explain_stop(process))
    callers = callers_of(process, crash, stack)
    scene = Scene(crash, stack, callers)
    say, signs = CrashWords(process, stack, callers), Signatures(process, stack, callers)
    problems = []
    for diagnosis in diagnoses(process, scene, say, signs):
        try:
            if verdict := diagnosis():
                break
        except InspectError as error:
            problems.append(str(error))
    else:
        where = f" in {say.context}" if stack.culprit or stack.haskell_caller else ""
        verdict = _unknown(process, crash, where, signs.place)
    facts = [*_signal_facts(process, crash), *verdict.facts]
    if process.stop and callers.threads:
        facts += _cost_centre_facts(process.stop, callers.threads[0])
    return Explanation(verdict._replace(facts=facts), scene, problems)


def _explain_stop(process: Process) -> Verdict:
    if process.stop is None:
        return Verdict(CrashKind.UNKNOWN, "The process has not crashed, and its Haskell side cannot be read.")
    from .hangs import explain_hang

    try:
        return explain_hang(process.stop, process.privacy)
    except InspectError as error:
        facts = [f"Its threads cannot be read: {error}."]
        return Verdict(CrashKind.UNKNOWN, "The process has not crashed.", facts)


def _unknown(process: Process, crash: Crash, where: str, signature: list[str]) -> Verdict:
    return Verdict(
        CrashKind.UNKNOWN,
        f"The process stopped with {crash.fault.signal}{where}; the evidence does not show why.",
        inferences=data_as_pointer(process, crash.access.address) if crash.access else [],
        next_steps=["Run `ghc heap verify`, and `ghc where` on the addresses above."] if process.stop else [],
        signature=[crash.fault.signal, *signature],
    )


def _signal_facts(process: Process, crash: Crash) -> Iterator[str]:
    place = f"at {crash.word(crash.pc)}" if crash.registers else "whose registers cannot be read"
    yield f"{crash.fault.signal} in OS thread {crash.fault.thread}, {place}."
    if crash.fault != crash.ending:
        yield f"A handler caught that fault, and ended the process with {crash.ending.signal}."
    if crash.access:
        yield access_fact(process, crash, crash.access)


def _cost_centre_facts(stop: Stop, thread: Thread) -> Iterator[str]:
    with log.skipping("the cost-centre stack", InspectError):
        if stop.runtime.way.profiled and (line := cost_centre_line(stop, ccs_of_thread(stop, thread))):
            yield f"The thread's cost-centre stack is {line}."
