"""Runs inside gdb: stops a program again and again, and checks every thread's stack at each stop."""

import os
import random
import re
import signal
import threading
from collections import Counter

import gdb

import ghc_gdb
from ghc_common.binary.closure_types import ClosureType

PLACES = (
    *("GarbageCollect", "scavenge_stack", "threadPaused", "threadStackOverflow", "threadStackUnderflow"),
    *("move_STACK", "stg_upd_frame_info", "stg_gc_noregs", "stg_ap_p_fast", "stg_catchzh", "raiseAsync"),
    *("stg_raisezh", "stg_atomicallyzh", "suspendThread", "resumeThread", "churn", "rts_lock", "StgReturn"),
)


def quietly(command):
    return gdb.execute(command, to_string=True)


def faults(seen):
    program = ghc_gdb.program()
    threads = [thread for thread in program.threads.all if not thread.finished]
    yield from program.threads.problems
    if not threads:
        yield "no threads"
    for thread in threads:
        _, activation, stack = program.backtrace(thread)
        seen["stacks"] += 1
        if activation:
            seen["in C" if activation.c_pc else "in Haskell"] += 1
            seen["skipped words"] += bool(stack.skipped_words)
            yield from differs_without_unwinder(program, thread, activation)
        if not stack.complete:
            yield f"thread {thread.id}: {stack.problem}"
        elif len(stack) and stack[-1].table.type != ClosureType.STOP_FRAME:
            yield f"thread {thread.id} has no stop frame"
        # The source allows calls only from lower levels to higher ones, so a stale frame breaks the order.
        names = {key: program.names.of_table(program.tables.at(key)) for key in set(stack.keys)}
        levels = {key: level(name) for key, name in names.items() if not is_thunk(program, key)}
        order = [levels[key] for key in stack.keys if levels.get(key) is not None]
        if activation and (running := level(program.names.of_code(activation.pc))) is not None:
            order.insert(0, running)
        if order != sorted(order, reverse=True):
            yield f"thread {thread.id} has frames that the source does not allow:\n{quietly('ghc stack')}"


def is_thunk(program, key):
    return program.tables.at(key).type.name.startswith("THUNK")


def level(name):
    """Level 4 is left out: its calls are made lazily, from anywhere."""
    match = re.match(r"level([0-3])_", name.name or "")
    return int(match[1]) if match else None


def differs_without_unwinder(program, thread, unwound):
    if unwound.found_by == "unwinding":
        program.backend.native_frames = lambda *_: None
        searched = program.activation(thread)
        del program.backend.native_frames
        if searched is None or (searched.sp, searched.pc) != (unwound.sp, unwound.pc):
            yield f"searching the C stack gave {searched}, unwinding {unwound}"


def by_instructions(chance):
    """Run to one of the runtime's busy places, then some instructions on. A seed fixes the stops."""
    images = ghc_gdb.program().runtime.images
    known = [symbol.address for symbol in map(images.symbol_named, PLACES) if symbol]
    # A collection always comes, whichever place the program never reaches.
    stops = [gdb.Breakpoint(f"*{address}", internal=True) for address in (chance.choice(known), known[0])]
    stops[0].ignore_count = chance.randrange(3)
    quietly("continue")
    for stop in stops:
        stop.delete()
    for count in (chance.randrange(1, 8), chance.randrange(1, 30), chance.randrange(1, 120)):
        quietly(f"stepi {count}")
        yield


def through_thread_creation(_):
    stop = gdb.Breakpoint("*createStrictIOThread", internal=True)
    quietly("continue")
    stop.delete()
    while gdb.newest_frame().name() == "createStrictIOThread":
        yield
        quietly("nexti")


def by_clock(chance):
    timer = threading.Timer(
        chance.uniform(0.001, 0.01), os.kill, (gdb.selected_inferior().pid, signal.SIGUSR2)
    )
    timer.start()
    quietly("continue")
    timer.join()
    yield


def sample(method, stops, seed):
    quietly("handle SIGUSR2 stop nopass")
    chance, seen, found = random.Random(seed), Counter(), []
    while seen["stops"] < stops:
        for _ in method(chance):
            seen["stops"] += 1
            found += [f"{fault}\n{quietly('bt 4')}" for fault in faults(seen)]
    return {"seen": seen, "faults": found}
