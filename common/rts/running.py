"""What a thread holds while it is executing: registers, and frames that it may be halfway through writing."""

from __future__ import annotations

from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from .. import log
from ..binary.closure_types import FRAMES, ClosureType
from ..binary.procedures import static_closures
from ..errors import DamageError
from ..target.cpu import code_in

if TYPE_CHECKING:
    from collections.abc import Iterable

    from ..binary.info_tables import InfoTable
    from ..cstack.live_sp import Activation
    from ..stop import Stop
    from .threads import Thread

# Code rewrites its own frame in place, and may have pushed others that it has not yet filled in.
_UNSETTLED_FRAMES = 3
_WORDS_BELOW_SP = 8  # It also writes a frame before it moves Sp over it.
_C_STACK_WORDS = 32  # on each side of the Haskell code's C stack pointer: spills, and what a callee saved
_REGISTERS_IN_MEMORY = [f"Capability.r.rR{number}" for number in range(1, 11)]


class Running(NamedTuple):
    thread: Thread
    os_thread: int | None
    stack: int  # the newest chunk
    settled_sp: int | None  # the frames from here on are exact; None if the saved stack pointer is to be used
    guesses: list[tuple[int, int]]  # words that may be pointers, each after its address on the stack, or 0


def running_threads(stop: Stop) -> list[Running]:
    found = []
    with log.skipping("the running threads", DamageError):
        for thread in stop.threads.running():
            with log.skipping("what a running thread holds", DamageError):
                found.append(_running(stop, thread))
    return found


def _running(stop: Stop, thread: Thread) -> Running:
    activation = stop.activation(thread)
    stack = stop.closures.at(thread.stack_object).address
    word, bounds = stop.runtime.word_size, stop.walker.bounds(stack)
    if activation is None and (sp := stop.interpreter_sp(thread)):
        # Above its first frame, the interpreter keeps the variables of the bytecode that it is running.
        first = sp + stop.walker.walk(stack, sp, max_chunks=1).skipped_words * word
        return Running(
            thread, None, stack, first, [(at, stop.memory.word(at)) for at in range(sp, first, word)]
        )
    if activation is None or activation.sp is None:
        return Running(thread, None, stack, None, [])
    code = stop.names.table_before(activation.pc - (activation.c_pc is not None))
    guesses = [(0, value) for value in _registers(stop, thread, activation, code)]
    chunk = stop.walker.walk(stack, activation.sp, max_chunks=1)
    settled = raw_end = activation.sp + chunk.skipped_words * word if len(chunk) else bounds.stop
    with log.skipping("a running thread's newest frames", DamageError):
        for frame in islice(stop.frames.between(settled, bounds.stop), _UNSETTLED_FRAMES):
            if frame.table.type == ClosureType.UNDERFLOW_FRAME:
                break
            guesses.append((frame.address, stop.tables.srt(frame.table)))
            guesses += [(f.address, f.value) for f in stop.frames.fields(frame) if f.is_pointer]
            settled += stop.frames.size(frame.address, frame.table) * word
            raw_end = settled if frame.table == code else raw_end
    low = max(bounds.start, activation.sp - _WORDS_BELOW_SP * word)
    words = list(zip(range(low, raw_end, word), stop.memory.words(low, (raw_end - low) // word)))
    guesses += [each for each in words if each[0] >= activation.sp or activation.c_pc is None]
    guesses += [(activation.sp, static) for static in _statics_of_code(stop, code, words)]
    return Running(thread, activation.os_thread, stack, settled, guesses)


def _statics_of_code(stop: Stop, code: InfoTable | None, words: list[tuple[int, int]]) -> list[int]:
    """What keeps the CAFs of the executing code alive.

    Branches share code, so the table before the pc may not be the one that it came through: the last
    frame that it returned to counts too. A static function has its SRT in its own closure.
    """
    frames = (table for _, value in reversed(words) if (table := stop.tables.find(value)))
    last = next((table for table in frames if table.type in FRAMES), None)
    found = [stop.tables.srt(table) for table in (code, last) if table]
    if code and code.type == ClosureType.FUN_STATIC and code.pointers:
        found += static_closures(stop.runtime, stop.tables, code)
    return found


def _registers(stop: Stop, thread: Thread, activation: Activation, code: InfoTable | None) -> list[int]:
    runtime, word = stop.runtime, stop.runtime.word_size
    actual = stop.backend.registers(activation.os_thread)
    values = [*(activation.registers or actual).values()]
    if "R2" not in runtime.machine.stg_registers:
        values += [runtime.field(thread.capability, name) for name in _REGISTERS_IN_MEMORY]
    with log.skipping("what a running thread has on the C stack", DamageError):
        values += [stop.memory.word(activation.c_sp + at) for at in _spills(stop, activation, code)]
        if activation.c_pc is not None:
            # What lies below the innermost frame is left over from earlier calls.
            innermost = min(actual[runtime.machine.c_sp], activation.c_sp)
            low = max(innermost, activation.c_sp - _C_STACK_WORDS * word)
            values += stop.memory.words(low, (activation.c_sp - low) // word)
    return values


def _spills(stop: Stop, activation: Activation, code: InfoTable | None) -> Iterable[int]:
    """Offsets from the C stack pointer. No spill outlives a return, so most of the area is stale."""
    word = stop.runtime.word_size
    offsets = code_in(stop.memory).spills(range(code.address, activation.pc)) if code else None
    if offsets is None:
        return range(0, _C_STACK_WORDS * word, word)
    # The code lowers the stack pointer by a word around a call.
    return {offset + lowered for offset in offsets for lowered in (0, word)}
