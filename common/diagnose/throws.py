"""The verdict on an exception, be it the program's or one with which the runtime ends a thread."""

from __future__ import annotations

from collections import Counter
from enum import StrEnum
from typing import TYPE_CHECKING

from .. import log
from ..binary.closure_types import ClosureType
from ..errors import DamageError
from ..exceptions.story import Fate
from ..exceptions.value import call_sites
from ..stacks.frame_names import FrameKind, describe_frame
from .haskell_site import (
    SIGNATURE_FRAMES,
    name_signature,
    placed,
    shape_signature,
    site_words,
    stack_names,
    stack_signature,
)
from .verdict import Verdict
from .waiting.words import listing

if TYPE_CHECKING:
    from collections.abc import Iterator

    from ..binary.code_name import Name
    from ..exceptions.story import Story, ThrowStep
    from ..privacy import Privacy
    from ..rts.threads import Thread
    from ..stacks.frames import Frame
    from ..stackwalk import Stack
    from ..stop import Stop


class ThrowKind(StrEnum):
    EXCEPTION = "exception"
    UNCAUGHT_EXCEPTION = "uncaught-exception"
    THREAD_DIED = "thread-died"
    HANDLED_EXCEPTION = "handled-exception"
    STACK_OVERFLOW = "stack-overflow"
    HEAP_OVERFLOW = "heap-overflow"
    NON_TERMINATION = "non-termination"
    BLOCKED_INDEFINITELY = "blocked-indefinitely"


# By the constructor of what the runtime throws.
RUNTIME_KINDS = {
    "StackOverflow": ThrowKind.STACK_OVERFLOW,
    "HeapOverflow": ThrowKind.HEAP_OVERFLOW,
    "NonTermination": ThrowKind.NON_TERMINATION,
    "BlockedIndefinitelyOnMVar": ThrowKind.BLOCKED_INDEFINITELY,
    "BlockedIndefinitelyOnSTM": ThrowKind.BLOCKED_INDEFINITELY,
}
_FATES = {
    Fate.MAY_BE_CAUGHT: (ThrowKind.EXCEPTION, "is being thrown", "; a handler may catch it"),
    Fate.UNCAUGHT: (ThrowKind.UNCAUGHT_EXCEPTION, "is being thrown", ", and nothing will catch it"),
    Fate.ENDED_PROGRAM: (ThrowKind.UNCAUGHT_EXCEPTION, "was thrown", ", and ended the program"),
    Fate.ENDED_THREAD: (ThrowKind.THREAD_DIED, "was thrown", ", and ended {thread}"),
    Fate.HANDLED: (ThrowKind.HANDLED_EXCEPTION, "was thrown", ", and handled{times}"),
}
_WAITS = {"stg_block_takemvar": "takeMVar", "stg_block_readmvar": "readMVar", "stg_block_putmvar": "putMVar"}
_THUNK_CHAIN = (
    "Each thunk needs the one before it, as after foldl or modifyIORef; or the recursion has no end."
)
_SEARCHED_FRAMES = 200
_SHOWN_THUNKS = 3
_SAMPLED_FRAMES = 100_000
_RECURSION = 8


def explain_throw(story: Story, privacy: Privacy) -> Verdict:
    first, last = story.steps[0], story.steps[-1]
    kind, verb, outcome = _FATES[story.fate]
    times = f", {story.times:,} times in all" * (story.times > 1)
    outcome = outcome.format(thread=thread_title(last.throw.thread, privacy), times=times)
    runtime_kind = RUNTIME_KINDS.get(first.thrown.constructor or first.thrown.type or "")
    if runtime_kind and first.throw.is_async:
        verdict = _runtime_verdict(runtime_kind, story, privacy)
        verdict = verdict._replace(kind=kind) if story.fate is Fate.HANDLED else verdict
    else:
        wrappers = [step for step in story.steps[1:] if step.is_new]
        outcome = f", led to {_type(wrappers[-1])}{outcome}" if wrappers else outcome
        where = "from outside to the thread in" if first.throw.is_async else "in"
        makers = _makers(first)
        facts = [f"It was made by {placed(name)}." for name in makers]
        place = stack_signature(first.stop, first.throw.stack)
        verdict = Verdict(
            kind,
            f"{_type(first, 'An')} {verb} {where} {_site(first)}{outcome}.",
            [*facts, *_call_facts(first), *_thunk_facts(first)],
            signature=[first.thrown.type or "", *name_signature(makers), *place],
        )
    inferences = [*verdict.inferences, *story.doubts]
    if first.thrown.is_inferred and not runtime_kind:
        inferences.append("The exception was not yet evaluated; its type is the one that its code refers to.")
    return verdict._replace(facts=[*verdict.facts, *_course(story, privacy)], inferences=inferences)


def thread_title(thread: Thread, privacy: Privacy) -> str:
    return f"thread {thread.id}" + (f' "{privacy.label(thread.label)}"' if thread.label else "")


def _type(step: ThrowStep, article: str = "an") -> str:
    return step.thrown.type or f"{article} exception of unknown type"


def _site(step: ThrowStep) -> str:
    return site_words(list(stack_names(step.stop, step.throw.stack)))


def _makers(step: ThrowStep) -> list[Name]:
    """A function that ends by throwing has no frame, but what it allocated still names it."""
    names = (step.stop.names.of_table(each.table) for each in step.makers if not each.constructor)
    return [name for name in names if name.is_users and name.location and name.name][:1]


def _thunks(stop: Stop, stack: Stack, count: int) -> Iterator[Name]:
    frames = (describe_frame(stop, frame) for frame in stack.frames(0, count))
    return (frame.name for frame in frames if frame.kind is FrameKind.UPDATE)


def _call_facts(step: ThrowStep) -> list[str]:
    calls = [f"{name} at {place}" for each in step.makers for name, place in call_sites(step.stop, each)]
    return [f"Its call stack starts with {calls[-1]}."] if calls else []


def _thunk_facts(step: ThrowStep) -> list[str]:
    thunks = (name for name in _thunks(step.stop, step.throw.stack, _SEARCHED_FRAMES) if name.is_users)
    places = list(dict.fromkeys(placed(name) for name in thunks if name.name))[:_SHOWN_THUNKS]
    return [f"It was evaluating a thunk made by {', for one made by '.join(places)}."] if places else []


def _course(story: Story, privacy: Privacy) -> Iterator[str]:
    """What became of it."""
    # `bracket` and its like throw again at every level. Only the last in each thread says anything.
    last_in_thread = {step.throw.thread.id: step for step in story.steps}
    for step in story.steps:
        thread = thread_title(step.throw.thread, privacy)
        if not step.is_new and step is last_in_thread[step.throw.thread.id]:
            yield f"It was thrown again {'to' if step.throw.is_async else 'in'} {thread}, in {_site(step)}."
        elif step.is_new and step is not story.steps[0]:
            yield f"It led to {_type(step)}, which was thrown in {thread}, in {_site(step)}."
        if step.value:
            yield f"Its value is {step.value}"
    if story.message:
        yield f'The program printed "{story.message}"'


def _runtime_verdict(kind: ThrowKind, story: Story, privacy: Privacy) -> Verdict:
    step = story.steps[0]
    stop, (thread, stack, *_) = step.stop, step.throw
    title, signature = thread_title(thread, privacy), stack_signature(stop, stack)
    if kind is ThrowKind.STACK_OVERFLOW:
        verdict = deep_stack(stop, thread, stack, f"The stack of {title} overflowed")
        return verdict._replace(next_steps=[*verdict.next_steps, "If the depth is right, raise +RTS -K."])
    if kind is ThrowKind.HEAP_OVERFLOW:
        steps = ["If the program needs that much, raise +RTS -M."]
        return Verdict(kind, "The heap reached its limit", next_steps=steps)
    if kind is ThrowKind.NON_TERMINATION:
        return Verdict(
            kind,
            f"A value depends on itself (<<loop>>), in {_site(step)}.",
            list(_cycle_facts(stop, stack)),
            next_steps=["Look for a binding that uses its own name, as when it was meant to shadow another."],
            signature=signature,
        )
    stuck = [step, *story.woken]
    waits = [_wait(each) for each in stuck]
    facts = [
        f"In {_site(each)}, {thread_title(each.throw.thread, privacy)} waited {words}."
        for each, (words, _) in zip(stuck, waits)
    ]
    for _, mvar in waits:
        if holders := [thread_title(each.throw.thread, privacy) for each in stuck if mvar in _held(each)]:
            facts.append(f"MVar {mvar:#x} is also in the later frames of {listing(holders)}.")
    return Verdict(
        kind,
        f"The runtime found that {title} was blocked for ever {waits[0][0]}, in {_site(step)}.",
        list(dict.fromkeys(facts)),
        ["No thread that could still run had a reference to what these waited for."],
        ["Find the thread that should have answered: it has ended, or is one of those that wait."],
        signature=signature,
    )


def deep_stack(stop: Stop, thread: Thread, stack: Stack, lead: str) -> Verdict:
    """`lead` starts the summary."""
    middle = max(0, len(stack) - _SAMPLED_FRAMES) // 2
    sample = stack.keys[middle : middle + _SAMPLED_FRAMES]
    common = Counter(sample).most_common(_RECURSION)
    recurring = [key for key, count in common if count * _RECURSION**2 >= len(sample) and count > 1]
    frames = [describe_frame(stop, stack[middle + sample.index(key)]) for key in recurring]
    by_title = {frame.name.qualified or "": frame.name for frame in frames[::-1] if frame.name.module}
    names = [by_title[title] for title in sorted(by_title)]
    places = [placed(name) for name in names if name.name]
    size = stop.runtime.field(thread.address, "StgTSO.tot_stack_size") * stop.runtime.word_size
    is_lazy = any(frame.kind is FrameKind.UPDATE for frame in frames)
    cause = "a chain of thunks" if is_lazy else "a recursion"
    return Verdict(
        ThrowKind.STACK_OVERFLOW,
        f"{lead} in {cause}{f' of {listing(places)}' * bool(places)}, {len(stack):,} frames deep.",
        [f"The stack holds {size / 1e6:,.1f} MB."],
        [_THUNK_CHAIN if is_lazy else "The recursion has no end, or its input is too deep."],
        ["Force the value as it is accumulated."] * is_lazy,
        [thread],
        name_signature(names) or sorted(shape_signature(stack))[:SIGNATURE_FRAMES],
    )


def _pointers(stop: Stop, frame: Frame) -> list[int]:
    with log.skipping("what a frame holds", DamageError):
        fields = stop.frames.fields(frame)
        return [field.value & ~stop.closures.tag_mask for field in fields if field.is_pointer]
    return []


def _cycle_facts(stop: Stop, stack: Stack) -> Iterator[str]:
    """The top frame holds the thunk that is needed, and an update frame further down is evaluating it."""
    needed = _pointers(stop, stack[0])[:1] if len(stack) else []
    for index, frame in enumerate(stack.frames(1, _SEARCHED_FRAMES), 1):
        if frame.table.type == ClosureType.UPDATE_FRAME and _pointers(stop, frame) == needed:
            cycle = [placed(name) or "code with no name" for name in _thunks(stop, stack, index + 1)][::-1]
            end = "the first" if cycle[1:] else "itself"
            chain = ", which needs one made by ".join(cycle)
            yield f"The cycle is a thunk made by {chain}, which needs {end}."
            return
    yield "The thunk that it needs is being evaluated by another thread, or by a frame far down the stack."


def _wait(step: ThrowStep) -> tuple[str, int | None]:
    """In words, and the MVar. The runtime has already taken the thread off its queue, but not its frame."""
    stop, stack = step.stop, step.throw.stack
    frame = describe_frame(stop, stack[0])
    mvar = next(iter(_pointers(stop, stack[0])), None)
    if frame.kind is FrameKind.ATOMICALLY:
        return "in an STM retry", None
    operation = _WAITS.get(frame.name.name or "")
    return (f"in {operation} on MVar {mvar:#x}", mvar) if operation else ("for an MVar or a thunk", None)


def _held(step: ThrowStep) -> set[int]:
    frames = step.throw.stack.frames(1, 1 + _SEARCHED_FRAMES)
    return {pointer for frame in frames for pointer in _pointers(step.stop, frame)}
