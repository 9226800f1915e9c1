"""What the runtime or the C library printed before it aborted. A core has no standard error."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from ..errors import DamageError
from ..privacy import HIDDEN_WORD

if TYPE_CHECKING:
    from ..cstack.frames import CFrame
    from .scene import Scene

_CALL_SITE_BYTES = 48
_CONVERSION = re.compile(r"%[-#0-9.]*(hh|h|ll|l|z)?([a-zA-Z%])")
# An x86-64 va_list after one fixed argument: two offsets, then pointers to further and to saved arguments.
_VA_LIST_OFFSETS = 48
_REGISTER_ARGUMENTS = 5


class Barf(NamedTuple):
    """A call to the runtime's barf()."""

    frames: list[CFrame]  # from abort() to barf itself
    caller: CFrame | None
    format: str | None
    arguments: list[int]


def find_barf(scene: Scene) -> Barf | None:
    frames = scene.c_frames
    barf = scene.frame_in("v?barf")
    if barf is None:
        # It has no name. Its callee prints "internal error: ", and may abort from a separate, cold part.
        own = [frame for frame in frames[:16] if not scene.process.in_system_library(frame.pc)]
        barf = own[1] if len(own) > 1 and _reports_errors(scene, own[1]) else None
    if barf is None:
        return None
    depth = frames.index(barf) + 1
    caller = frames[depth] if depth < len(frames) else scene.runs[0].haskell_caller
    site = range(caller.pc - _CALL_SITE_BYTES, caller.pc) if caller else range(0)
    # Cmm code may load the format into another register first, but has no other string nearby.
    strings = list(scene.process.strings_used_in(site, first_argument=depth < len(frames)))
    return Barf(frames[:depth], caller, strings[-1] if strings else None, _arguments(scene, barf, caller))


def _reports_errors(scene: Scene, frame: CFrame) -> bool:
    callee = scene.process.callee(frame.pc)
    extent = scene.process.function_at(callee) if callee else None
    return extent is not None and any(
        text.endswith("internal error: ") for text in scene.process.strings_used_in(extent)
    )


def _arguments(scene: Scene, barf: CFrame, caller: CFrame | None) -> list[int]:
    if caller is None or not scene.process.is_x86_64:
        return []
    words = scene.process.stack_words(barf.sp)[1][: (caller.sp - barf.sp) // 8]
    with suppress(DamageError):
        for offsets, further, saved in zip(words, words[1:], words[2:]):
            if offsets >> 32 == _VA_LIST_OFFSETS and barf.sp <= saved < caller.sp <= further:
                return list(scene.process.memory.words(saved + 8, _REGISTER_ARGUMENTS))
    return []


def barf_message(scene: Scene, barf: Barf) -> str | None:
    """An argument that cannot be recovered stays as its conversion."""
    arguments = iter(barf.arguments)

    def convert(match: re.Match[str]) -> str:
        if match[2] not in "diuxps" or (word := next(arguments, None)) is None:
            return "%" if match[2] == "%" else match[0]
        if match[2] == "s":
            return scene.process.constant_string(word, shortest=0) or match[0]
        bits = 64 if match[1] in ("l", "ll", "z") or match[2] == "p" else 32
        word %= 1 << bits
        if scene.privacy.hides(word):
            return HIDDEN_WORD
        signed = word - (word >> bits - 1 << bits)
        return {"p": hex(word), "x": f"{word:x}", "u": str(word)}.get(match[2], str(signed))

    return _CONVERSION.sub(convert, barf.format).strip() if barf.format else None


def libc_message(scene: Scene) -> str | None:
    """glibc keeps its last words, after their length, for debuggers to find."""
    symbol = scene.process.images.symbol_named("__abort_msg")
    record = scene.process.word_at(symbol.address) if symbol else None
    with suppress(DamageError):
        return scene.process.memory.c_string(record + 4, 512).strip() if record else None
    return None
