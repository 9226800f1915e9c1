"""The runtime's own aborts, which it calls internal errors, though the program is usually at fault."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from ...binary.closure_types import FUNCTIONS, UNEVALUATED, ClosureType
from ..messages import barf_facts, barf_message
from ..objects import allocated_under, describe, kind_of
from ..verdict import CrashKind, Verdict, sentence

if TYPE_CHECKING:
    from collections.abc import Iterator, Sequence

    from ...closure_decode import Closure
    from ...cstack.process import Process
    from ...rts.threads import Thread
    from ...stop import Stop
    from ..crash_site import CrashWords, Signatures
    from ..messages import Barf

_SAVED_WORDS = 12  # at the top of a C frame
_APPLICABLE = FUNCTIONS | UNEVALUATED | {ClosureType.PAP, ClosureType.BCO, ClosureType.CONTINUATION}
_COERCE = "Look for the unsafeCoerce, Dynamic cast or stable pointer that gave the value its type."
_VERIFY = "Run `ghc heap verify`. If the program uses nothing unsafe, report this to GHC."
_MEANINGS = {
    "out of bounds array|overlapping source": "-fcheck-prim-bounds caught a wrong index or range.",
    "incorrectly aligned": "A check of -falignment-sanitisation failed.",
    "absent arg": "GHC dropped a value that it took to be unused: a compiler bug, or unsafeCoerce's work.",
    "CAF .* GC'd": "A top-level value was collected while code unknown to the runtime still needed it.",
    "invalid adjustor|exec_to_writable": "freeHaskellFunPtr got a FunPtr that is freed, or no wrapper's.",
    "ASSERTION FAILED": "A check of the debug runtime failed; the source line says which.",
    "[Ff]ailed to (?:allocate|spawn)|mmap|Unable to commit": "The system refused memory or a thread.",
}


def _subject(process: Process, barf: Barf) -> str:
    """The message's format or, without it, the name of the code that gave up."""
    return barf.format or (barf.caller and barf.caller.function(process)) or ""


def applied_non_function(
    process: Process,
    stop: Stop,
    r1: int,
    threads: Sequence[Thread],
    barf: Barf,
    say: CrashWords,
    signs: Signatures,
) -> Verdict | None:
    if not re.fullmatch(r"stg_ap_\w+", _subject(process, barf)):
        return None
    chunk = stop.walker.bounds(threads[0].stack_object) if threads else range(0)
    value = _applied_value(process, stop, barf, chunk, r1)
    what = kind_of(stop, value) if value else "a value"
    return Verdict(
        CrashKind.APPLIED_NON_FUNCTION,
        sentence(f"{what} was applied as if it were a function, in {say.context_of(barf.caller)}"),
        [*barf_facts(process, barf), *_value_facts(stop, value, process.privacy.values)],
        ["Well-typed code cannot do that; a coercion or a damaged heap is likelier than a bug in GHC."],
        [_COERCE],
        signature=[what, *signs.haskell],
    )


def _applied_value(process: Process, stop: Stop, barf: Barf, chunk: range, in_r1: int) -> Closure | None:
    """It was in R1, which C code preserves: the outermost function to need that register has saved it."""
    size, r1 = stop.runtime.word_size, stop.runtime.machine.stg_registers["R1"]
    for frame, caller in reversed(list(zip(barf.frames, barf.frames[1:]))):
        function = process.function_at(frame.instruction)
        pushed = process.code.pushed_registers(function.start) if function else None
        if pushed is not None and r1 in pushed:
            return stop.closures.find(stop.memory.word(caller.sp - (pushed.index(r1) + 2) * size))
        if pushed is not None:
            continue
        start = max(frame.sp, caller.sp - _SAVED_WORDS * size)
        words = stop.memory.words(start, (caller.sp - start) // size)
        found = {index: stop.closures.find(word) for index, word in enumerate(words)}
        values = {index: value for index, value in found.items() if value and value.type not in _APPLICABLE}
        # GCC pushes x86-64's R1 straight after Sp. Other registers may hold closures too.
        after_sp = [values[n] for n, following in enumerate(words[1:]) if n in values and following in chunk]
        if values:
            likely = after_sp if after_sp and stop.runtime.machine.cpu == "x86_64" else list(values.values())
            return likely[0] if len(likely) == 1 else None
    return stop.closures.find(in_r1)


def _value_facts(stop: Stop, value: Closure | None, contents: bool) -> Iterator[str]:
    from ...values import Limits, show

    if value:
        shown = show(stop, value.address, Limits(depth=3, elements=5, characters=200, contents=contents))
        yield f"The value is {describe(stop, value)}: {shown}"
        if centres := allocated_under(stop, value):
            yield f"Its cost-centre stack is {centres}."


def entered_non_value(
    process: Process, stop: Stop, barf: Barf, say: CrashWords, signs: Signatures
) -> Verdict | None:
    entered = re.fullmatch(r"(\w+) object (?:\(%p\) )?entered!", _subject(process, barf))
    if not entered:
        return None
    value = stop.closures.find(barf.arguments[0]) if barf.arguments else None
    return Verdict(
        CrashKind.ENTERED_NON_VALUE,
        f"An unlifted object ({entered[1]}) was evaluated as if it were an ordinary value, "
        f"in {say.context_of(barf.caller)}.",
        [*barf_facts(process, barf), *_value_facts(stop, value, process.privacy.values)],
        ["An unlifted value was coerced to a lifted type, or a stale pointer now leads to another object."],
        [_COERCE, "Run `ghc heap verify`, which looks for stale pointers."],
        signature=[re.sub("_(?:CLEAN|DIRTY)$", "", entered[1]), *signs.haskell],
    )


def runtime_abort(process: Process, barf: Barf, say: CrashWords, signs: Signatures) -> Verdict:
    message = barf_message(process, barf)
    meanings = [text for pattern, text in _MEANINGS.items() if re.search(pattern, message or "")]
    inside = f"in {say.context_of(barf.caller)}"
    return Verdict(
        CrashKind.RUNTIME_ABORT,
        f'The runtime aborted {inside}: "{message}"' if message else f"The runtime aborted {inside}.",
        barf_facts(process, barf),
        meanings,
        [] if meanings else [_VERIFY],
        signature=[_subject(process, barf), *signs.haskell],
    )
