"""What a thread holds while it is executing: registers, and frames that it may be halfway through writing."""

from __future__ import annotations

from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from ..closure_types import ClosureType
from ..errors import DamageError

if TYPE_CHECKING:
    from ..live_sp import Activation
    from ..program import Program
    from ..threads import Thread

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
    srts: list[int]  # of the code that is executing
    guesses: list[tuple[int, int]]  # words that may be pointers, each after its address on the stack, or 0


def running_threads(program: Program) -> list[Running]:
    found = []
    with suppress(DamageError):
        for thread in program.threads.running():
            with suppress(DamageError):
                found.append(_running(program, thread))
    return found


def _running(program: Program, thread: Thread) -> Running:
    activation = program.activation(thread)
    stack = program.closures.at(thread.stack_object).address
    if activation is None or activation.sp is None:
        return Running(thread, None, stack, None, [], [])
    word, (start, end) = program.runtime.word_size, program.walker.bounds(stack)
    code = program.names.table_before(activation.pc - (activation.c_pc is not None))
    srts = [program.tables.srt(code)] if code else []
    guesses = [(0, value) for value in _registers(program, thread, activation)]
    chunk = program.walker.walk(stack, activation.sp, max_chunks=1)
    settled = end
    if len(chunk):
        settled = activation.sp + chunk.skipped_words * word
        with suppress(DamageError):
            for frame in islice(program.frames.between(settled, end), _UNSETTLED_FRAMES):
                if frame.table.type == ClosureType.UNDERFLOW_FRAME:
                    break
                guesses.append((frame.address, program.tables.srt(frame.table)))
                settled += program.frames.size(frame.address, frame.table) * word
    low = max(start, activation.sp - (_WORDS_BELOW_SP * word if activation.c_pc is None else 0))
    guesses += zip(range(low, settled, word), program.memory.words(low, (settled - low) // word))
    return Running(thread, activation.os_thread, stack, settled, [srt for srt in srts if srt], guesses)


def _registers(program: Program, thread: Thread, activation: Activation) -> list[int]:
    runtime, word = program.runtime, program.runtime.word_size
    values = [*(activation.registers or program.backend.registers(activation.os_thread)).values()]
    if "R2" not in runtime.machine.stg_registers:
        values += [runtime.field(thread.capability, name) for name in _REGISTERS_IN_MEMORY]
    below = 0 if activation.c_pc is None else _C_STACK_WORDS
    with suppress(DamageError):
        values += program.memory.words(activation.c_sp - below * word, below + _C_STACK_WORDS)
    return values
