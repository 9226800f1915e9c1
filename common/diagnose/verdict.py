"""What triage concludes about a crash, an exception or a hang."""

from __future__ import annotations

from enum import StrEnum
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ..rts.threads import Thread


class CrashKind(StrEnum):
    HASKELL_BAD_ACCESS = "haskell-bad-access"
    BAD_CLOSURE = "bad-closure"
    TRUNCATED_MAPPING = "truncated-mapping"
    FOREIGN_CALL_FAULT = "foreign-call-fault"
    C_FAULT = "c-fault"
    C_ABORT = "c-abort"
    C_STACK_OVERFLOW = "c-stack-overflow"
    C_FINALIZER = "c-finalizer"
    BAD_FUNCTION_POINTER = "bad-function-pointer"
    FREED_FUNPTR = "freed-funptr"
    FREED_STABLE_POINTER = "freed-stable-pointer"
    APPLIED_NON_FUNCTION = "applied-non-function"
    ENTERED_NON_VALUE = "entered-non-value"
    RUNTIME_ABORT = "runtime-abort"
    HEAP_CORRUPTION = "heap-corruption"
    COLLECTOR_FAULT = "collector-fault"
    RUNTIME_FAULT = "runtime-fault"
    LINKER_INITIALIZER = "linker-initializer"
    ILLEGAL_INSTRUCTION = "illegal-instruction"
    BREAKPOINT_TRAP = "breakpoint-trap"
    ARITHMETIC_FAULT = "arithmetic-fault"
    SIGNAL_SENT = "signal-sent"
    RUNTIME_EXIT = "runtime-exit"
    OUT_OF_MEMORY = "out-of-memory"
    UNKNOWN = "unknown"


class Verdict(NamedTuple):
    """All text is whole sentences, which nothing parses. Words and labels in them come from `Privacy`."""

    kind: str  # a member of a StrEnum: each family of diagnoses has its own, listed in docs/triage.md
    summary: str  # one sentence
    facts: Sequence[str] = ()  # read from the target
    inferences: Sequence[str] = ()  # likely, but not proved
    next_steps: Sequence[str] = ()
    threads: Sequence[Thread] = ()  # whose stacks to show, the most telling first
    # With `kind`, what identifies the cause: names, and never addresses, thread ids, counts or line numbers.
    signature: Sequence[str] = ()


def sentence(text: str) -> str:
    return f"{text[0].upper()}{text[1:]}."
