"""The diagnoses. Each is a function from a Scene to a Verdict, or to None where it does not apply.

To add one, write the function, put it in `DIAGNOSES` before any that is more general, and list it in
docs/triage.md.
"""

from __future__ import annotations

from . import aborts, c_code, calls, closures, collector, haskell_code, linker, signals

DIAGNOSES = (
    c_code.stack_overflow,
    aborts.applied_non_function,
    aborts.entered_non_value,
    c_code.finalizer,
    collector.heap_corruption,
    aborts.runtime_abort,
    linker.initializer,
    c_code.abort,
    signals.sent,
    calls.freed_stable_pointer,
    calls.freed_function_pointer,
    calls.bad_function_pointer,
    closures.bad_closure,
    signals.truncated_mapping,
    signals.illegal_instruction,
    signals.breakpoint_trap,
    signals.arithmetic,
    haskell_code.bad_access,
    c_code.runtime_fault,
    c_code.fault,
)
