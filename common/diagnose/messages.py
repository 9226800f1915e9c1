"""What the runtime or the C library printed before it aborted. A core has no standard error."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, NamedTuple

from .. import log
from ..errors import DamageError
from ..privacy import HIDDEN_WORD

if TYPE_CHECKING:
    from ..cstack.c_stack import CStack
    from ..cstack.frames import CFrame
    from ..cstack.process import Process

_CALL_SITE_BYTES = 48
_CONVERSION = r"%[-#0-9.]*(hh|h|ll|l|z)?([a-zA-Z%])"


class Barf(NamedTuple):
    """A call to the runtime's barf()."""

    frames: list[CFrame]  # from abort() to barf itself
    caller: CFrame | None
    format: str | None
    arguments: list[int]


def find_barf(process: Process, stack: CStack) -> Barf | None:
    frames = stack.frames
    barf = stack.frame_in("barf", "vbarf")
    if barf is None:
        # It has no name. Its callee prints "internal error: ", and may abort from a separate, cold part.
        own = stack.own_frames(16)
        barf = own[1] if len(own) > 1 and _reports_errors(process, own[1]) else None
    if barf is None:
        return None
    depth = frames.index(barf) + 1
    caller = frames[depth] if depth < len(frames) else stack.haskell_caller
    site = range(caller.pc - _CALL_SITE_BYTES, caller.pc) if caller else range(0)
    # Cmm code may load the format into another register first, but has no other string nearby.
    strings = list(process.strings_used_in(site, first_argument=depth < len(frames)))
    arguments = process.code.variadic_arguments(range(barf.sp, caller.sp)) if caller else ()
    return Barf(frames[:depth], caller, strings[-1] if strings else None, list(arguments))


def _reports_errors(process: Process, frame: CFrame) -> bool:
    callee = process.callee(frame.pc)
    extent = process.function_at(callee) if callee else None
    texts = process.strings_used_in(extent) if extent else ()
    return any(text.endswith("internal error: ") for text in texts)


def barf_message(process: Process, barf: Barf) -> str | None:
    """An argument that cannot be recovered stays as its conversion."""
    arguments = iter(barf.arguments)

    def convert(match: re.Match[str]) -> str:
        if match[2] not in "diuxps" or (word := next(arguments, None)) is None:
            return "%" if match[2] == "%" else match[0]
        if match[2] == "s":
            return process.constant_string(word, shortest=0) or match[0]
        bits = 64 if match[1] in ("l", "ll", "z") or match[2] == "p" else 32
        word %= 1 << bits
        if process.privacy.hides(word):
            return HIDDEN_WORD
        signed = word - (word >> bits - 1 << bits)
        return {"p": hex(word), "x": f"{word:x}", "u": str(word)}.get(match[2], str(signed))

    return re.sub(_CONVERSION, convert, barf.format).strip() if barf.format else None


def barf_facts(process: Process, barf: Barf) -> list[str]:
    if message := barf_message(process, barf):
        return [f'The runtime aborted with "internal error: {message}".']
    return ["The runtime aborted with an internal error, whose text is on the program's standard error."]


def libc_message(process: Process) -> str | None:
    """glibc keeps its last words, after their length, for debuggers to find."""
    symbol = process.images.symbol_named("__abort_msg")
    record = process.word_at(symbol.address) if symbol else None
    with log.skipping("the C library's message", DamageError):
        return process.memory.c_string(record + 4, 512).strip() if record else None
    return None
