"""The report of an exception."""

from __future__ import annotations

from typing import TYPE_CHECKING

from ...cstack.process import Process
from ...diagnose.throws import ThrowKind, explain_throw
from ...exceptions.story import Fate
from .full_heap import with_heap
from .report import MAX_RELATED, RELATED_FRAMES, haskell_json, verdict_json

if TYPE_CHECKING:
    from ...exceptions.story import Story, ThrowStep
    from ...render.text import Report


def exception_json(step: ThrowStep) -> Report:
    thrown = step.thrown
    return {
        "type": thrown.type,
        "module": thrown.types[-1].module if thrown.types else None,
        "constructor": thrown.constructor,
        "inferred": thrown.is_inferred,
        "asynchronous": step.throw.is_async,
        "rethrow": not step.is_new,
        "thread": step.throw.thread.id,
        "value": step.value,
    }


def story_json(story: Story, values: bool) -> Report:
    first = story.steps[0]
    process = Process(first.stop.backend, first.stop, values)
    verdict = explain_throw(story, process.privacy)
    if verdict.kind is ThrowKind.HEAP_OVERFLOW:
        verdict = with_heap(first.stop, verdict, process.privacy)
    wrappers = (step for step in story.steps[1:] if step.is_new)
    related = [(step, f"Where {step.thrown.type or 'the next'} was thrown") for step in wrappers]
    related += [(step, "Threads that were woken with it") for step in story.woken]

    def stack(step: ThrowStep, allowance: int, role: str, title: str) -> Report:
        frames = haskell_json(step.stop, step.throw.backtrace, allowance, process.privacy)
        return {"role": role, "title": title, **frames}

    def stacks(allowance: int) -> list[Report]:
        throw = "first throw" if story.steps[1:] else "throw"
        fewer = min(allowance, RELATED_FRAMES)
        return [
            stack(first, allowance, "crash", f"Calls at the {throw}, innermost first"),
            *(stack(step, fewer, "related", title) for step, title in related[:MAX_RELATED]),
        ]

    return {
        **verdict_json(process, verdict, stacks),
        "crashed": story.fate is Fate.ENDED_PROGRAM,
        "throws": list(map(exception_json, story.steps)),
    }
