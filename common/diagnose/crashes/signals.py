"""Crashes that the signal alone nearly explains."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...target.cpu.code import Refused
from ...target.signals import SI_TKILL, was_sent
from ..verdict import CrashKind, Verdict

if TYPE_CHECKING:
    from ..scene import Scene

_BUS_ADRERR = 2
_FPE_INTDIV = 1


def sent(scene: Scene) -> Verdict | None:
    signal = scene.fault.signal
    if not was_sent(scene.fault):
        return None
    if scene.fault.code == SI_TKILL and (scene.frame_in("g?raise|(?:__)?pthread_kill.*|tgkill") is not None):
        return Verdict(
            CrashKind.SIGNAL_SENT,
            f"The program raised {signal} itself, in {scene.context}.",
            inferences=[
                "If a crash handler raised it again, the first fault lies below the handler's frames."
            ],
            signature=[signal, *scene.signature],
        )
    return Verdict(
        CrashKind.SIGNAL_SENT,
        f"{signal} was sent by kill(), and not raised by a fault.",
        inferences=[
            "The frames show only where the program happened to be, unless it sent the signal itself."
        ],
        next_steps=["Find the sender: a test runner, a watchdog or a user."],
        signature=[signal],
    )


def truncated_mapping(scene: Scene) -> Verdict | None:
    address = scene.fault.address or 0
    mapping = scene.process.memory.mapping_at(address)
    if (scene.fault.signal, scene.fault.code) != ("SIGBUS", _BUS_ADRERR) or not (mapping and mapping.path):
        return None
    return Verdict(
        CrashKind.TRUNCATED_MAPPING,
        f"The mapped file {scene.process.file_name(address)} has no data at offset "
        f"{address - mapping.start + mapping.offset:,}, which was needed by {scene.context}.",
        inferences=[
            "The file is shorter than its mapping, or was truncated while mapped; or its disk is full."
        ],
        next_steps=[
            "Compare the file's size with the length that was mapped, and look for what rewrites it."
        ],
        signature=scene.signature,
    )


def illegal_instruction(scene: Scene) -> Verdict | None:
    if scene.fault.signal != "SIGILL":
        return None
    code = scene.process.bytes_at(scene.pc, 8)
    inferences, steps = [], []
    if (refused := scene.process.code.refused(scene.pc)) is Refused.TRAP:
        inferences = ["That is ud2, a deliberate trap: __builtin_trap, a failed check, or unreachable code."]
    elif refused is Refused.EXTENSION:
        inferences = ["That is an AVX or BMI instruction, which this machine's CPU probably lacks."]
        steps = ["Rebuild the code without -march=native, -mavx or -mbmi."]
    return Verdict(
        CrashKind.ILLEGAL_INSTRUCTION,
        f"The CPU refused an instruction of {scene.context}.",
        [f"The bytes at {scene.pc:#x} are {code.hex(' ')}."] if code else [],
        inferences or ["The code is for a newer CPU, or a wild jump landed in something that is not code."],
        steps,
        signature=scene.signature,
    )


def breakpoint_trap(scene: Scene) -> Verdict | None:
    if scene.fault.signal != "SIGTRAP":
        return None
    return Verdict(
        CrashKind.BREAKPOINT_TRAP,
        f"A breakpoint instruction raised SIGTRAP in {scene.context}.",
        inferences=["That is deliberate: a failed check calls __builtin_debugtrap or G_BREAKPOINT."],
        next_steps=["Read the program's standard error, and the condition that guards the trap."],
        signature=scene.signature,
    )


def arithmetic(scene: Scene) -> Verdict | None:
    if scene.fault.signal != "SIGFPE":
        return None
    integer = scene.fault.code in (_FPE_INTDIV, None)
    what = "An integer division by zero, or of the least integer by -1," if integer else "An arithmetic trap"
    unchecked = integer and scene.in_haskell
    return Verdict(
        CrashKind.ARITHMETIC_FAULT,
        f"{what} stopped {scene.context}.",
        inferences=["`div` and `quot` check their divisor, so this is a primop such as quotInt#."]
        * unchecked,
        signature=scene.signature,
    )
