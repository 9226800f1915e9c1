"""Crashes that the signal alone nearly explains."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...target.cpu.code import Refused
from ...target.signals import SI_TKILL
from ..verdict import CrashKind, Verdict

if TYPE_CHECKING:
    from ...cstack.c_stack import CStack
    from ...cstack.process import Process
    from ...target.backend import Fault
    from ..crash_site import CrashWords, Signatures

_BUS_ADRERR = 2
_FPE_INTDIV = 1
_RAISING = ("raise", "gsignal", "pthread_kill*", "__pthread_kill*", "tgkill")


def sent(fault: Fault, stack: CStack, say: CrashWords, signs: Signatures) -> Verdict:
    signal = fault.signal
    if fault.code == SI_TKILL and stack.frame_in(*_RAISING):
        return Verdict(
            CrashKind.SIGNAL_SENT,
            f"The program raised {signal} itself, in {say.context}.",
            inferences=[
                "If a crash handler raised it again, the first fault lies below the handler's frames."
            ],
            signature=[signal, *signs.place],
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


def truncated_mapping(process: Process, fault: Fault, say: CrashWords, signs: Signatures) -> Verdict | None:
    address = fault.address or 0
    mapping = process.memory.mapping_at(address)
    if fault.code != _BUS_ADRERR or not (mapping and mapping.path):
        return None
    return Verdict(
        CrashKind.TRUNCATED_MAPPING,
        f"The mapped file {process.file_name(address)} has no data at offset "
        f"{address - mapping.start + mapping.offset:,}, which was needed by {say.context}.",
        inferences=[
            "The file is shorter than its mapping, or was truncated while mapped; or its disk is full."
        ],
        next_steps=[
            "Compare the file's size with the length that was mapped, and look for what rewrites it."
        ],
        signature=signs.place,
    )


def illegal_instruction(process: Process, pc: int, say: CrashWords, signs: Signatures) -> Verdict:
    code = process.bytes_at(pc, 8)
    inferences, steps = [], []
    if (refused := process.code.refused(pc)) is Refused.TRAP:
        inferences = ["That is ud2, a deliberate trap: __builtin_trap, a failed check, or unreachable code."]
    elif refused is Refused.EXTENSION:
        inferences = ["That is an AVX or BMI instruction, which this machine's CPU probably lacks."]
        steps = ["Rebuild the code without -march=native, -mavx or -mbmi."]
    return Verdict(
        CrashKind.ILLEGAL_INSTRUCTION,
        f"The CPU refused an instruction of {say.context}.",
        [f"The bytes at {pc:#x} are {code.hex(' ')}."] if code else [],
        inferences or ["The code is for a newer CPU, or a wild jump landed in something that is not code."],
        steps,
        signature=signs.place,
    )


def breakpoint_trap(say: CrashWords, signs: Signatures) -> Verdict:
    return Verdict(
        CrashKind.BREAKPOINT_TRAP,
        f"A breakpoint instruction raised SIGTRAP in {say.context}.",
        inferences=["That is deliberate: a failed check calls __builtin_debugtrap or G_BREAKPOINT."],
        next_steps=["Read the program's standard error, and the condition that guards the trap."],
        signature=signs.place,
    )


def arithmetic(fault: Fault, in_haskell: bool, say: CrashWords, signs: Signatures) -> Verdict:
    integer = fault.code in (_FPE_INTDIV, None)
    what = "An integer division by zero, or of the least integer by -1," if integer else "An arithmetic trap"
    guess = "`div` and `quot` check their divisor, so this is a primop such as quotInt#."
    return Verdict(
        CrashKind.ARITHMETIC_FAULT,
        f"{what} stopped {say.context}.",
        inferences=[guess] if integer and in_haskell else [],
        signature=signs.place,
    )
