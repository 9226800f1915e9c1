"""The runtime's own aborts, which it calls internal errors, though the program is usually at fault."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ...binary.closure_types import FUNCTIONS, UNEVALUATED, ClosureType
from ...values import Limits, show
from ..messages import barf_message, find_barf
from ..objects import allocated_under, closure_or_none, describe, kind_of
from ..verdict import CrashKind, Verdict

if TYPE_CHECKING:
    from ...closure_decode import Closure
    from ...cstack.process import Process
    from ...stop import Stop
    from ..messages import Barf
    from ..scene import Scene

_SAVED_WORDS = 12  # at the top of a C frame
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


def message_facts(process: Process, barf: Barf | None) -> list[str]:
    if barf is None:
        return []
    message = barf_message(process, barf)
    return [
        f'The runtime aborted with "internal error: {message}".'
        if message
        else "The runtime aborted with an internal error, whose text is on the program's standard error."
    ]


def _subject(process: Process, barf: Barf) -> str:
    """The message's format or, without it, the name of the code that gave up."""
    return barf.format or (barf.caller and barf.caller.function(process)) or ""


def applied_non_function(scene: Scene) -> Verdict | None:
    stop, barf = scene.stop, find_barf(scene)
    if not (stop and barf and re.fullmatch(r"stg_ap_\w+", _subject(scene.process, barf))):
        return None
    value = _applied_value(scene, stop, barf)
    what = kind_of(stop, value) if value else "a value"
    return Verdict(
        CrashKind.APPLIED_NON_FUNCTION,
        f"{what[0].upper()}{what[1:]} was applied as if it were a function, "
        f"in {scene.context_of(barf.caller)}.",
        [*message_facts(scene.process, barf), *(_value_facts(scene, stop, value) if value else [])],
        ["Well-typed code cannot do that; a coercion or a damaged heap is likelier than a bug in GHC."],
        [_COERCE],
        signature=[what, *scene.haskell_signature()],
    )


def _applied_value(scene: Scene, stop: Stop, barf: Barf) -> Closure | None:
    """It was in R1, which C code preserves: the outermost function to need that register has saved it."""
    size, r1 = stop.runtime.word_size, stop.runtime.machine.stg_registers["R1"]
    chunk = range(*stop.walker.bounds(scene.threads[0].stack_object)) if scene.threads else range(0)
    for frame, caller in reversed(list(zip(barf.frames, barf.frames[1:]))):
        function = scene.process.function_at(frame.instruction)
        pushed = scene.process.code.pushed_registers(function.start) if function else None
        if pushed is not None and r1 in pushed:
            return closure_or_none(stop, stop.memory.word(caller.sp - (pushed.index(r1) + 2) * size))
        if pushed is not None:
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
            likely = after_sp if after_sp and stop.runtime.machine.cpu == "x86_64" else list(values.values())
            return likely[0] if len(likely) == 1 else None
    return closure_or_none(stop, scene.stg_register("R1"))


def _value_facts(scene: Scene, stop: Stop, value: Closure) -> list[str]:
    shown = show(
        stop,
        value.address,
        Limits(depth=3, elements=5, characters=200, contents=scene.process.privacy.values),
    )
    centres = allocated_under(stop, value)
    return [
        f"The value is {describe(stop, value)}: {shown}",
        *([f"Its cost-centre stack is {centres}."] if centres else []),
    ]


def entered_non_value(scene: Scene) -> Verdict | None:
    stop, barf = scene.stop, find_barf(scene)
    entered = barf and re.fullmatch(r"(\w+) object (?:\(%p\) )?entered!", _subject(scene.process, barf))
    if not (stop and barf and entered):
        return None
    value = closure_or_none(stop, barf.arguments[0]) if barf.arguments else None
    return Verdict(
        CrashKind.ENTERED_NON_VALUE,
        f"An unlifted object ({entered[1]}) was evaluated as if it were an ordinary value, "
        f"in {scene.context_of(barf.caller)}.",
        [*message_facts(scene.process, barf), *(_value_facts(scene, stop, value) if value else [])],
        ["An unlifted value was coerced to a lifted type, or a stale pointer now leads to another object."],
        [_COERCE, "Run `ghc heap verify`, which looks for stale pointers."],
        signature=[re.sub("_(?:CLEAN|DIRTY)$", "", entered[1]), *scene.haskell_signature()],
    )


def runtime_abort(scene: Scene) -> Verdict | None:
    barf = find_barf(scene)
    if barf is None:
        return None
    message = barf_message(scene.process, barf)
    meanings = [text for pattern, text in _MEANINGS.items() if re.search(pattern, message or "")]
    inside = f"in {scene.context_of(barf.caller)}"
    return Verdict(
        CrashKind.RUNTIME_ABORT,
        f'The runtime aborted {inside}: "{message}"' if message else f"The runtime aborted {inside}.",
        message_facts(scene.process, barf),
        meanings,
        []
        if meanings
        else ["Run `ghc heap verify`. If the program uses nothing unsafe, report this to GHC."],
        signature=[_subject(scene.process, barf), *scene.haskell_signature()],
    )
