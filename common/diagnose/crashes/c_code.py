"""Crashes in C code: the user's, a library's or the runtime's."""

from __future__ import annotations

import re
from collections import Counter
from itertools import islice
from typing import TYPE_CHECKING, NamedTuple

from ... import log
from ...errors import InspectError
from ...target.cpu.code import SI_KERNEL
from ...target.signals import was_sent
from ..messages import libc_message
from ..pointers import BadPointer, failure
from ..verdict import CrashKind, Verdict
from .collector import sanity_advice
from .cplusplus import exception_type

if TYPE_CHECKING:
    from collections.abc import Sequence

    from ...cstack.c_stack import CStack
    from ...cstack.frames import CFrame
    from ...cstack.process import Process
    from ...rts.threads import Thread
    from ...stop import Stop
    from ..crash import Crash
    from ..crash_site import CrashWords, Signatures
    from ..scene import Scene

_STACK_PROBE_REACH = 1 << 16  # how far below its stack pointer a function may touch the stack
_LARGEST_FRAME = 1 << 32
_RECURSION = 8
_MAX_CALLS = 32
_ALLOCATING = "malloc calloc realloc free cfree".split()
_ALLOCATOR = [f"{prefix}{name}" for prefix in ("", "__libc_", "_int_") for name in _ALLOCATING]
_ALLOCATOR += ["malloc_consolidate", "unlink_chunk"]
_ALLOCATOR_MESSAGE = r"free\(\)|[a-z]alloc\w*\(\)|double free|corrupted|munmap_chunk|malloc"
_COPYING = ("memcpy", "memmove", "memset", "memcmp")
_FINALIZER_RUNNERS = ("runCFinalizers", "runAllCFinalizers", "runSomeFinalizers")
_INSIDE_MALLOC = "The fault is inside malloc or free: the pointer is bad, or their heap is damaged."
_INSIDE_COPY = "GHC calls this for copyBytes and for primops such as copyByteArray#: check the length."
_CHECK_CALL = "Check the arguments that Haskell passes, and the foreign import against the C prototype."


def _sanitizer_advice(process: Process) -> str:
    if process.images.symbol_named("__asan_init"):
        return "Read AddressSanitizer's report, on the program's standard error."
    return "Run under valgrind, or build the C code with -fsanitize=address, to catch the first bad access."


def _hit_stack_end(process: Process, crash: Crash) -> bool:
    address, sp = crash.fault.address, crash.registers.get(process.machine.c_sp)
    if crash.fault.signal != "SIGSEGV" or address is None or sp is None or address == crash.pc != 0:
        return False
    if "w" in process.permissions(address):
        # Writable memory faults only at a guard page, which glibc 2.42 puts inside a thread's stack.
        return abs(address - sp) <= _STACK_PROBE_REACH
    low = next((m.start for m in process.memory.mappings if m.end > sp and "w" in m.permissions), sp)
    # The kernel gives no address where it has found no room for a signal handler's frame.
    near = sp - _STACK_PROBE_REACH <= address < max(low, sp) or (crash.fault.code == SI_KERNEL and sp < low)
    return near and low - sp < _LARGEST_FRAME


def stack_overflow(process: Process, scene: Scene, say: CrashWords, signs: Signatures) -> Verdict | None:
    crash, stack, callers = scene
    if not _hit_stack_end(process, crash):
        return None
    sp = crash.registers[process.machine.c_sp]
    frames = [frame for run in stack.runs for frame in run.frames]
    if len(frames) < 2 and not stack.haskell_caller:
        return None
    in_haskell = filter(None, (run.haskell_caller for run in stack.runs))
    used = max(frame.sp for frame in [*frames, *in_haskell]) - sp
    facts = [f"The stack pointer, {sp:#x}, is at or past the stack's end, with {used // 1024:,} KiB in use."]
    steps = ["If the depth is right, raise `ulimit -s`. +RTS -K limits only Haskell's stacks."]
    if len(callers.threads) > _RECURSION:
        sources = Counter(run.frames[-1].title(process) for run in stack.runs[1:-1] if run.frames)
        name = sources.most_common(1)[0][0] if sources else ""
        return Verdict(
            CrashKind.C_STACK_OVERFLOW,
            f"The C stack overflowed with {len(callers.threads) - 1:,} callbacks from {name or 'C'} "
            "into Haskell inside one another.",
            facts,
            ["Each callback takes over 16 KiB of C stack, however little its own code needs."],
            ["Turn the recursion through C into a loop.", *steps],
            signature=[name.partition("+0x")[0], *signs.of_thread(callers.threads[-1])],
        )
    if cycle := _recursion(frames):
        names = " and ".join(sorted({frame.title(process) for frame in cycle}))
        called = f", in {say.call}" if callers.threads else ""
        cause = f"in a recursion of {names}, about {len(frames):,} frames deep{called}"
        guess = "The recursion has no limit, or its input nests too deeply."
        signature = [*sorted({*map(signs.of_frame, cycle)}), *signs.haskell]
    else:
        cause, signature = f"with no deep recursion, in {say.context}", signs.place
        guess = "A local array or an alloca is probably too large for the stack."
    summary = f"The C stack overflowed {cause}."
    return Verdict(CrashKind.C_STACK_OVERFLOW, summary, facts, [guess], steps, signature=signature)


def _recursion(frames: list[CFrame]) -> list[CFrame]:
    """A frame of each function that recurs. Which one touched the stack's end is a matter of chance."""
    common = Counter(frame.pc for frame in frames).most_common(_RECURSION)
    recurring = {pc for pc, count in common if count >= max(_RECURSION, common[0][1] // _RECURSION)}
    return list({frame.pc: frame for frame in frames if frame.pc in recurring}.values())


def _is_running_finalizers(stop: Stop, os_thread: int) -> bool:
    with log.skipping("whether finalizers are running", InspectError):
        for capability in stop.runtime.capabilities:
            task = stop.runtime.field(capability, "Capability.running_task")
            if task and stop.runtime.field(task, "Task.running_finalizers"):
                return stop.threads.tasks.os_thread(task) in (None, os_thread)
    return False


def finalizer(process: Process, scene: Scene, say: CrashWords, signs: Signatures) -> Verdict | None:
    crash, stack, callers = scene
    stop, runner = process.stop, stack.frame_in(*_FINALIZER_RUNNERS)
    if not (runner or (stop and stack.frames and _is_running_finalizers(stop, crash.fault.thread))):
        return None
    if not process.is_code(crash.pc):
        return Verdict(
            CrashKind.C_FINALIZER,
            f"A C finalizer was called at {crash.word(crash.pc)}, which is not code.",
            inferences=["Its FunPtr is wrong, as it is when the foreign import lacks `&` before the name."],
            next_steps=["Look at the newForeignPtr that attaches it."],
            signature=["not code", *signs.haskell],
        )
    inside = stack.frames[: stack.frames.index(runner)] if runner else []
    frame = inside[-1] if inside else stack.culprit
    # A finalizer such as `free` may leave no frame of its own, and a nameless frame may be the runtime's.
    is_known = frame and frame is not runner and (runner or frame.function(process))
    title = f"The C finalizer {say.title(frame)}" if frame and is_known else "A C finalizer"
    if frame and process.in_system_library(frame.pc):
        title = "A finalizer from the C library, such as free,"
    found = failure(process, crash)
    inferences = ["The Haskell code below only set off the collection; it need not be where the mistake is."]
    return Verdict(
        CrashKind.C_FINALIZER,
        f"{title} {found.words}.",
        _message_facts(libc_message(process)),
        [
            "Its pointer is probably bad: released already, by hand or with its owner, or never its own.",
            *found.inferences,
            *(inferences if callers.threads and callers.threads[0].in_foreign_call else []),
        ],
        [
            "Look at the newForeignPtr that attaches it. To release early, call finalizeForeignPtr.",
            _sanitizer_advice(process),
        ],
        signature=[signs.of_frame(frame), found.kind],
    )


def _message_facts(message: str | None) -> list[str]:
    return [f'The C library\'s message was "{message}".'] if message else []


def abort(
    process: Process, stack: CStack, threads: Sequence[Thread], say: CrashWords, signs: Signatures
) -> Verdict:
    message = libc_message(process) or ""
    is_mallocs = "Assertion" not in message and re.search(_ALLOCATOR_MESSAGE, message)
    inferences, steps = [], []
    if "stack smashing" in message:
        inferences = ["That function, or one that it called, wrote past the end of a local array."]
    elif is_mallocs or stack.frame_in(*_ALLOCATOR):
        guess = "malloc's heap is damaged: by a double free, a bad free or an overrun, maybe much earlier."
        inferences, steps = [guess], [_sanitizer_advice(process)]
    elif (thrown := exception_type(process, stack.frames[0].sp) if stack.frames else None) or (
        stack.frame_in("__cxa_throw", "__cxa_rethrow", "_ZSt9terminatev")
    ):
        return Verdict(
            CrashKind.C_ABORT,
            f"A C++ exception{f' of type {thrown}' * bool(thrown)} was not caught; "
            f"it was thrown by {say.context}.",
            inferences=["A C++ exception cannot pass through Haskell frames."] * bool(threads),
            next_steps=["Catch it in the C++ function that Haskell calls."],
            signature=[thrown or "", *signs.place],
        )
    elif local := _thread_local(process, stack, threads):
        inferences, steps = [local.inference], [local.step]
    return Verdict(
        CrashKind.C_ABORT,
        f"The process was aborted by {say.context}" + (f': "{message}"' if message else "."),
        _message_facts(message),
        inferences,
        steps or ([] if message else ["Read the program's standard error, which may say why."]),
        signature=signs.place,
    )


def runtime_fault(
    process: Process, crash: Crash, stack: CStack, say: CrashWords, signs: Signatures
) -> Verdict | None:
    caller = stack.haskell_caller
    from_primop = caller and (process.symbol_name(caller.instruction) or "").startswith("stg_")
    if not (stack.frames and (from_primop or (not caller and stack.frame_in("schedule")))):
        return None
    found = failure(process, crash)
    return Verdict(
        CrashKind.RUNTIME_FAULT,
        f"The runtime {found.words}, in {say.title(stack.culprit or stack.frames[0])}"
        + (f", on behalf of {say.site}." if caller else "."),
        inferences=[
            *found.inferences,
            "A bad argument or earlier damage to memory is likelier than a bug in the runtime.",
        ],
        next_steps=["Run `ghc heap verify`.", *([sanity_advice(process.stop)] if process.stop else [])],
        signature=[found.kind, *signs.place],
    )


class _Advice(NamedTuple):
    inference: str
    step: str


def _thread_local(process: Process, stack: CStack, threads: Sequence[Thread]) -> _Advice | None:
    """If the failing C code keeps state for each OS thread, and Haskell has several."""
    if not (process.stop and process.stop.runtime.way.threaded and threads):
        return None
    own = stack.own_frames(_RECURSION)
    user = next((frame for frame in own if _uses_thread_locals(process, frame.instruction, 1)), None)
    if user is None:
        return None
    lead = f"{user.title(process)} uses thread-local state"
    if threads[0].in_call:
        return _Advice(
            f"{lead}, which may have been set up on another OS thread.",
            "Make all the calls that share that state from one bound thread.",
        )
    return _Advice(
        f"{lead}, but this Haskell thread is not bound: each of its calls may run on another OS thread.",
        "Start the thread with forkOS, or wrap all the calls that share that state in one runInBoundThread.",
    )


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


def fault(process: Process, scene: Scene, say: CrashWords, signs: Signatures) -> Verdict | None:
    crash, stack, callers = scene
    if not stack.culprit or was_sent(crash.fault):
        return None
    found = failure(process, crash)
    inner = stack.frames[0]
    where = f", inside {say.title(inner)}" if inner is not stack.culprit else ""
    inferences = list(found.inferences)
    if stack.frame_in(*_ALLOCATOR):
        inferences.insert(0, _INSIDE_MALLOC)
    if stack.frames[-1].function(process).lstrip("_").startswith(_COPYING):
        inferences.append(_INSIDE_COPY)
    called = stack.haskell_caller is not None or bool(callers.threads)
    steps = [_CHECK_CALL] if called else []
    if found.kind is not BadPointer.NULL:
        steps.append(_sanitizer_advice(process))
    elif local := _thread_local(process, stack, callers.threads):
        inferences, steps = [local.inference, *inferences], [local.step]
    return Verdict(
        CrashKind.FOREIGN_CALL_FAULT if called else CrashKind.C_FAULT,
        f"The C function {say.title(stack.culprit)} {found.words}{where}"
        + (f", in {say.call}." if called else "."),
        [] if called or not process.stop else ["No Haskell code was found on this OS thread's stack."],
        inferences,
        steps,
        signature=[found.kind, *signs.place],
    )
