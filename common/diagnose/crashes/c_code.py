"""Crashes in C code: the user's, a library's or the runtime's."""

from __future__ import annotations

import re
from collections import Counter
from itertools import islice
from typing import TYPE_CHECKING

from ... import log
from ...errors import InspectError
from ...target.cpu.code import SI_KERNEL
from ...target.signals import was_sent
from ..messages import libc_message
from ..pointers import BadPointer, trouble
from ..verdict import CrashKind, Verdict
from .collector import sanity_advice
from .cplusplus import exception_type

if TYPE_CHECKING:
    from ...cstack.frames import CFrame
    from ...cstack.process import Process
    from ..scene import Scene

_STACK_PROBE_REACH = 1 << 16  # how far below its stack pointer a function may touch the stack
_LARGEST_FRAME = 1 << 32
_RECURSION = 8
_MAX_CALLS = 32
_ALLOCATOR = r"(?:__libc_|_int_)?(?:malloc|calloc|realloc|c?free)|malloc_consolidate|unlink_chunk"
_ALLOCATOR_MESSAGE = re.compile(r"free\(\)|[a-z]alloc\w*\(\)|double free|corrupted|munmap_chunk|malloc")
_COPYING = r"_*(?:mem(?:cpy|move|set|cmp))\w*"


def _sanitize(process: Process) -> str:
    if process.images.symbol_named("__asan_init"):
        return "Read AddressSanitizer's report, on the program's standard error."
    return "Run under valgrind, or build the C code with -fsanitize=address, to catch the first bad access."


def _hit_stack_end(scene: Scene) -> bool:
    process, address = scene.process, scene.fault.address
    sp = scene.registers.get(process.machine.c_sp)
    if scene.fault.signal != "SIGSEGV" or address is None or sp is None or address == scene.pc != 0:
        return False
    if "w" in process.permissions(address):
        # Writable memory faults only at a guard page, which glibc 2.42 puts inside a thread's stack.
        return abs(address - sp) <= _STACK_PROBE_REACH
    low = next((m.start for m in process.memory.mappings if m.end > sp and "w" in m.permissions), sp)
    # The kernel gives no address where it has found no room for a signal handler's frame.
    near = sp - _STACK_PROBE_REACH <= address < max(low, sp) or (scene.fault.code == SI_KERNEL and sp < low)
    return near and low - sp < _LARGEST_FRAME


def stack_overflow(scene: Scene) -> Verdict | None:
    if not _hit_stack_end(scene):
        return None
    process = scene.process
    sp = scene.registers[process.machine.c_sp]
    frames = [frame for run in scene.runs for frame in run.frames]
    if len(frames) < 2 and not scene.runs[0].haskell_caller:
        return None
    used = (
        max(frame.sp for frame in [*frames, *filter(None, (run.haskell_caller for run in scene.runs))]) - sp
    )
    facts = [f"The stack pointer, {sp:#x}, is at or past the stack's end, with {used // 1024:,} KiB in use."]
    steps = ["If the depth is right, raise `ulimit -s`. +RTS -K limits only Haskell's stacks."]
    if len(scene.threads) > _RECURSION:
        callers = Counter(run.frames[-1].title(process) for run in scene.runs[1:-1] if run.frames)
        name = callers.most_common(1)[0][0] if callers else ""
        return Verdict(
            CrashKind.C_STACK_OVERFLOW,
            f"The C stack overflowed with {len(scene.threads) - 1:,} callbacks from {name or 'C'} "
            "into Haskell inside one another.",
            facts,
            ["Each callback takes over 16 KiB of C stack, however little its own code needs."],
            ["Turn the recursion through C into a loop.", *steps],
            signature=[name.partition("+0x")[0], *scene.haskell_signature(scene.threads[-1])],
        )
    cycle = _recursion(scene, frames)
    names = " and ".join(sorted({frame.title(process) for frame in cycle}))
    cause = (
        f"in a recursion of {names}, about {len(frames):,} frames deep" if cycle else "with no deep recursion"
    )
    called = f", in {scene.call}" if scene.threads else ""
    return Verdict(
        CrashKind.C_STACK_OVERFLOW,
        f"The C stack overflowed {cause}{called if cycle else f', in {scene.context}'}.",
        facts,
        ["The recursion has no limit, or its input nests too deeply."]
        if cycle
        else ["A local array or an alloca is probably too large for the stack."],
        steps,
        signature=[
            *sorted({*map(scene.c_signature, cycle)} or {scene.c_signature(scene.culprit)}),
            *scene.haskell_signature(),
        ],
    )


def _recursion(scene: Scene, frames: list[CFrame]) -> list[CFrame]:
    """A frame of each function that recurs. Which one touched the stack's end is a matter of chance."""
    common = Counter(frame.pc for frame in frames).most_common(_RECURSION)
    recurring = {pc for pc, count in common if count >= max(_RECURSION, common[0][1] // _RECURSION)}
    return list({frame.pc: frame for frame in frames if frame.pc in recurring}.values())


def _is_running_finalizers(scene: Scene) -> bool:
    if scene.frame_in("run(?:C|AllC|Some)Finalizers"):
        return True
    stop = scene.stop
    with log.skipping("whether finalizers are running", InspectError):
        for capability in stop.runtime.capabilities if stop and scene.c_frames else ():
            task = stop and stop.runtime.field(capability, "Capability.running_task")
            if stop and task and stop.runtime.field(task, "Task.running_finalizers"):
                return stop.threads.tasks.os_thread(task) in (None, scene.fault.thread)
    return False


def finalizer(scene: Scene) -> Verdict | None:
    if not _is_running_finalizers(scene):
        return None
    if not scene.process.is_code(scene.pc):
        return Verdict(
            CrashKind.C_FINALIZER,
            f"A C finalizer was called at {scene.word(scene.pc)}, which is not code.",
            inferences=["Its FunPtr is wrong, as it is when the foreign import lacks `&` before the name."],
            next_steps=["Look at the newForeignPtr that attaches it."],
            signature=["not code", *scene.haskell_signature()],
        )
    runner = scene.frame_in("run(?:C|AllC|Some)Finalizers")
    inside = scene.c_frames[: scene.c_frames.index(runner)] if runner else []
    frame = inside[-1] if inside else scene.culprit
    # A finalizer such as `free` may leave no frame of its own, and a nameless frame may be the runtime's.
    is_known = frame and frame is not runner and (runner or frame.function(scene.process))
    title = f"The C finalizer {scene.c_title(frame)}" if frame and is_known else "A C finalizer"
    if frame and scene.process.in_system_library(frame.pc):
        title = "A finalizer from the C library, such as free,"
    message = libc_message(scene.process)
    found = trouble(scene, scene.access) if scene.access else None
    what = (
        found.words if found else f'aborted with "{message}"' if message else f"ended in {scene.fault.signal}"
    )
    inferences = ["The Haskell code below only set off the collection; it need not be where the mistake is."]
    return Verdict(
        CrashKind.C_FINALIZER,
        f"{title} {what}.",
        [f'The C library\'s message was "{message}".'] if message else [],
        [
            "Its pointer is probably bad: released already, by hand or with its owner, or never its own.",
            *(found.inferences if found else []),
            *(inferences if scene.threads and scene.threads[0].in_foreign_call else []),
        ],
        [
            "Look at the newForeignPtr that attaches it. To release early, call finalizeForeignPtr.",
            _sanitize(scene.process),
        ],
        signature=[scene.c_signature(frame), found.kind if found else scene.fault.signal],
    )


def abort(scene: Scene) -> Verdict | None:
    if scene.fault.signal != "SIGABRT":
        return None
    message = libc_message(scene.process)
    inferences, steps = [], []
    if message and "stack smashing" in message:
        inferences = ["That function, or one that it called, wrote past the end of a local array."]
    elif (message and "Assertion" not in message and _ALLOCATOR_MESSAGE.search(message)) or scene.frame_in(
        _ALLOCATOR
    ):
        inferences = [
            "malloc's heap is damaged: by a double free, a bad free or an overrun, maybe much earlier."
        ]
        steps = [_sanitize(scene.process)]
    elif (thrown := exception_type(scene.process, scene.c_frames[0].sp) if scene.c_frames else None) or (
        scene.frame_in("__cxa_(?:re)?throw|_ZSt9terminatev")
    ):
        return Verdict(
            CrashKind.C_ABORT,
            f"A C++ exception{f' of type {thrown}' * bool(thrown)} was not caught; "
            f"it was thrown by {scene.context}.",
            inferences=["A C++ exception cannot pass through Haskell frames."] * bool(scene.threads),
            next_steps=["Catch it in the C++ function that Haskell calls."],
            signature=[thrown or "", *scene.signature],
        )
    elif local := _thread_local(scene):
        inferences, steps = local
    return Verdict(
        CrashKind.C_ABORT,
        f"The process was aborted by {scene.context}" + (f': "{message}"' if message else "."),
        [f'The C library\'s message was "{message}".'] if message else [],
        inferences,
        steps or ([] if message else ["Read the program's standard error, which may say why."]),
        signature=scene.signature,
    )


def runtime_fault(scene: Scene) -> Verdict | None:
    caller = scene.runs[0].haskell_caller
    from_primop = caller and (scene.process.symbol_name(caller.instruction) or "").startswith("stg_")
    if not (scene.access and scene.c_frames and (from_primop or (not caller and scene.frame_in("schedule")))):
        return None
    found = trouble(scene, scene.access)
    return Verdict(
        CrashKind.RUNTIME_FAULT,
        f"The runtime {found.words}, in {scene.c_title(scene.culprit or scene.c_frames[0])}"
        + (f", on behalf of {scene.site}." if caller else "."),
        inferences=[
            *found.inferences,
            "A bad argument or earlier damage to memory is likelier than a bug in the runtime.",
        ],
        next_steps=["Run `ghc heap verify`.", *([sanity_advice(scene.stop)] if scene.stop else [])],
        signature=[found.kind, *scene.signature],
    )


def _thread_local(scene: Scene) -> tuple[list[str], list[str]] | None:
    """Inferences and steps, if the failing C code keeps state for each OS thread and Haskell has several."""
    process, stop = scene.process, scene.stop
    if not (stop and stop.runtime.way.threaded and scene.threads):
        return None
    own = (frame for frame in scene.c_frames[:_RECURSION] if not process.in_system_library(frame.pc))
    user = next((frame for frame in own if _uses_thread_locals(process, frame.instruction, 1)), None)
    if user is None:
        return None
    lead = f"{user.title(process)} uses thread-local state"
    if scene.threads[0].in_call:
        return [f"{lead}, which may have been set up on another OS thread."], [
            "Make all the calls that share that state from one bound thread."
        ]
    return [
        f"{lead}, but this Haskell thread is not bound: each of its calls may run on another OS thread."
    ], ["Start the thread with forkOS, or wrap all the calls that share that state in one runInBoundThread."]


def _uses_thread_locals(process: Process, address: int, depth: int) -> bool:
    """In the function around an address, or in a getter that it calls."""
    function = process.function_at(address)
    if function is None or process.in_system_library(address):
        return False
    calls = list(islice(process.code.calls(function), _MAX_CALLS))
    callees = [callee for call in calls if (callee := process.callee(call))]
    names = {*map(process.imported_name, calls), *map(process.symbol_name, callees)}
    return (
        process.code.uses_thread_locals(function)
        or not names.isdisjoint(("__tls_get_addr", "pthread_getspecific", "tss_get"))
        or (depth > 0 and any(_uses_thread_locals(process, callee, depth - 1) for callee in callees))
    )


def fault(scene: Scene) -> Verdict | None:
    if not scene.access or not scene.culprit or was_sent(scene.fault):
        return None
    found = trouble(scene, scene.access)
    inner = scene.c_frames[0]
    where = f", inside {scene.c_title(inner)}" if inner is not scene.culprit else ""
    inferences = list(found.inferences)
    if scene.frame_in(_ALLOCATOR):
        inferences.insert(
            0, "The fault is inside malloc or free: the pointer is bad, or their heap is damaged."
        )
    if re.fullmatch(_COPYING, scene.c_frames[-1].function(scene.process)):
        inferences.append(
            "GHC calls this for copyBytes and for primops such as copyByteArray#: check the length."
        )
    called = scene.runs[0].haskell_caller is not None or bool(scene.threads)
    steps = [
        "Check the arguments that Haskell passes, and the foreign import against the C prototype."
    ] * called
    if found.kind is BadPointer.NULL and (local := _thread_local(scene)):
        inferences, steps = [*local[0], *inferences], local[1]
    return Verdict(
        CrashKind.FOREIGN_CALL_FAULT if called else CrashKind.C_FAULT,
        f"The C function {scene.c_title(scene.culprit)} {found.words}{where}"
        + (f", in {scene.call}." if called else "."),
        [] if called or not scene.stop else ["No Haskell code was found on this OS thread's stack."],
        inferences,
        [*steps, *([] if found.kind is BadPointer.NULL else [_sanitize(scene.process)])],
        signature=[found.kind, *scene.signature],
    )
