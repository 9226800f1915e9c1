"""Runs inside gdb: stops a program again and again, and checks its threads, stacks and heap at each stop."""

import os
import random
import re
import signal
import threading
from collections import Counter

import gdb

import ghc_gdb
from ghc_common.binary.closure_types import ClosureType
from ghc_common.errors import TransientError
from ghc_common.heap.verify import verify
from ghc_common.rts.collector import collector_phase
from ghc_common.rts.releases import failed_check

ROSTER_SLOTS = 1024


def quietly(command):
    return gdb.execute(command, to_string=True)


def faults(seen, roster, with_heap):
    program = ghc_gdb.program()
    seen[collector_phase(program.runtime).name] += 1
    if failure := failed_check(program.runtime):
        yield f"the {failure} of an unknown release would be refused"
    try:
        threads = [thread for thread in program.threads.all if not thread.finished]
    except TransientError:
        seen["unreadable"] += 1
        return
    yield from program.threads.problems
    found = {thread.id for thread in threads}
    entries = memoryview(program.memory.read(roster, 8 * ROSTER_SLOTS)).cast("q")
    if missing := {entry for entry in entries if entry > 0} - found:
        yield f"threads {missing} are missing"
    if invented := {-entry for entry in entries} & found:
        yield f"threads {invented} have finished"
    if with_heap:
        seen["heaps"] += 1
        yield from damage()
    for thread in threads:
        _, activation, stack = program.backtrace(thread)
        seen["stacks"] += 1
        seen["in the interpreter"] += bool(program.interpreter_sp(thread))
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


def damage():
    try:
        quietly("ghc heap verify")
    except gdb.error as error:
        yield f"heap verify: {error}: {verify(ghc_gdb.program(), 2).problems}"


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


def by_instructions(chance, places):
    """Run to one of the runtime's busy places, then some instructions on. A seed fixes the stops."""
    # A collection, the first of them, always comes, whichever place the program never reaches.
    stops = [gdb.Breakpoint(f"*{address}", internal=True) for address in (chance.choice(places), places[0])]
    stops[1].ignore_count = 3
    stops[0].ignore_count = chance.randrange(3)
    quietly("continue")
    for stop in stops:
        stop.delete()
    for count in (chance.randrange(1, 8), chance.randrange(1, 30), chance.randrange(1, 120)):
        quietly(f"stepi {count}")
        yield


def through_function(_, places):
    """Each instruction from the start of the second place to its return, and those of what it calls."""
    stop = gdb.Breakpoint(f"*{places[1]}", internal=True)
    quietly("continue")
    stop.delete()
    entered = int(gdb.parse_and_eval("$sp"))
    quietly("set scheduler-locking step")
    while int(gdb.parse_and_eval("$sp")) <= entered:
        yield
        quietly("stepi")


def by_clock(chance, _):
    timer = threading.Timer(
        chance.uniform(0.001, 0.01), os.kill, (gdb.selected_inferior().pid, signal.SIGUSR2)
    )
    timer.start()
    quietly("continue")
    timer.join()
    yield


def sample(method, stops, roster, places, heap_every):
    quietly("handle SIGUSR2 stop nopass")
    chance, seen, found = random.Random(1), Counter(), []
    while seen["stops"] < stops:
        for _ in method(chance, places):
            seen["stops"] += 1
            with_heap = heap_every and seen["stops"] % heap_every == 0
            found += [f"{fault}\n{quietly('bt 4')}" for fault in faults(seen, roster, with_heap)]
    return {"seen": seen, "faults": found}
