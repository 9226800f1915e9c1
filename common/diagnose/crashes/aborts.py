"""The runtime's own aborts, which it calls internal errors, though the program is usually at fault."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ...binary.closure_types import FUNCTIONS, UNEVALUATED, ClosureType
from ...values import Limits, show
from ..messages import barf_message
from ..objects import allocated_under, closure_or_none, describe, kind_of
from ..verdict import Verdict

if TYPE_CHECKING:
    from ...closure_decode import Closure
    from ...stop import Stop
    from ..messages import Barf
    from ..scene import Scene

_SAVED_WORDS = 12  # at the top of a C frame
# x86-64: a function that starts by saving registers, and then makes room for its locals.
_PUSH, _PUSH_R1, _SET_FRAME_POINTER = re.compile(rb"[\x53\x55]|\x41[\x54-\x57]"), b"\x53", b"\x48\x89\xe5"
_PLAIN_PROLOGUE = re.compile(
    rb"(?:\xf3\x0f\x1e\xfa)?(?:\x50\x58)?((?:%b|%b)*)(\x48[\x81\x83]\xec)?"
    % (_PUSH.pattern, _SET_FRAME_POINTER)
)
_APPLICABLE = FUNCTIONS | UNEVALUATED | {ClosureType.PAP, ClosureType.BCO, ClosureType.CONTINUATION}
_COERCE = "Look for the unsafeCoerce, Dynamic cast or stable pointer that gave the value its type."
_MEANINGS = {
    "out of bounds array|overlapping source": "-fcheck-prim-bounds caught a wrong index or range.",
    "incorrectly aligned": "A check of -falignment-sanitisation failed.",
    "absent arg": "GHC dropped a value that it took to be unused: a compiler bug, or unsafeCoerce's work.",
    "CAF .* GC'd": "A top-level value was collected while code unknown to the runtime still needed it.",
    "invalid adjustor|exec_to_writable": "freeHaskellFunPtr got a FunPtr that is freed, or no wrapper's.",
    "ASSERTION FAILED": "A check of the debug runtime failed; the source line says which.",
    "[Ff]ailed to (?:allocate|spawn)|mmap|Unable to commit": "The system refused memory or a thread.",
}


def message_facts(scene: Scene) -> list[str]:
    if scene.barf is None:
        return []
    message = barf_message(scene, scene.barf)
    return [
        f'The runtime aborted with "internal error: {message}".'
        if message
        else "The runtime aborted with an internal error, whose text is on the program's standard error."
    ]


def _subject(scene: Scene) -> str:
    """The message's format or, without it, the name of the code that gave up."""
    barf = scene.barf
    return barf.format or (barf.caller and scene.function_name(barf.caller)) or "" if barf else ""


def applied_non_function(scene: Scene) -> Verdict | None:
    stop, barf = scene.stop, scene.barf
    if not (stop and barf and re.fullmatch(r"stg_ap_\w+", _subject(scene))):
        return None
    value = _applied_value(scene, stop, barf)
    what = kind_of(stop, value) if value else "a value"
    return Verdict(
        "applied-non-function",
        f"{what[0].upper()}{what[1:]} was applied as if it were a function, in {scene.context_of_abort}.",
        [*message_facts(scene), *(_value_facts(scene, stop, value) if value else [])],
        ["Well-typed code cannot do that; a coercion or a damaged heap is likelier than a bug in GHC."],
        [_COERCE],
        signature=[what, *scene.haskell_signature()],
    )


def _applied_value(scene: Scene, stop: Stop, barf: Barf) -> Closure | None:
    """It was in R1, which C code preserves: the outermost function to need that register has saved it."""
    size = stop.runtime.word_size
    chunk = range(*stop.walker.bounds(scene.threads[0].stack_object)) if scene.threads else range(0)
    for frame, caller in reversed(list(zip(barf.frames, barf.frames[1:]))):
        function = scene.process.function_at(frame.instruction) if scene.process.is_x86_64 else None
        if prologue := function and _PLAIN_PROLOGUE.match(scene.process.bytes_at(function.start, 32)):
            pushes = _PUSH.findall(prologue[1].replace(_SET_FRAME_POINTER, b""))
            if _PUSH_R1 in pushes:
                return closure_or_none(
                    stop, stop.memory.word(caller.sp - (pushes.index(_PUSH_R1) + 2) * size)
                )
            if prologue[2]:
                continue
        start = max(frame.sp, caller.sp - _SAVED_WORDS * size)
        words = stop.memory.words(start, (caller.sp - start) // size)
        found = {index: closure_or_none(stop, word) for index, word in enumerate(words)}
        values = {index: value for index, value in found.items() if value and value.type not in _APPLICABLE}
        # GCC pushes x86-64's R1 straight after Sp. Other registers may hold closures too.
        after_sp = [
            value for index, value in values.items() if words[index + 1 :][:1] and words[index + 1] in chunk
        ]
        if values:
            likely = after_sp if after_sp and scene.process.is_x86_64 else list(values.values())
            return likely[0] if len(likely) == 1 else None
    return closure_or_none(stop, scene.stg_register("R1"))


def _value_facts(scene: Scene, stop: Stop, value: Closure) -> list[str]:
    shown = show(
        stop, value.address, Limits(depth=3, elements=5, characters=200, contents=scene.privacy.values)
    )
    centres = allocated_under(stop, value)
    return [
        f"The value is {describe(stop, value)}: {shown}",
        *([f"Its cost-centre stack is {centres}."] if centres else []),
    ]


def entered_non_value(scene: Scene) -> Verdict | None:
    stop, barf = scene.stop, scene.barf
    entered = re.fullmatch(r"(\w+) object (?:\(%p\) )?entered!", _subject(scene))
    if not (stop and barf and entered):
        return None
    value = closure_or_none(stop, barf.arguments[0]) if barf.arguments else None
    return Verdict(
        "entered-non-value",
        f"An unlifted object ({entered[1]}) was evaluated as if it were an ordinary value, "
        f"in {scene.context_of_abort}.",
        [*message_facts(scene), *(_value_facts(scene, stop, value) if value else [])],
        ["An unlifted value was coerced to a lifted type, or a stale pointer now leads to another object."],
        [_COERCE, "Run `ghc heap verify`, which looks for stale pointers."],
        signature=[re.sub("_(?:CLEAN|DIRTY)$", "", entered[1]), *scene.haskell_signature()],
    )


def runtime_abort(scene: Scene) -> Verdict | None:
    barf = scene.barf
    if barf is None:
        return None
    message = barf_message(scene, barf)
    meanings = [text for pattern, text in _MEANINGS.items() if re.search(pattern, message or "")]
    inside = f"in {scene.context_of_abort}"
    return Verdict(
        "runtime-abort",
        f'The runtime aborted {inside}: "{message}"' if message else f"The runtime aborted {inside}.",
        message_facts(scene),
        meanings,
        []
        if meanings
        else ["Run `ghc heap verify`. If the program uses nothing unsafe, report this to GHC."],
        signature=[_subject(scene), *scene.haskell_signature()],
    )
